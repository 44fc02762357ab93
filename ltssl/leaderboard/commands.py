"""The commands that reproduce a row."""

import shlex
from collections.abc import Sequence

from ltssl.formats.identity import budget_of
from ltssl.formats.record import Record
from ltssl.leaderboard.measured import Draft


def add_commands(draft: Draft, records: Sequence[Record]) -> None:
    """Each record's `file` is where it was found."""
    for row, column, runs in draft.entries:
        row.entries[column].command = " && ".join(_steps(runs.first, records))


def _steps(record: Record, records: Sequence[Record]) -> list[str]:
    evaluator, config = record["evaluator"], record["config"]
    target = evaluator.get("target", {}).get("name")
    asked = f" --target {shlex.quote('FOLDER' if target.startswith('folder:') else target)}" if target else ""
    if evaluator["name"] == "gap":
        prints = record["data"]["fingerprints"], evaluator["settings"]["balanced"]
        alike = [other for other in records if other["config"]["seed"] == config["seed"] and "file" in other]
        alike = [other for other in alike if other["hashes"]["recipe"] == record["hashes"]["recipe"]]
        alike = [other for other in alike if budget_of(other) == budget_of(record)]
        pair = [next((one for one in alike if one["data"]["fingerprints"] == own), None) for own in prints]
        if pair[0] is None or pair[1] is None or not config["epochs"]:
            return []
        gap = f"ltssl evaluate {_folder(pair[0])} --protocol gap --balanced {_folder(pair[1])}{asked}"
        return [_train(pair[0]), _train(pair[1]), gap]
    if "file" not in record:
        return []
    if evaluator["name"] not in ("probe", "none"):
        asked = f" --protocol {shlex.quote(evaluator['name'])}{asked}"
    if config["epochs"]:
        return [_train(record), *([f"ltssl evaluate {_folder(record)}{asked}"] if asked else [])]
    backbone = config["backbone"]
    weights = (
        backbone["name"] if backbone.get("pretrained") else "FILE" if backbone.get("checkpoint") else None
    )
    return [
        f"ltssl evaluate {shlex.quote(weights or 'untrained')} --config {shlex.quote(record['file'])}{asked}"
    ]


def _folder(record: Record) -> str:
    return f"work_dirs/{record['hashes']['protocol'][:6]}-{record['hashes']['recipe'][:6]}"


def _train(record: Record) -> str:
    return f"ltssl train {shlex.quote(record['file'])} --work-dir {_folder(record)}"
