"""Reading the reports of `inlet verify`."""


def faults(report: dict) -> tuple[int, int, int]:
    return report["missing"], report["extra"], report["different"]


def keys_named(report: dict) -> dict[str, list]:
    """The sorted `id`s of the examples, for each kind of fault that has any."""
    named: dict[str, list] = {}
    for example in report["examples"]:
        named.setdefault(example["fault"], []).append(example["key"]["id"])
    return {fault: sorted(ids) for fault, ids in named.items()}
