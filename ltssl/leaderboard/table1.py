"""The S²LA paper's Table 1 as a list of what is measured, and of the commands that fill the rest."""

from collections.abc import Sequence
from statistics import fmean

from ltssl.formats.record import Record
from ltssl.formats.reported import Paper, departures
from ltssl.leaderboard.names import row_name
from ltssl.leaderboard.published import same_data
from ltssl.leaderboard.table import Wanted

# The recipe hashes of the suite table1. A test compares them with the suite's.
TABLE1: dict[str, str] = {
    "bcl none": "912084f60899e7c3",
    "bcl s2la": "aeede728fa8c2459",
    "focal none": "429725533e0a0b15",
    "focal s2la": "5fa58254fa0b1dc0",
    "sdclr none": "c6126c8126d54280",
    "sdclr s2la": "986a7ca0a57d9801",
    "simclr none": "6e578da3963c3096",
    "simclr s2la": "0eae2eb45930c53a",
}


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
