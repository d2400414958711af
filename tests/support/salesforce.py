"""Salesforce's double, and what to expect of it."""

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
