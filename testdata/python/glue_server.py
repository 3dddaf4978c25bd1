"""Serves moto on the loopback port that the argument names, with what Glue documents and moto lacks: an update fails
if its VersionId is not the current one, listings come in pages, a column has limits, and a database holds functions."""

import io
import logging
import re
import sys
import threading

from moto.core.exceptions import JsonRESTError
from moto.core.responses import ActionResult
from moto.glue.responses import GlueResponse
from moto.server import create_backend_app
from werkzeug.serving import make_server

COLUMN_LIMITS = {"Name": 255, "Comment": 255, "Type": 131072}


def checked(write):
    def call(self):
        table = self.parameters["TableInput"]
        for column in table.get("StorageDescriptor", {}).get("Columns", []):
            for member, limit in COLUMN_LIMITS.items():
                if len(column.get(member, "")) > limit or re.search("[\0-\x08\n-\x1f]", column.get(member, "")):
                    raise JsonRESTError("ValidationException", f"A column's {member} failed to satisfy its constraint")
        if version := self.parameters.get("VersionId"):
            if version != self.glue_backend.get_table(self.parameters["DatabaseName"], table["Name"]).as_dict()["VersionId"]:
                raise JsonRESTError("ConcurrentModificationException", "Update table failed due to concurrent modifications.")
        return write(self)

    return call


def paged(whole, member):
    def call(self):
        after, size = self.parameters.get("NextToken", ""), self.parameters.get("MaxResults", 100)
        rest = sorted((item for item in whole(self).result[member] if item["Name"] > after), key=lambda item: item["Name"])
        return ActionResult({member: rest[:size], "NextToken": rest[size - 1]["Name"] if len(rest) > size else None})

    return call


def functions_of(response):
    return vars(response.glue_backend.get_database(response.parameters["DatabaseName"])).setdefault("functions", [])


def create_function(self):
    functions_of(self).append(self.parameters["FunctionInput"])
    return ActionResult({})


GlueResponse.create_user_defined_function = create_function
GlueResponse.get_user_defined_functions = lambda self: ActionResult({"UserDefinedFunctions": functions_of(self)})
GlueResponse.create_table = checked(GlueResponse.create_table)
GlueResponse.update_table = checked(GlueResponse.update_table)
GlueResponse.get_tables = paged(GlueResponse.get_tables, "TableList")
GlueResponse.get_databases = paged(GlueResponse.get_databases, "DatabaseList")

moto, turn = create_backend_app("glue"), threading.Lock()


def one_at_a_time(environ, start_response):
    body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))  # before the lock: a client may stall
    environ["wsgi.input"] = io.BytesIO(body)
    with turn:
        return moto(environ, start_response)


logging.getLogger("werkzeug").setLevel(logging.WARNING)
make_server("127.0.0.1", int(sys.argv[1]), one_at_a_time, threaded=True).serve_forever()
