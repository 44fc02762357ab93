"""The commands that reproduce a row, and that fill a missing cell of the S²LA paper's Table 1."""

import shlex
from collections.abc import Sequence
from statistics import fmean

from ltssl.results.stored.record import Record
from ltssl.results.stored.reported import Paper, departures
from ltssl.results.tables.measured import Draft
from ltssl.results.tables.names import row_name
from ltssl.results.tables.published import same_data
from ltssl.results.tables.table import Wanted

# The recipe hashes of the suite table1. They never change, and a test compares them with the suite's.
TABLE1: dict[str, str] = {
    "bcl none": "912084f60899e7c3",
    "bcl s2la": "aeede728fa8c2459",
    "focal none": "429725533e0a0b15",
    "focal s2la": "5fa58254fa0b1dc0",
    "sdclr none": "d1561faf88450e27",
    "sdclr s2la": "6cf28a5b821c72b2",
    "simclr none": "6e578da3963c3096",
    "simclr s2la": "0eae2eb45930c53a",
}


def add_commands(draft: Draft, records: Sequence[Record]) -> None:
    """Each record's `file` is where it was found."""
    for row in draft.table.rows:
        for column, entry in row.entries.items():
            record = draft.runs[column][row.recipe]
            entry.command = " && ".join(_steps(record, records))


def _steps(record: Record, records: Sequence[Record]) -> list[str]:
    evaluator, config = record["evaluator"], record["config"]
    target = evaluator.get("target", {}).get("name")
    asked = f" --target {shlex.quote('FOLDER' if target.startswith('folder:') else target)}" if target else ""
    if evaluator["name"] == "gap":
        prints = record["data"]["fingerprints"], evaluator["settings"]["balanced"]
        alike = [other for other in records if other["config"]["seed"] == config["seed"] and "file" in other]
        alike = [other for other in alike if other["hashes"]["recipe"] == record["hashes"]["recipe"]]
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


def table1(paper: Paper, records: Sequence[Record]) -> dict[str, dict[str, Wanted]]:
    """Each row's cells by their heading: the published figure, and what was measured or how to measure it."""
    fitting = [r for r in records if r["evaluator"]["name"] == "probe" and departures(r, paper) == []]
    rows: dict[str, dict[str, Wanted]] = {}
    for figure in (figure for figure in paper["figures"] if figure["table"] == 1):
        method, plugin = figure["method"], "+".join(figure["plugins"]) or "none"
        if (recipe := TABLE1.get(f"{method} {plugin}")) is None:
            continue
        seeds: dict[int, list[float]] = {}
        for record in fitting:
            if record["hashes"]["recipe"] == recipe and same_data(figure, record):
                seeds.setdefault(record["config"]["seed"], []).append(record["metrics"]["linear"]["avg"])
        command = f"ltssl sweep table1 --methods {method} --plugins {plugin} --ratios {figure['ratio']:g}"
        measured = fmean(map(fmean, seeds.values())) if seeds else None
        cells = rows.setdefault(row_name({"type": method}, figure["plugins"]), {})
        cells[f"R{figure['ratio']:g}"] = Wanted(figure["avg"], measured, len(seeds), command)
    return rows
