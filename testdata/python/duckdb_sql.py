"""Runs each line of input as DuckDB SQL, with the Iceberg extension from its wheel."""

import sys
from importlib.resources import files
from pathlib import Path

import duckdb

database = duckdb.connect(config={"autoinstall_known_extensions": False, "extension_directory": "."})
for name in ("httpfs", "avro", "iceberg"):
    (extension,) = Path(str(files(f"duckdb_extension_{name}"))).rglob("*.duckdb_extension")
    database.load_extension(str(extension))

# A path that no credential covers would otherwise be looked for at Amazon.
database.execute("SET s3_endpoint = '127.0.0.1:9'; SET s3_url_style = 'path'")

for sql in sys.stdin:
    try:
        for row in database.execute(sql).fetchall():
            print("row", *row)
        print("ok")
    except duckdb.Error as error:
        print("error", *str(error).split())
