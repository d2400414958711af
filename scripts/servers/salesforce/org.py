"""The objects and records of an org, and their forms in replies."""

import itertools
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

Record = dict[str, Any]
COMPOUND_TYPES = ("address", "location")


class Refusal(Exception):
    def __init__(self, status: int, code: str, message: str):
        super().__init__(message)
        self.status, self.code, self.message = status, code, message


@dataclass
class Field:
    name: str
    type: str = "string"
    nillable: bool = True
    formula: str | None = None
    parent: tuple[str, ...] = ()

    @property
    def relationship(self) -> str | None:
        return self.name.removesuffix("Id").replace("__c", "__r") if self.parent else None

    @property
    def is_ordered(self) -> bool:
        return self.type not in (*COMPOUND_TYPES, "base64", "textarea")

    def describe(self) -> Record:
        return {
            "name": self.name,
            "type": self.type,
            "nillable": self.nillable,
            "precision": 18 if self.type in ("currency", "double", "percent") else 0,
            "scale": 2 if self.type in ("currency", "double", "percent") else 0,
            "calculated": self.formula is not None,
            "calculatedFormula": self.formula,
            "filterable": self.is_ordered,
            "sortable": self.is_ordered,
            "relationshipName": self.relationship,
            "referenceTo": list(self.parent),
        }


@dataclass
class Object:
    name: str
    fields: list[Field]
    records: dict[str, Record] = field(default_factory=dict)
    queryable: bool = True
    in_bulk: bool = True
    needs_filter: bool = False
    last_purged: datetime | None = None

    def find(self, name: str) -> Field | None:
        return next((one for one in self.fields if one.name.lower() == name.lower()), None)

    def describe(self) -> Record:
        flags = {"retrieveable": True, "deprecatedAndHidden": False, "replicateable": True}
        return {"name": self.name, "queryable": self.queryable, **flags}


class Org:
    """Its clock stands still until `wait` is called."""

    def __init__(self) -> None:
        self.id = "00D000000000001AAA"
        self.now = datetime(2026, 3, 1, 10, tzinfo=UTC)
        self.objects: dict[str, Object] = {}
        self.reports: dict[str, Record] = {}
        self._numbers = itertools.count(1)

    def wait(self, **span: float) -> None:
        self.now += timedelta(**span)

    def define(
        self,
        name: str,
        *fields: Field,
        stamps: tuple[str, ...] = ("CreatedDate", "LastModifiedDate", "SystemModstamp"),
        deletable: bool = True,
        **traits: Any,
    ) -> Object:
        own = [Field("Id", "id", False), *([Field("IsDeleted", "boolean", False)] if deletable else [])]
        own += [*fields, *(Field(stamp, "datetime", False) for stamp in stamps)]
        self.objects[name.lower()] = Object(name, own, **traits)
        return self.objects[name.lower()]

    def object(self, name: str) -> Object:
        if name.lower() not in self.objects:
            raise Refusal(400, "INVALID_TYPE", f"sObject type '{name}' is not supported.")
        return self.objects[name.lower()]

    def insert(self, name: str, **values: Any) -> str:
        key = f"001{next(self._numbers):012}AAA"
        self.object(name).records[key] = {"Id": key, "IsDeleted": False, "CreatedDate": self.now}
        self.update(name, key, **values)
        return key

    def update(self, name: str, key: str, **values: Any) -> None:
        records = self.object(name).records
        records[key] = records[key] | {"LastModifiedDate": self.now, "SystemModstamp": self.now} | values

    def delete(self, name: str, key: str) -> None:
        self.update(name, key, IsDeleted=True)

    def empty_recycle_bin(self, name: str) -> None:
        table = self.object(name)
        for key in [key for key, record in table.records.items() if record["IsDeleted"]]:
            table.last_purged = table.records.pop(key)["SystemModstamp"]


def text_of(value: Any, zone: str) -> str:
    """As in CSV. Numbers are written as Java writes doubles, and `zone` is how the API spells UTC."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case datetime():
            return value.isoformat(timespec="milliseconds").replace("+00:00", zone)
        case date():
            return value.isoformat()
        case Decimal() if value and not Decimal("0.001") <= abs(value) < 10**7:
            return f"{value:E}".replace("E+", "E")
        case _:
            return str(value)


def to_json(value: Any) -> str:
    """Keeps a Decimal's digits, which the json module would not."""
    match value:
        case Mapping():
            return "{" + ",".join(f"{json.dumps(key)}:{to_json(item)}" for key, item in value.items()) + "}"
        case list():
            return "[" + ",".join(map(to_json, value)) + "]"
        case Decimal():
            return text_of(value, "")
        case date():
            return f'"{text_of(value, "+0000")}"'
        case _:
            return json.dumps(value, ensure_ascii=False)
