"""Salesforce's double, and what to expect of it."""

from decimal import Decimal
from urllib.parse import quote

from servers.salesforce.org import Field
from servers.salesforce.server import CLIENT_ID, CLIENT_SECRET
from support.pipelines import spec, table
from support.rows import delta_rs_rows

NAME = Field("Name")


def connect_to_new_org(server, inlet):
    server.reset()
    server.org.define("Account", NAME)
    inlet.env |= {"CURL_CA_BUNDLE": server.certificate, "INLET_CONNECTION_SF": url_of(server)}
    return server


def url_of(server, secret=CLIENT_SECRET):
    return f"salesforce://{CLIENT_ID}:{quote(secret, safe='')}@{server.login_host}"


def add_accounts(server, count):
    return [server.org.insert("Account", Name=f"n{number}") for number in range(count)]


def pipeline(*names, **configuration):
    return spec(
        *(table(name, "objects", **configuration) for name in names), source={"connection_name": "sf"}
    )


def bronze(inlet, name="account"):
    return delta_rs_rows(inlet.lake / "main/bronze" / name)


def names(rows):
    return sorted(row["Name"] for row in rows)


def live_records(server, name="Account"):
    return [record for record in server.org.object(name).records.values() if not record["IsDeleted"]]


def cell(value, label=None):
    return {"value": value, "label": "-" if value is None else label or str(value)}


def report_of(cells: dict, down=(), across=(), currency=None, **more):
    """`cells` has the rows of each key of the fact map. An axis has a level for each of its names."""
    columns = {"NAME": ("Name", "string"), "AMOUNT": ("Amount", "currency"), "DAY": ("Close Date", "date")}

    def groups(levels, prefix=""):
        keys = [prefix + number for number in "01"] if levels else []
        return [
            cell("id", f"g{key}") | {"key": key, "groupings": groups(levels[1:], key + "_")} for key in keys
        ]

    def row(name):
        amount = {"amount": Decimal("1234567890123456.78"), "currency": currency}
        return {"dataCells": [cell("006000000000001AAA", name), cell(amount, "$1.2Q"), cell(None)]}

    return {
        "allData": True,
        "hasDetailRows": True,
        "factMap": {"T!T": {"rows": []}}
        | {key: {"rows": list(map(row, rows))} for key, rows in cells.items()},
        "groupingsDown": {"groupings": groups(down)},
        "groupingsAcross": {"groupings": groups(across)},
        "reportMetadata": {
            "reportFormat": "MATRIX" if across else "SUMMARY" if down else "TABULAR",
            "currency": currency,
            "detailColumns": list(columns),
            "groupingsDown": [{"name": name} for name in down],
            "groupingsAcross": [{"name": name} for name in across],
        },
        "reportExtendedMetadata": {
            "detailColumnInfo": {
                key: {"label": text, "dataType": kind} for key, (text, kind) in columns.items()
            },
            "groupingColumnInfo": {name: {"label": name, "dataType": "string"} for name in (*down, *across)},
        },
    } | more
