"""A row's score in one column, and its gain over another row, with what seeds and test images allow."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from ltssl.formats.predictions import Predictions
from ltssl.leaderboard.frame import Result
from ltssl.leaderboard.metrics import Measure
from ltssl.leaderboard.names import tested_data
from ltssl.leaderboard.placing import is_pretrained_model
from ltssl.leaderboard.table import Cell, Entry, Stat
from ltssl.leaderboard.uncertainty import Estimate, by_class_group, hits

Seed = tuple[str, int]  # the cut is empty unless cuts are pooled
_NOISE = 1e-9  # a smaller spread is the rounding of equal numbers


class Runs:
    """The records of one row in one column. A seed that was run twice still counts once."""

    def __init__(self, results: Sequence[Result], metric: Measure) -> None:
        self.results, self.metric, self.first = results, metric, results[0].record
        self.unit = "cuts" if results[0].cut else "seeds"
        self.seeds: list[Seed] = [(result.cut, result.record["config"]["seed"]) for result in results]
        values = list(zip(self.seeds, (metric.read(result.record) or {} for result in results), strict=True))
        self.scores: dict[str, dict[Seed, float]] = {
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

    def hits(self, seeds: Iterable[Seed]) -> np.ndarray:
        """Give for each test image the share of `seeds` that got it right."""
        each = _means(zip(self.seeds, (hits(one, self.metric.key) for one in self.predictions), strict=True))
        return np.mean([each[seed] for seed in seeds], axis=0)

    def estimates(self, values: np.ndarray, change: bool = False) -> dict[str, Estimate]:
        return by_class_group(values, self.predictions[0], tested_data(self.first)["groups"], change)

    @cached_property
    def tested(self) -> dict[str, Estimate]:
        """Estimate the scores with their intervals from test images, if there are predictions."""
        return self.estimates(self.hits(dict.fromkeys(self.seeds))) if self.predictions else {}


def score(runs: Runs, intervals: bool) -> Entry:
    """Average the runs over their seeds. `intervals` adds those from test images."""
    entry = Entry({}, 0, runs=runs)
    for key, scores in runs.scores.items():
        if not (samples := _samples(scores)):
            continue
        entry.seeds = max(entry.seeds or 0, len(samples))
        cell = entry.cells[key] = Cell(_mean(samples), _sd(samples))
        if runs.metric.is_difference and (half := _half_width(samples)):
            cell.interval, entry.source = (cell.mean - half, cell.mean + half), runs.unit
        elif intervals and (found := runs.tested.get(key)):
            cell.interval, entry.source = (found.low, found.high), "images"
    if any(cell.sd for cell in entry.cells.values()):  # the seeds do change the model, so this 0 is measured
        for cell in entry.cells.values():
            cell.sd = cell.sd or 0.0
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
    ours, theirs = (list(dict.fromkeys(side.seeds)) for side in (runs, base))
    # A frozen model is the same under every seed of a trained run.
    fixed = is_pretrained_model(runs.first) != is_pretrained_model(base.first)
    if not fixed and (common := [seed for seed in ours if seed in theirs]):
        ours = theirs = common
    tested: dict[str, Estimate] = {}
    labels = [side.predictions[0].labels for side in (runs, base) if side.predictions]
    if len(labels) == 2 and np.array_equal(labels[0], labels[1]):
        tested = runs.estimates(runs.hits(ours) - base.hits(theirs), change=True)

    entry, seeded = Entry({}, 0), False
    for key in runs.scores:
        a = {seed: runs.scores[key][seed] for seed in ours if seed in runs.scores[key]}
        b = {seed: base.scores[key][seed] for seed in theirs if seed in base.scores[key]}
        if not (a and b):
            continue
        if fixed:
            a, b = (_spread(a, b), b) if is_pretrained_model(runs.first) else (a, _spread(b, a))
        paired = _samples({seed: a[seed] - b[seed] for seed in a if seed in b})
        sides = _samples(a), _samples(b)
        entry.seeds = max(entry.seeds or 0, len(paired or sides[0]))
        cell = Cell(_mean(paired) if paired else _mean(sides[0]) - _mean(sides[1]), _sd(paired))
        # Gains that happen to be equal are not certain, if the scores behind them vary.
        half = _half_width(paired) or (_half_width(*sides) if min(map(len, sides)) > 1 else 0.0)
        if found := tested.get(key):
            below, above = (
                math.hypot(found.value - found.low, half),
                math.hypot(found.high - found.value, half),
            )
            cell.interval = max(cell.mean - below, -100), min(cell.mean + above, 100)
        elif half and not tested:
            cell.interval = cell.mean - half, cell.mean + half
        seeded = seeded or bool(half and cell.interval)
        entry.cells[key] = cell
    if tested:
        entry.source = "both" if seeded else "images"
    elif seeded:
        entry.source = runs.unit
    return entry


def margin(runs: Runs, other: Runs) -> float:
    """Give half the 95% interval of the difference in two class means, from seeds and test images.

    Without predictions, test images cannot be paired, and each side's figures by class give their share.
    """
    entry = gain(runs, other)
    low, high = entry.cells["class_mean"].interval or (0, 0)
    if entry.source in ("images", "both"):
        return (high - low) / 2
    return math.hypot((high - low) / 2, _unpaired(runs), _unpaired(other))


def _unpaired(runs: Runs) -> float:
    """Give half the 95% interval of a class mean, supposing a test set of equal classes."""
    recalls = [recall for recall in runs.metric.value(runs.first)["per_class"] if recall is not None]
    images = tested_data(runs.first)["sizes"]["test"]
    return 1.96 * math.sqrt(_mean([recall * (100 - recall) for recall in recalls]) / images)


def _spread(frozen: Mapping[Seed, float], seeds: Iterable[Seed]) -> dict[Seed, float]:
    by_cut = _means((cut, value) for (cut, _), value in frozen.items())
    return {seed: by_cut[seed[0]] for seed in seeds if seed[0] in by_cut} or dict(frozen)


def _means(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    grouped = defaultdict(list)
    for key, value in pairs:
        grouped[key].append(value)
    return {key: _mean(values) for key, values in grouped.items()}


def _samples(scores: Mapping[Seed, float]) -> list[float]:
    """Give one score for each seed, or for each cut where cuts are pooled."""
    return list(_means((cut or seed, value) for (cut, seed), value in scores.items()).values())


def _mean(values: Sequence[Any]) -> Any:
    return sum(values) / len(values)


def _sd(*samples: Sequence[float]) -> float | None:
    """Give the standard deviation pooled over `samples`, or None if nothing varies."""
    degrees = sum(len(values) - 1 for values in samples)
    if degrees < 1:
        return None
    centred = zip(samples, map(_mean, samples), strict=True)
    sd = math.sqrt(sum((value - mean) ** 2 for values, mean in centred for value in values) / degrees)
    return sd if sd > _NOISE else None


def _half_width(*samples: Sequence[float]) -> float:
    """Give half of Student's interval for one sample's mean or the difference of two, or else 0."""
    if (sd := _sd(*samples)) is None:
        return 0.0
    degrees = sum(len(values) - 1 for values in samples)
    return _t_quantile(degrees) * sd * math.sqrt(sum(1 / len(values) for values in samples))


@cache
def _t_quantile(degrees: int) -> float:
    from scipy.special import stdtrit  # slow to import, and single-seed tables need none

    return float(stdtrit(degrees, 0.975))
