"""Makes one PyIceberg call for each line of input: the JSON array [catalog properties, call, arguments...]."""

import json
import sys
import traceback
import uuid
from collections.abc import Iterable
from functools import cache
from time import perf_counter_ns

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.exceptions import CommitFailedException
from pyiceberg.table import Table
from pyiceberg.table.update import SetLocationUpdate
from pyiceberg.types import StringType

COLUMNS = pa.schema([("id", pa.int64()), ("item", pa.string())])


def arrow(table: Table, rows: Iterable[list]) -> pa.Table:
    schema = table.schema().as_arrow()
    return pa.Table.from_pylist([dict(zip(schema.names, row)) for row in rows], schema)


class Calls:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    def create_namespace(self, name: str, properties: dict[str, str] | None = None) -> None:
        self.catalog.create_namespace(name, properties or {})

    def list_tables(self, namespace: str) -> list[str]:
        return sorted(table[-1] for table in self.catalog.list_tables(namespace))

    def create(self, name: str, properties: dict[str, str] | None = None) -> None:
        self.catalog.create_table(name, COLUMNS, properties=properties or {})

    def create_as(self, name: str, *rows: list) -> None:
        with self.catalog.create_table_transaction(name, COLUMNS) as staged:
            staged.append(pa.Table.from_pylist([dict(zip(COLUMNS.names, row)) for row in rows], COLUMNS))

    def create_at(self, name: str, location: str) -> None:
        self.catalog.create_table(name, COLUMNS, location=location)

    def append(self, name: str, *rows: list) -> None:
        table = self.catalog.load_table(name)
        table.append(arrow(table, rows))

    def race(self, name: str) -> list[str]:
        """Appends, and returns the mark in the acknowledged snapshot's summary, or nothing after a lost race."""
        table, mark = self.catalog.load_table(name), str(uuid.uuid4())
        try:
            table.append(arrow(table, [[0, mark]]), snapshot_properties={"append": mark})
        except CommitFailedException:
            return []
        return [mark]

    def delete(self, name: str, condition: str) -> None:
        self.catalog.load_table(name).delete(condition)

    def scan(self, name: str) -> list[str]:
        rows = self.catalog.load_table(name).scan().to_arrow().to_pylist()
        return sorted(" ".join(map(str, row.values())) for row in rows)

    def select(self, name: str, condition: str) -> list[str]:
        """Returns the rows that match, after their count as the scan works it out."""
        scan = self.catalog.load_table(name).scan(condition)
        return [str(scan.count()), *sorted(map(str, scan.to_arrow().to_pylist()))]

    def time(self, name: str, _mode: str, column: str, value: int) -> list[str]:
        """Returns the number of files in a plan, and its nanoseconds. A query needs a storage client anyway, so that is made first."""
        table = self.catalog.load_table(name)
        table.io.new_input(table.metadata_location).exists()
        scan, start = table.scan(f"{column} = {value}"), perf_counter_ns()
        return [f"{len(list(scan.plan_files()))} {perf_counter_ns() - start}"]

    def add_column(self, name: str, column: str) -> None:
        with self.catalog.load_table(name).update_schema() as schema:
            schema.add_column(column, StringType())

    def drop_column(self, name: str, column: str) -> None:
        with self.catalog.load_table(name).update_schema() as schema:
            schema.delete_column(column)

    def set_properties(self, name: str, properties: dict[str, str]) -> None:
        self.catalog.load_table(name).transaction().set_properties(properties).commit_transaction()

    def set_location(self, name: str, location: str) -> None:
        self.catalog.load_table(name).transaction()._apply((SetLocationUpdate(location=location),)).commit_transaction()

    def add_files(self, name: str, *files: str) -> None:
        self.catalog.load_table(name).add_files(list(files))

    def data_files(self, name: str) -> list[str]:
        return sorted(task.file.file_path for task in self.catalog.load_table(name).scan().plan_files())

    def write_parquet(self, location: str, *rows: list) -> None:
        """Writes a file that belongs to no Iceberg table, with the catalog's own storage keys."""
        with self.catalog._load_file_io(location=location).new_output(location).create(overwrite=True) as file:
            pq.write_table(pa.Table.from_pylist([dict(zip(COLUMNS.names, row)) for row in rows], COLUMNS), file)

    def register(self, name: str, metadata_location: str) -> None:
        self.catalog.register_table(name, metadata_location)

    def rename(self, name: str, to: str) -> None:
        self.catalog.rename_table(name, to)

    def drop(self, name: str) -> None:
        self.catalog.drop_table(name)

    def purge(self, name: str) -> None:
        self.catalog.purge_table(name)

    def read_file(self, name: str, location: str) -> list[int]:
        """Reads a file with the access that the table's load gave, and returns its size."""
        with self.catalog.load_table(name).io.new_input(location).open() as file:
            return [len(file.read())]

    def write_file(self, name: str, location: str) -> None:
        with self.catalog.load_table(name).io.new_output(location).create(overwrite=True) as file:
            file.write(b"x")


@cache
def connect(properties: str) -> Calls:
    return Calls(load_catalog("test", **json.loads(properties)))


for line in sys.stdin:
    try:
        properties, call, *arguments = json.loads(line)
        for result in getattr(connect(json.dumps(properties)), call)(*arguments) or []:
            print("row", result)
        print("ok")
    except Exception as error:
        traceback.print_exc()
        print("error", f"{type(error).__name__}:", *str(error).split())
