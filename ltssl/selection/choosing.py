"""Running a rule, within what holds for all of them: no labelled image, no copy, no crowded group."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ltssl.errors import UserError
from ltssl.registry import RULES, lookup

DEFAULT = "rare_first"


@dataclass(frozen=True)
class Pool:
    """What a rule chooses from: unit `features` [n, D], `labels` (-1 for none), a mask of the rows that are
    `taken` already, one of those still `open`, and a seeded `rng`. The masks change as the rule yields rows.
    """

    features: np.ndarray
    labels: np.ndarray
    taken: np.ndarray
    open: np.ndarray
    rng: np.random.Generator


def select(
    features: Any, count: int, *, rule: str = DEFAULT, labels: Any = None, groups: Any = None, seed: int = 0
) -> np.ndarray:
    """The indices of the `count` rows of `features` [n, D] to label next, best first. Rows with `labels` are
    skipped, and the others are spread over their `groups`. In both, -1, None or "" stands for none.
    """
    lookup(RULES, rule)
    check_request(count, seed)
    points = _unit(features)
    classes, members = _numbered(labels, "labels", len(points)), _numbered(groups, "groups", len(points))
    members = np.where(members < 0, len(points) + np.arange(len(points)), members)
    copies = pd.factorize(np.array([hash(row.tobytes()) for row in points]))[0]
    taken = classes >= 0
    free = ~np.isin(copies, copies[taken]) & ~pd.Series(copies).duplicated().to_numpy()
    if count > free.sum():
        raise UserError(
            f"Cannot choose {count:,} images: only {free.sum():,} have no label and are no copy of another."
        )
    room = _room(members, taken, free, count)
    pool = Pool(points, classes, taken, free & (room[members] > 0), np.random.default_rng(seed))
    chosen: list[int] = []
    while (before := len(chosen)) < count:  # a rule that ignores `open` is asked again for what is missing
        for row in _rows(rule, pool, count - before):
            if pool.open[row]:
                chosen.append(row)
                pool.taken[row], pool.open[row] = True, False
                room[members[row]] -= 1
                if not room[members[row]]:
                    pool.open[members == members[row]] = False
            if len(chosen) == count:
                break
        if len(chosen) == before:
            raise UserError(
                f"The rule {rule} gives no further row of `pool.open`, after {before} of {count}."
            )
    return np.array(chosen, dtype=np.int64)


def check_request(count: Any, seed: Any) -> None:
    for name, value, least in (("count", count, 1), ("seed", seed, 0)):
        if not isinstance(value, Integral) or value < least:
            raise UserError(f"The {name} must be a whole number from {least}, not {value!r}.")


def _rows(rule: str, pool: Pool, count: int) -> Iterator[int]:
    given = lookup(RULES, rule)(pool, count)
    for row in given.tolist() if hasattr(given, "tolist") else [given] if given is None else given:
        if not isinstance(row, Integral) or not 0 <= int(row) < len(pool.open):
            raise UserError(f"The rule {rule} gives {row!r}. A rule gives indices of `pool.features`.")
        yield int(row)


def _unit(features: Any) -> np.ndarray:
    features = features.detach().cpu().float() if hasattr(features, "detach") else features
    try:
        points = np.asarray(features).astype(np.float32, order="C")
    except (TypeError, ValueError):
        raise UserError("The features must be one array of numbers [n, D], without their labels.") from None
    if points.ndim != 2 or not points.size:
        raise UserError(f"The features must have a row for each image, not the shape {list(points.shape)}.")
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points, dtype=np.float64))
    if len(broken := np.flatnonzero(~np.isfinite(lengths))):
        raise UserError(f"The features of {len(broken):,} images are not finite, first in row {broken[0]}.")
    points /= np.where(lengths > 0, lengths, 1)[:, None]
    return points


def _numbered(values: Any, name: str, count: int) -> np.ndarray:
    if values is None:
        return np.full(count, -1)
    if np.shape(values) != (count,):
        raise UserError(f"`{name}` needs a value for each of {count:,} rows, not {list(np.shape(values))}.")
    cells = pd.Series(values.tolist() if hasattr(values, "tolist") else values, dtype=object)
    return pd.factorize(cells.mask(cells.isin([-1, ""])))[0]


def _room(members: np.ndarray, taken: np.ndarray, free: np.ndarray, count: int) -> np.ndarray:
    """How many rows each group may give, so that the most that any group has in the end is least."""
    had, left = (np.bincount(members[mask], minlength=members.max() + 1) for mask in (taken, free))
    level = bisect_left(range(len(members) + 1), count, key=lambda most: np.clip(most - had, 0, left).sum())
    return np.clip(level - had, 0, left)
