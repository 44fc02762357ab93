"""Published figures, and whether a run has the settings under which they were measured."""

import warnings
from collections.abc import Callable
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from ltssl.errors import UserError
from ltssl.formats import schema
from ltssl.formats.documents import check_document, read_json
from ltssl.formats.first_metrics import FIRST_METRICS
from ltssl.formats.metrics import Metric
from ltssl.formats.nested import canonical, flatten
from ltssl.formats.record import Record

_CELL = ("table", "metric", "data", "ratio", "profile", "shots", "split", "method", "variant")

Paper = dict[str, Any]


def check_paper(document: Any, path: str | Path, warn: Callable[[str], None] = warnings.warn) -> Paper:
    paper = check_document(document, path, "reported", schema.Reported)
    in_figures = {key for figure in paper["figures"] for key in figure} - schema.Figure.model_fields.keys()
    if unknown := sorted(in_figures | (paper.keys() - schema.Reported.model_fields.keys())):
        warn(f"{path} has keys that ltssl does not read: {', '.join(unknown)}. Check their spelling.")
    named = {figure["metric"] for figure in paper["figures"]}
    if untitled := sorted(named - {*FIRST_METRICS, *paper.get("titles", ())}):
        warn(f"{path} names the metric {', '.join(untitled)}. Check its spelling, or list it under `titles`.")
    places: dict[str, int] = {}
    for place, figure in enumerate(paper["figures"]):
        cell = canonical([*(figure.get(key) for key in _CELL), sorted(figure["plugins"])])
        if cell in places:
            raise UserError(
                f"{path} gives {figure['method']} on {figure['data']} twice in table {figure['table']} "
                f"(figures.{places[cell]} and figures.{place}). Remove one, or tell them apart by `variant`."
            )
        places[cell] = place
    return paper


def metric_in(paper: Paper, name: str) -> Metric:
    return FIRST_METRICS.get(name) or Metric(paper.get("titles", {}).get(name, name), headline=True)


@cache
def built_in_papers() -> tuple[Paper, ...]:
    """The figures that ship with the package."""
    folder = Path(str(resources.files("ltssl.reported")))
    files = sorted(folder.glob("*.json"), key=lambda file: (file.stem != "s2la", file.stem))
    return tuple(check_paper(read_json(file), file) for file in files)


def departures(record: Record, paper: Paper) -> list[str] | None:
    """How a record's protocol departs from a paper's, or None if the paper lacks its data set or evaluator.

    A paper's settings may name their `protocol`, and give several sizes for a part.
    """
    expected = paper["settings"].get(record["data"]["name"])
    if expected is None or expected.get("protocol") not in (None, record["evaluator"]["name"]):
        return None
    found = flatten(
        {**record["config"], "sizes": record["data"]["sizes"], "evaluator": record["evaluator"]["settings"]}
    )
    # A key that the record lacks is left at its default, or belongs to another evaluator.
    return [
        f"{key} is {found[key]}, not {value}"
        for key, value in expected.items()
        if key in found and not _fits(key, found[key], value)
    ]


def _fits(key: str, found: Any, expected: Any) -> bool:
    several = key.startswith("sizes.") and isinstance(expected, list)
    return found in expected if several else canonical(found) == canonical(expected)
