"""What a record of the `geometry` protocol holds: a number for each measure and class group."""

from collections.abc import Mapping
from typing import Any

from ltssl.formats import schema
from ltssl.formats.metrics import Metric

GROUPS = ("all", *schema.GROUPS)
MEASURES = {
    "spread": Metric("spread", "lower"),
    "nearest": Metric("nearest class", "higher"),
    "alignment": Metric("alignment", "lower"),
    "uniformity": Metric("uniformity", "lower"),
    "centre_uniformity": Metric("centre uniformity", "lower"),
    "effective_rank": Metric("effective rank", "higher", digits=1),
}


def metric_name(measure: str, group: str) -> str:
    return f"{measure}_{group}"


def geometry_in(record: Mapping[str, Any]) -> dict[str, dict[str, float]]:
    """Each measure's value by class group, for the groups that the record has. Empty for other records."""
    metrics = record["metrics"]
    return {
        group: {measure: metrics[metric_name(measure, group)] for measure in MEASURES}
        for group in GROUPS
        if metric_name("spread", group) in metrics
    }


def notes_in(record: Mapping[str, Any]) -> tuple[str, ...]:
    """Return the sentences that say what the measures were taken of."""
    return tuple(dict.fromkeys(metric["note"] for metric in record["declared"].values()))
