"""Means over seeds, and differences paired by seed."""

import math
from functools import cache

import pandas as pd

from ltssl.leaderboard.table import Cell, Entry


def by_seed(scores: pd.DataFrame) -> pd.DataFrame:
    """One line per column, recipe, cut and seed: a seed that was run twice still counts once."""
    return scores.groupby(["column", "recipe", "cut", "seed"], as_index=False, sort=False).mean()


def over_seeds(scores: pd.DataFrame, stats: list[str], interval: bool) -> dict[tuple[str, ...], Entry]:
    """The mean and sample standard deviation of each (column, recipe)."""
    return _summarise(scores, ["column", "recipe"], stats, interval)


def paired(scores: pd.DataFrame, pairs: pd.DataFrame, stats: list[str]) -> dict[tuple[str, ...], Entry]:
    """For each (column, recipe, base) of `pairs` with a seed in common: the mean gain and its t interval."""
    bases = scores.rename(columns={"recipe": "base"})
    both = pairs.merge(scores, on=["column", "recipe"]).merge(
        bases, on=["column", "base", "cut", "seed"], suffixes=("", " base")
    )
    gains = both.assign(**{stat: both[stat] - both[f"{stat} base"] for stat in stats})
    return _summarise(gains, ["column", "recipe", "base"], stats, interval=True)


def _summarise(
    frame: pd.DataFrame, keys: list[str], stats: list[str], interval: bool
) -> dict[tuple[str, ...], Entry]:
    if (frame["cut"] != "").any():  # where cuts are pooled, each is one sample
        frame = frame.groupby([*keys, "cut"], as_index=False, sort=False)[stats].mean()
    groups = frame.groupby(keys, sort=False)[stats]
    means, sds, counts = groups.mean(), groups.std(), groups.count()
    entries = {}
    for key, *line in zip(means.index, *(x.to_numpy().tolist() for x in (means, sds, counts)), strict=True):
        cells = {
            stat: _cell(mean, sd, n, interval) for stat, mean, sd, n in zip(stats, *line, strict=True) if n
        }
        entries[key] = Entry(cells, seeds=max(line[2]))
    return entries


def _cell(mean: float, sd: float, n: int, interval: bool) -> Cell:
    if n < 2:
        return Cell(mean)
    if not interval:
        return Cell(mean, sd)
    half = _t_quantile(n - 1) * sd / math.sqrt(n)
    return Cell(mean, sd, (mean - half, mean + half))


@cache
def _t_quantile(degrees: int) -> float:
    from scipy.special import stdtrit  # slow to import, and single-seed tables need none

    return float(stdtrit(degrees, 0.975))
