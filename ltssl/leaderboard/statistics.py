"""A row's score in one column, and its gain over another row, with what seeds and test images allow."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from ltssl.formats.predictions import Predictions
from ltssl.leaderboard.frame import Result
from ltssl.leaderboard.metrics import Measure
from ltssl.leaderboard.names import tested_data
from ltssl.leaderboard.placing import grouped, is_pretrained_model
from ltssl.leaderboard.table import Cell, Entry, Stat
from ltssl.leaderboard.uncertainty import Estimate, by_class_group, hits

_NOISE = 1e-9  # a smaller spread is the rounding of equal numbers


class Runs:
    """The records of one row in one column. Those of one seed, or of one pooled cut, count as one."""

    def __init__(self, results: Sequence[Result], metric: Measure) -> None:
        self.results, self.metric, self.first = results, metric, results[0].record
        self.unit = "cuts" if results[0].cut else "seeds"
        self.fixed = self.unit == "seeds" and is_pretrained_model(self.first)  # no seed changes the network
        self.seeds = [one.cut or one.record["config"]["seed"] for one in results]
        values = list(zip(self.seeds, (metric.read(one.record) or {} for one in results), strict=True))
        self.scores: dict[str, dict[Any, float]] = {
            stat.key: _means((seed, own[stat.key]) for seed, own in values if own[stat.key] is not None)
            for stat in metric.stats
        }

    @cached_property
    def predictions(self) -> list[Predictions]:
        """Read those of every record, or none if one lacks them."""
        if not self.metric.of_test_images or self.unit == "cuts":
            return []
        kept = (result.predictions() for result in self.results)
        found = [one for one in kept if one and self.metric.key in one.predicted]
        whole = len(found) == len(self.results)
        return found if whole and all(np.array_equal(one.labels, found[0].labels) for one in found) else []

    def hits(self, seeds: Collection[Any]) -> np.ndarray:
        """Give for each test image the share of `seeds` that got it right."""
        each = _means(zip(self.seeds, (hits(one, self.metric.key) for one in self.predictions), strict=True))
        return np.mean([right for seed, right in each.items() if seed in seeds], axis=0)

    def estimates(self, values: np.ndarray, change: bool = False) -> dict[str, Estimate]:
        return by_class_group(values, self.predictions[0], tested_data(self.first)["groups"], change)


def score(runs: Runs, intervals: bool) -> Entry:
    """Average the runs over their seeds. `intervals` adds those from test images."""
    tested = runs.estimates(runs.hits(runs.seeds)) if intervals and runs.predictions else {}
    entry = Entry({}, len(set(runs.seeds)), runs=runs)
    for key, scores in runs.scores.items():
        if not (samples := list(scores.values())):
            continue
        cell = entry.cells[key] = Cell(_mean(samples), _sd(samples))
        if found := tested.get(key):
            cell.interval, cell.images, entry.source = (found.low, found.high), found.count, "images"
        elif runs.metric.is_difference and (half := _half_width(samples)):
            cell.interval, entry.source = (cell.mean - half, cell.mean + half), runs.unit
    return entry


def averaged(repeats: Sequence[Mapping[str, Any]], stats: Sequence[Stat]) -> Entry:
    """Average each stat over repeats that have no records of their own, such as draws of labels."""
    values = {stat.key: [repeat[stat.key] for repeat in repeats] for stat in stats}
    cells = {key: Cell(_mean(own), _sd(own)) for key, own in values.items() if None not in own}
    return Entry(cells, len(repeats))


def gain(runs: Runs, base: Runs) -> Entry:
    """Give what `runs` gain over `base`, on the seeds that both have, or else on all of each.

    Seeds give a t interval, and test images a paired one. Where there are both, their variances add.
    """
    ours, theirs = set(runs.seeds), set(base.seeds)
    if runs.fixed == base.fixed and ours & theirs:
        ours = theirs = ours & theirs
    tested: dict[str, Estimate] = {}
    labels = [side.predictions[0].labels for side in (runs, base) if side.predictions]
    if len(labels) == 2 and np.array_equal(labels[0], labels[1]):
        tested = runs.estimates(runs.hits(ours) - base.hits(theirs), change=True)

    cells, seeded = {}, False
    for key in runs.scores:
        a = {seed: value for seed, value in runs.scores[key].items() if seed in ours}
        b = {seed: value for seed, value in base.scores[key].items() if seed in theirs}
        if not (a and b):
            continue
        if base.fixed and not runs.fixed:
            b = dict.fromkeys(a, _mean(b.values()))
        elif runs.fixed and not base.fixed:
            a = dict.fromkeys(b, _mean(a.values()))
        paired = [a[seed] - b[seed] for seed in a if seed in b]
        cell = cells[key] = Cell(_mean(a.values()) - _mean(b.values()), _sd(paired))
        # Gains that happen to be equal are not certain, if the scores behind them vary.
        half = _half_width(paired) or (_half_width(a.values(), b.values()) if min(len(a), len(b)) > 1 else 0)
        if found := tested.get(key):
            below, above = (
                math.hypot(found.value - found.low, half),
                math.hypot(found.high - found.value, half),
            )
            cell.interval = max(cell.mean - below, -100), min(cell.mean + above, 100)
            cell.images = found.count
        elif half and not tested:
            cell.interval = cell.mean - half, cell.mean + half
        seeded = seeded or bool(half and cell.interval)
    count = len(theirs if runs.fixed else ours)
    if tested:
        return Entry(cells, count, "both" if seeded else "images")
    return Entry(cells, count, runs.unit if seeded else "")


def margin(runs: Runs, other: Runs) -> float:
    """Give half the 95% interval of the difference in two class means, from seeds and test images.

    Without predictions, test images cannot be paired, and each side's figures by class give their share.
    A row with one seed is taken to vary as much as the other.
    """
    cell = gain(runs, other).cells["class_mean"]
    low, high = cell.interval or (0, 0)
    unpaired = () if cell.images else (_unpaired(runs), _unpaired(other))
    scores = [side.scores["class_mean"].values() for side in (runs, other) if not side.fixed]
    borrowed = _half_width(*scores) if any(len(own) == 1 for own in scores) else 0
    return math.hypot((high - low) / 2, borrowed, *unpaired)


def _unpaired(runs: Runs) -> float:
    """Give half the 95% interval of a class mean, supposing a test set of equal classes."""
    recalls = [recall for recall in runs.metric.value(runs.first)["per_class"] if recall is not None]
    images = tested_data(runs.first)["sizes"]["test"]
    return 1.96 * math.sqrt(_mean([recall * (100 - recall) for recall in recalls]) / images)


def _means(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    return {key: _mean([it for _, it in own]) for key, own in grouped(pairs, itemgetter(0)).items()}


def _mean(values: Collection[Any]) -> Any:
    return sum(values) / len(values)


def _sd(*samples: Collection[float]) -> float | None:
    """Give the standard deviation pooled over `samples`, or None if they are too few."""
    degrees = sum(len(values) - 1 for values in samples)
    if degrees < 1:
        return None
    centred = zip(samples, map(_mean, samples), strict=True)
    sd = math.sqrt(sum((value - mean) ** 2 for values, mean in centred for value in values) / degrees)
    return sd if sd > _NOISE else 0.0


def _half_width(*samples: Collection[float]) -> float:
    """Give half of Student's interval for one sample's mean or the difference of two, or else 0."""
    if not (sd := _sd(*samples)):
        return 0.0
    degrees = sum(len(values) - 1 for values in samples)
    return _t_quantile(degrees) * sd * math.sqrt(sum(1 / len(values) for values in samples))


@cache
def _t_quantile(degrees: int) -> float:
    from scipy.special import stdtrit  # slow to import, and single-seed tables need none

    return float(stdtrit(degrees, 0.975))
