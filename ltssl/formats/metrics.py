"""What a protocol says about each metric that it gives. Records carry this, so tables need no other code."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Metric:
    """A metric's value is an accuracy summary or a number.

    `title` is written as inside a sentence, like `linear probe`. `better` and `digits` describe a number;
    one with no `better` is shown and not ranked. Tables show a `headline` metric unasked, and print
    the sentence in `note` under its figures.
    """

    title: str
    better: Literal["higher", "lower"] | None = None
    digits: int = 3
    headline: bool = False
    note: str = ""


@dataclass(frozen=True)
class Section:
    """A key of a record's `metrics` that holds further metrics. `title` goes around each one's own."""

    title: str = "{}"
    figures: Mapping[str, Metric] = field(default_factory=dict)  # of each metric that compares two runs
    default: str = ""  # the metric that the section's name alone asks for
    needs: str = ""


_GAP = {
    "balanced": Metric("Balanced", digits=2),
    "imbalanced": Metric("Long-tailed", digits=2),
    "absolute": Metric("Gap", "lower", 2),
    "relative": Metric("Gap %", "lower", 2),
}
_TWIN = "A gap needs a run with data.profile=balanced, of the same size and seed."
SECTIONS = {
    "own": Section(),
    "validation": Section("{} validation"),
    "gap": Section("robustness gap, {}", _GAP, "linear", _TWIN),
}


def values_of(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """A record's `metrics` by their full names, such as `linear`, `own.centroid` and `gap.knn`."""
    found = {name: value for name, value in metrics.items() if name not in SECTIONS}
    for section in SECTIONS:
        found |= {f"{section}.{name}": value for name, value in (metrics.get(section) or {}).items()}
    return {name: value for name, value in found.items() if value is not None}


def bare(name: str) -> str:
    """A full name without its section."""
    section, dot, rest = name.partition(".")
    return rest if dot and section in SECTIONS else name


def declarations(metrics: Mapping[str, Any], given: Mapping[str, Metric]) -> dict[str, dict[str, Any]]:
    """A record's `declared`. `given` is by full or bare name. Without one, the name is the title."""
    return {
        name: asdict(given.get(name) or given.get(bare(name)) or Metric(bare(name)))
        for name in values_of(metrics)
    }


def declared(record: Mapping[str, Any], name: str) -> Metric:
    """The declaration of the record's metric with the full name `name`."""
    return Metric(**record["declared"][name])


def accuracies(record: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The record's accuracy summaries on its test images, by full name."""
    return {
        name: value
        for name, value in values_of(record["metrics"]).items()
        if isinstance(value, dict) and not name.startswith(("validation.", "gap."))
    }
