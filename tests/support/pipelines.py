"""Specs of pipelines, and their verbs."""

import json

from support.runner import wait_until

ENDS = {"COMPLETED", "FAILED", "CANCELED"}
BRONZE = {"destination_catalog": "main", "destination_schema": "bronze"}


def cursor(column, **more):
    return {"query_based_connector_config": {"cursor_columns": [column], **more}}


def table(name, source_schema="main", to=None, **configuration):
    entry = {"source_schema": source_schema, "source_table": name, **BRONZE}
    return {
        "table": entry | {"table_configuration": configuration} | ({"destination_table": to} if to else {})
    }


def schema(name="main", **configuration):
    return {"schema": {"source_schema": name, **BRONZE, "table_configuration": configuration}}


def spec(*objects, name="shop", source=None, **top):
    """`source` has the other keys of the ingestion_definition; the default is the connection `shop`."""
    definition = (source or {"connection_name": "shop"}) | {"objects": list(objects)}
    return {"name": name, "ingestion_definition": definition, **top}


def gateway(connection, name="gateway"):
    storage = {"gateway_storage_catalog": "main", "gateway_storage_schema": "staging"}
    return {"name": name, "gateway_definition": {"connection_name": connection, **storage}}


class Pipelines:
    """Calls the verbs. `close` stops the updates that a test has left in the background."""

    def __init__(self, inlet):
        self.inlet = inlet
        self._started = set()

    def __call__(self, *args, **options):
        __tracebackhide__ = True
        words = [json.dumps(word) if isinstance(word, dict) else word for word in args]
        return self.inlet("pipelines", *words, **options)

    def create(self, document) -> str:
        return self("create", "--json", document).json["pipeline_id"]

    def start(self, name="shop", **request) -> str:
        self._started.add(name)
        return self("start-update", name, "--json", request).json["update_id"]

    def state(self, update, name="shop") -> str:
        return self("get-update", name, update).json["update"]["state"]

    def finish(self, name="shop", **request) -> str:
        """Starts an update, and returns the state in which it ends."""
        update = self.start(name, **request)
        wait_until(lambda: self.state(update, name) in ENDS)
        return self.state(update, name)

    def events(self, condition="", name="shop") -> list[dict]:
        return self("list-pipeline-events", name, "--filter", condition).json

    def close(self) -> None:
        for name in self._started:
            self("stop", name, "--timeout", "30s", status=None)
