"""Rows of control tables, and the places that hold them."""

from support.rows import json_lines
from support.sources import SqliteFile


def row(table: str, **cells) -> dict:
    """A full load of `table`, as `export` prints it."""
    return {
        "SourceObjectSettings": {"table": table},
        "SinkObjectSettings": {"table": table},
        "TopLevelPipelineName": "Nightly",
        "TriggerName": ["Sandbox", "Manual"],
        "DataLoadingBehaviorSettings": {"dataLoadingBehavior": "FullLoad"},
        "TaskId": 0,
        "CopyEnabled": 1,
    } | cells


def delta_load(column: str, start: str | None = None) -> dict:
    return {
        "dataLoadingBehavior": "DeltaLoad",
        "watermarkColumnName": column,
        "watermarkColumnStartValue": start,
    }


class Control:
    """Runs `inlet control-table` on one place. `database` reaches the same tables with plain SQL."""

    def __init__(self, inlet, database=None):
        self.inlet = inlet
        self.database = database or SqliteFile(inlet.state)
        self.options = ["--control", database.url] if database else []

    def __call__(self, *args, **options):
        __tracebackhide__ = True
        return self.inlet("control-table", *args, *self.options, **options)

    def load(self, rows, *args, **options):
        return self("import", "-", *args, stdin=json_lines(rows), **options)

    def rows(self) -> list[dict]:
        return self("list").lines

    def sources(self) -> list[str]:
        return [each["SourceObjectSettings"]["table"] for each in self.rows()]
