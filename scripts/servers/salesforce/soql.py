"""The part of SOQL that selects fields, with comparisons, one ordering and a limit."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from servers.salesforce.org import Field, Object, Org, Record, Refusal

Test = Callable[[Record], bool]
# Fields from the object to the value: references, and then any field.
Path = list[Field]

TOKEN = re.compile(r"\s*('(?:[^'\\]|\\.)*'|COUNT\(\)|[<>!]=|[(),=<>]|[\w.:+-]+)", re.IGNORECASE)
TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d)")
OPERATORS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
OPERATORS |= {">": operator.gt, ">=": operator.ge}
NUMBER_TYPES = ("int", "long", "double", "currency", "percent")


@dataclass
class Result:
    table: Object
    # Empty for COUNT().
    paths: list[Path]
    records: list[Record]


def name_of(path: Path) -> str:
    return ".".join([*(str(step.relationship) for step in path[:-1]), path[-1].name])


def parent_of(org: Org, record: Record, reference: Field) -> Record | None:
    found = (org.object(name).records.get(record.get(reference.name, "")) for name in reference.parent)
    return next(filter(None, found), None)


def value_at(org: Org, record: Record | None, path: Path) -> Any:
    for reference in path[:-1]:
        record = record and parent_of(org, record, reference)
    return record.get(path[-1].name) if record else None


def run(org: Org, text: str, with_deleted: bool) -> Result:
    return _Parser(org, text).run(with_deleted)


class _Parser:
    def __init__(self, org: Org, text: str):
        self.org, self.text = org, text
        self.tokens: list[str] = TOKEN.findall(text)
        if TOKEN.sub("", text).strip():
            raise self.refusal("MALFORMED_QUERY", "unexpected character")

    def refusal(self, code: str, message: str) -> Refusal:
        return Refusal(400, code, f"\n{self.text[:60]}\n    ^\nERROR at Row:1:Column:5\n{message}")

    def take(self) -> str:
        if not self.tokens:
            raise self.refusal("MALFORMED_QUERY", "unexpected token: '<EOF>'")
        return self.tokens.pop(0)

    def accept(self, word: str) -> bool:
        return bool(self.tokens and self.tokens[0].upper() == word and self.take())

    def expect(self, word: str) -> None:
        if not self.accept(word):
            raise self.refusal("MALFORMED_QUERY", f"unexpected token: '{self.take()}'")

    def run(self, with_deleted: bool) -> Result:
        self.expect("SELECT")
        names = [] if self.accept("COUNT()") else [self.take()]
        while names and self.accept(","):
            names.append(self.take())
        self.expect("FROM")
        self.table = self.org.object(self.take())
        if not self.table.queryable:
            raise Refusal(400, "INVALID_TYPE_FOR_OPERATION", f"entity type {self.table.name} has no query")
        paths = [self.path(name) for name in names]
        if len(set(map(name_of, paths))) < len(paths):
            raise self.refusal("INVALID_FIELD", "duplicate field selected")
        records = [
            record for record in self.table.records.values() if with_deleted or not record["IsDeleted"]
        ]
        if self.accept("WHERE"):
            records = list(filter(self.condition(), records))
        elif self.table.needs_filter:
            raise Refusal(
                400, "MALFORMED_QUERY", f"Implementation restriction: {self.table.name} needs a filter"
            )
        if names and self.accept("ORDER"):
            self.expect("BY")
            records = self.ordered(records, self.compared_path())
        if self.accept("LIMIT"):
            records = records[: int(self.take())]
        if self.tokens:
            self.expect("")
        return Result(self.table, paths, records)

    def ordered(self, records: list[Record], path: Path) -> list[Record]:
        """NULLs come first in either direction."""
        pairs = [(value_at(self.org, record, path), record) for record in records]
        filled = [pair for pair in pairs if pair[0] is not None]
        filled.sort(key=lambda pair: pair[0], reverse=self.accept("DESC"))
        return [record for value, record in pairs if value is None] + [record for _, record in filled]

    def path(self, name: str) -> Path:
        table, path = self.table, []
        *parents, last = name.split(".")
        for parent in parents:
            found = [one for one in table.fields if (one.relationship or "").lower() == parent.lower()]
            if not found:
                raise self.refusal("INVALID_FIELD", f"Didn't understand relationship '{parent}'")
            path.append(found[0])
            table = self.org.object(found[0].parent[0] if len(found[0].parent) == 1 else "Name")
        if not (field := table.find(last)):
            raise self.refusal("INVALID_FIELD", f"No such column '{last}' on entity '{table.name}'.")
        return [*path, field]

    def compared_path(self) -> Path:
        path = self.path(self.take())
        if not path[-1].is_ordered:
            raise self.refusal(
                "INVALID_FIELD", f"field '{path[-1].name}' can not be filtered in a query call"
            )
        return path

    def condition(self) -> Test:
        """AND and OR cannot be mixed without parentheses."""
        tests = [self.comparison()]
        word = "OR" if self.tokens and self.tokens[0].upper() == "OR" else "AND"
        while self.accept(word):
            tests.append(self.comparison())
        return lambda record: (any if word == "OR" else all)(test(record) for test in tests)

    def comparison(self) -> Test:
        if self.accept("("):
            inner = self.condition()
            self.expect(")")
            return inner
        path, sign = self.compared_path(), self.take()
        if sign not in OPERATORS:
            raise self.refusal("MALFORMED_QUERY", f"unexpected token: '{sign}'")
        literal = self.literal(path[-1], self.take())

        def test(record: Record) -> bool:
            value = value_at(self.org, record, path)
            can_compare = sign in ("=", "!=") or (value is not None and literal is not None)
            return can_compare and bool(OPERATORS[sign](value, literal))

        return test

    def literal(self, field: Field, text: str) -> Any:
        if text.lower() == "null":
            return None
        if field.type == "datetime" and TIME.fullmatch(text) and 1700 <= int(text[:4]) <= 4000:
            return datetime.fromisoformat(text)
        if field.type == "boolean" and text.lower() in ("true", "false"):
            return text.lower() == "true"
        if field.type in NUMBER_TYPES and re.fullmatch(r"-?\d+(\.\d+)?", text):
            return Decimal(text)
        if field.type not in ("datetime", "date", "boolean", *NUMBER_TYPES) and text.startswith("'"):
            return re.sub(r"\\(.)", r"\1", text[1:-1])
        message = f"value of filter criterion for field '{field.name}' must be of type {field.type}"
        raise self.refusal("INVALID_FIELD", message)
