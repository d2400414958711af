"""What a destination's folder may hold once a run has succeeded. Anything else is litter.

Each function gives the paths that nothing accounts for, and fails if a file that is needed is missing.
"""

import json
from pathlib import Path
from urllib.parse import unquote

from support.rows import delta_commits


def of_delta_table(table: Path) -> list[str]:
    """A file counts only if a commit names it, or the position of one does."""
    needed = {table / "_delta_log/_last_checkpoint", *table.glob("_delta_log/[0-9]*.checkpoint.parquet")}
    last_records = {}
    for version, actions in delta_commits(table).items():
        needed.add(table / f"_delta_log/{version:020}.json")
        for action in actions:
            [(kind, fields)] = action.items()
            if kind in ("add", "cdc"):
                needed.add(table / unquote(fields["path"]))
            if kind == "add" and fields.get("deletionVector"):
                needed.add(table / f"deletion_vector_{actions[0]['commitInfo']['txnId']}.bin")
            if kind == "commitInfo" and (rejected := fields["operationParameters"].get("rejectedRows")):
                needed.add(table / rejected)
            if kind == "txn":
                task = table / "_inlet/tasks" / fields["appId"].removeprefix("inlet:")
                record = last_records[task] = task / f"{fields['version']:020}.json"
                needed |= {record, record.with_suffix(".attachment"), task / "progress.json"}
    for task, record in last_records.items():
        position = json.loads(record.read_text())
        assert position["attachment"] == record.with_suffix(".attachment").exists()
        needed |= _list_of_loaded_files(task, position)
    return _others(table, needed)


def of_files(folder: Path) -> list[str]:
    """The rows of the data files, and those that were set aside, are counted apart from this."""
    needed = {*folder.glob("part-*"), *folder.glob("_inlet/rejected/[!.]*.jsonl")}
    for task in folder.glob("_inlet/files/*/tasks/*"):
        if manifests := sorted(task.glob("[0-9]*.manifest")):
            latest = json.loads(manifests[-1].read_text())
            needed |= {*manifests, *_list_of_loaded_files(task, latest["position"])}
            if latest["attachment_path"]:
                needed.add((folder / latest["attachment_path"]).resolve(strict=True))
    for written in folder.glob("_inlet/files/*/written/*/[!.]*"):
        if all((folder / name).exists() for name in json.loads(written.read_text())):
            needed.add(written)
    return _others(folder, needed)


def _list_of_loaded_files(task: Path, position: dict) -> set[Path]:
    """The first line of each part ends with the name of the one before."""
    parts = set()
    name = position["state"].get("head")
    while name:
        parts.add(task / "annexes" / name)
        name = (task / "annexes" / name).read_text().split("\n")[0].split(" ")[-1]
    return parts


def _others(folder: Path, needed: set[Path]) -> list[str]:
    return [
        str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file() and path not in needed
    ]
