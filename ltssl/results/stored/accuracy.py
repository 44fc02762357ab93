"""Accuracy overall, by class and by class group."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ltssl.results.stored.schema import GROUPS


def accuracy_summary(
    predictions: np.ndarray, labels: np.ndarray, num_classes: int, groups: Mapping[str, Sequence[int]]
) -> dict[str, Any]:
    """Percentages: `avg` over test images, and each group as the mean over its classes.

    A class with no test image is None, and so is a group with no such class left. `group_std`, the
    sample standard deviation of the three groups, is None unless all three exist.
    """
    predictions, labels = np.asarray(predictions), np.asarray(labels)
    if predictions.shape != labels.shape or not labels.size:
        raise ValueError(f"Expected one prediction per label, got {predictions.shape} and {labels.shape}.")
    totals = np.bincount(labels, minlength=num_classes).tolist()
    hits = np.bincount(labels[predictions == labels], minlength=num_classes).tolist()
    per_class = [100 * hit / total if total else None for hit, total in zip(hits, totals, strict=True)]
    by_group = {}
    for name in GROUPS:
        tested = [value for index in groups[name] if (value := per_class[index]) is not None]
        by_group[name] = float(np.mean(tested)) if tested else None
    present = [value for value in by_group.values() if value is not None]
    return {
        "avg": 100 * sum(hits) / sum(totals),
        **by_group,
        "group_std": float(np.std(present, ddof=1)) if len(present) == len(GROUPS) else None,
        "per_class": per_class,
    }
