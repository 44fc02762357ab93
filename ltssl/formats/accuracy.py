"""Accuracy overall, by class and by class group."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from ltssl.formats.metrics import accuracies
from ltssl.formats.schema import GROUPS


def accuracy_summary(
    predictions: np.ndarray, labels: np.ndarray, num_classes: int, groups: Mapping[str, Sequence[int]]
) -> dict[str, Any]:
    """Percentages: `avg` over test images, `class_mean` over classes, and each group over its classes.

    A class with no test image is None, and so is a group with no such class left. `group_std`, the
    sample standard deviation of the three groups, is None unless all three exist.
    """
    predictions, labels = np.asarray(predictions), np.asarray(labels)
    if predictions.shape != labels.shape or not labels.size:
        raise ValueError(f"Expected one prediction per label, got {predictions.shape} and {labels.shape}.")
    totals = np.bincount(labels, minlength=num_classes).tolist()
    hits = np.bincount(labels[predictions == labels], minlength=num_classes).tolist()
    per_class = [100 * hit / total if total else None for hit, total in zip(hits, totals, strict=True)]
    return {"avg": 100 * sum(hits) / sum(totals), **summary_of_classes(per_class, groups)}


def summary_of_classes(per_class: list[float | None], groups: Mapping[str, Sequence[int]]) -> dict[str, Any]:
    """Give the figures of an accuracy summary that follow from each class's accuracy."""
    by_group = {}
    for name in GROUPS:
        tested = [value for index in groups[name] if (value := per_class[index]) is not None]
        by_group[name] = float(np.mean(tested)) if tested else None
    present = [value for value in by_group.values() if value is not None]
    return {
        "class_mean": class_mean({"per_class": per_class}),
        **by_group,
        "group_std": float(np.std(present, ddof=1)) if len(present) == len(GROUPS) else None,
        "per_class": per_class,
    }


def class_mean(summary: Mapping[str, Any]) -> float:
    """Return a summary's class mean. One that a user's protocol builds itself may not state it."""
    if summary.get("class_mean") is not None:
        return summary["class_mean"]
    tested = [value for value in summary["per_class"] if value is not None]
    return fmean(tested) if tested else summary["avg"]


def is_unbalanced(record: Mapping[str, Any]) -> bool:
    """Whether the classes of a record's test set differ in size, as far as its figures show."""
    size = (record["evaluator"].get("target") or record["data"])["sizes"]["test"] or 0
    for summary in accuracies(record).values():
        tested = sum(value is not None for value in summary["per_class"])
        if (tested and size % tested) or abs(class_mean(summary) - summary["avg"]) > 1e-6:
            return True
    return False
