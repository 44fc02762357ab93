"""How much a score, or the change between two, owes to the test images that happened to be drawn.

Every figure here is a mean over classes of each class's mean. Its variance comes from the jackknife, which
leaves out one whole group of images (a patient, say) at a time. Resampling alone would call three hits in
three certain, so each end of the interval also supposes one more group, with the worst outcome for that end.
For one class of independent images the result is exactly Clopper and Pearson's interval.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ltssl.errors import UserError
from ltssl.formats.predictions import Predictions

ClassGroups = Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval, in percent or points, from `count` test images."""

    value: float
    low: float
    high: float
    count: int

    @property
    def sign(self) -> int:
        """Give a change's sign, or 0 if the interval cannot tell it from none."""
        return int(self.low > 0) - int(self.high < 0)


def paired_change(
    before: Predictions, after: Predictions, metric: str, class_groups: ClassGroups
) -> dict[str, Estimate]:
    """Estimate what `after` gains over `before` in the accuracy `metric`, on the same test images.

    The keys are `class_mean`, `avg` and each of `class_groups` (a record's `data.groups`) that has images.
    """
    if not np.array_equal(before.labels, after.labels):
        raise UserError("These predictions are of different test images. Evaluate both on the same data.")
    return by_class_group(hits(after, metric) - hits(before, metric), after, class_groups, change=True)


def hits(predictions: Predictions, metric: str) -> np.ndarray:
    return (predictions.predicted[metric] == predictions.labels).astype(float)


def by_class_group(
    values: np.ndarray, test: Predictions, class_groups: ClassGroups, change: bool = False
) -> dict[str, Estimate]:
    """Estimate each figure from each image's hit, or change in it. Either may be a mean over seeds."""
    labels, groups = test.labels, groups_of(test)
    found = {
        "class_mean": estimate(values, labels, groups, change),
        "avg": estimate(values, np.zeros_like(labels), groups, change),
    }
    for name, classes in class_groups.items():
        if (kept := np.isin(labels, classes)).any():
            found[name] = estimate(values[kept], labels[kept], groups[kept], change)
    return found


def groups_of(test: Predictions) -> np.ndarray:
    """Return each image's group. Without groups, each image is its own."""
    return np.arange(len(test.labels)) if test.groups is None else test.groups


def estimate(values: np.ndarray, labels: np.ndarray, groups: np.ndarray, change: bool = False) -> Estimate:
    """Estimate the class mean of `values`, which lie between 0 and 1, or between -1 and 1 for a `change`."""
    floor = -1.0 if change else 0.0
    shares = (values - floor) / (1 - floor)
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    groups = np.unique(groups, return_inverse=True)[1]
    means = np.bincount(labels, shares) / sizes
    mean, weights = float(means.mean()), 1 / (len(sizes) * sizes[labels])

    _, pairs, together = np.unique(groups * len(sizes) + labels, return_inverse=True, return_counts=True)
    left = 1 - together[pairs] / sizes[labels]  # of an image's class, once its group is left out
    # A class with a single group has no spread of its own, and is set against the other classes.
    residuals = np.where(left > 0, (shares - means[labels]) / np.sqrt(np.maximum(left, 1e-12)), shares - mean)
    variance = float((np.bincount(groups, weights * residuals) ** 2).sum())
    group_weights = np.bincount(groups, weights)

    ends = _lowest(mean, variance, group_weights), 1 - _lowest(1 - mean, variance, group_weights)
    low, high = (100 * (floor + (1 - floor) * end) for end in ends)
    return Estimate(100 * float((np.bincount(labels, values) / sizes).mean()), low, high, len(values))


def _lowest(mean: float, variance: float, weights: np.ndarray) -> float:
    """Give the 2.5% quantile of the beta distribution that fits once a miss joins the heaviest group."""
    from scipy.special import betaincinv  # slow to import, and most tables need none

    if mean < 1e-12:
        return 0.0
    extra, squares = weights.max(), (weights**2).sum()
    centre = mean / (1 + extra)
    spread = variance * (1 - squares) + squares * (mean - centre) ** 2 + (extra * centre) ** 2
    size = centre * (1 - centre) * (1 + extra) ** 2 / spread
    return float(betaincinv(centre * size, (1 - centre) * size, 0.025))
