"""Choosing images by label: long-tailed cuts, k-shot probes and class groups."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ltssl.arguments import Count
from ltssl.data.image_set import Integers
from ltssl.errors import UserError

Ratio = Annotated[float, Field(ge=1)]
Profile = Literal["exp", "step", "pareto", "balanced"]
Share = Annotated[float, Field(gt=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Shots = Count | Literal["all"]
Groups = dict[str, list[int]]

GROUPS = ("many", "medium", "few")
_PARETO_POWER = 6


def groups_by_rank(counts: Integers) -> Groups:
    """Return thirds of the classes that have images, from the most frequent; ties go by class number."""
    thirds = np.array_split(_ranked(counts), 3)
    return {name: sorted(third.tolist()) for name, third in zip(GROUPS, thirds, strict=True)}


def groups_by_count(counts: Integers) -> Groups:
    """Return classes with over 100 images, with 20 to 100, and with 1 to 19."""
    masks = counts > 100, (counts >= 20) & (counts <= 100), (counts > 0) & (counts < 20)
    return {name: np.flatnonzero(mask).tolist() for name, mask in zip(GROUPS, masks, strict=True)}


def _ranked(counts: Integers) -> Integers:
    return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]


def draw(labels: Integers, counts: Integers, seed: int | list[int]) -> Integers:
    """Draw up to `counts[c]` images of each class c, as the long-tail literature does."""
    rng = np.random.RandomState(seed)
    ends = np.cumsum(np.bincount(labels, minlength=len(counts)))
    members = np.split(np.argsort(labels, kind="stable"), ends[:-1])
    return np.concatenate([rng.permutation(rows)[:n] for rows, n in zip(members, counts, strict=True)])


def require_balanced(counts: Integers, origin: object) -> None:
    if counts.max() > counts.min() + 1:
        raise UserError(
            f"`data.profile` is balanced, and {origin} has {counts.max():,} down to {counts.min():,} images "
            "a class. Give the balanced control's list, or leave the profile out."
        )


def few_shot(labels: Integers, shots: int | str, seed: int) -> Integers:
    """Draw `shots` images a class (all of a smaller class), independently of the long-tailed cut."""
    if shots == "all":
        return np.arange(len(labels))
    return draw(labels, np.full(labels.max() + 1, shots), [seed, 1])


@dataclass(frozen=True)
class Cut:
    """How to cut a training set. With no `ratio` the classes keep their natural proportions."""

    ratio: float | None
    profile: str = "exp"
    subsample: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.ratio is not None and not self.ratio >= 1:
            raise UserError(
                f"`data.imbalance_ratio` cannot be {self.ratio:g}. It is the largest class's size over "
                "the smallest's: use 1 or more."
            )
        if self.ratio is None and self.profile != "exp":
            raise UserError(f"`data.profile={self.profile}` needs a ratio. Set `data.imbalance_ratio` too.")

    def check(self, head: float) -> None:
        """Refuse a ratio that leaves the smallest class empty when the largest has `head` images."""
        if self.ratio is not None and self.ratio > head + 1e-9:
            raise UserError(
                f"`data.imbalance_ratio={self.ratio:g}` would leave the smallest class empty, since the "
                f"largest has {int(head):,} images. Use {int(head)} or less."
            )

    def apply(
        self, labels: Integers, classes: int, grouping: Callable[[Integers], Groups] = groups_by_rank
    ) -> tuple[Integers, Groups]:
        """Return the indices to train on, and the class groups."""
        available = np.bincount(labels, minlength=classes)
        tail = self.long_tail(labels, classes)
        counts = _level(int(tail.sum()), available) if self.profile == "balanced" else tail
        rows = np.arange(len(labels)) if (counts == available).all() else draw(labels, counts, self.seed)
        return rows, grouping(tail)

    def long_tail(self, labels: Integers, classes: int) -> Integers:
        """Return each class's size in the cut. For a balanced control, in the cut that it controls for."""
        counts = np.bincount(labels, minlength=classes)
        if self.ratio is not None:
            ranked = _ranked(counts)
            sizes = _sizes(self.profile, self.ratio, counts[ranked])
            if sizes is None:
                raise self._impossible(self.ratio, counts[ranked])
            counts[ranked] = sizes
        return np.minimum(counts, np.maximum(1, _floor(counts * self.subsample)))

    def _impossible(self, ratio: float, available: Integers) -> UserError:
        lower = range(min(int(ratio), available[0]), 0, -1)
        best = next(r for r in lower if _sizes(self.profile, r, available) is not None)
        return UserError(
            f"`data.imbalance_ratio={ratio:g}` would leave the smallest class empty, or need more images "
            f"than a class has. These classes have {available[0]:,} down to {available[-1]:,} images. Use "
            f"{best}, or leave the ratio out to keep their own proportions."
        )


def _sizes(profile: str, ratio: float, available: Integers) -> Integers | None:
    """Size classes of `available` images, the largest first. None if no cut keeps an image of each."""
    shares = _shares(profile, ratio, len(available))
    # The largest head with which every class can fill its share, though at least one image for the last.
    head = float((available / shares).min())
    sizes = _floor((head if ratio <= head + 1e-9 else ratio) * shares)
    return sizes if (sizes <= available).all() else None


def _floor(values: NDArray[np.floating]) -> Integers:
    """Round down, though not 4.999999999999999 to 4."""
    return np.floor(values + 1e-9).astype(np.int64)


def _shares(profile: str, ratio: float, classes: int) -> NDArray[np.floating]:
    """Return each class's size over the largest's, falling from 1 to 1 / ratio."""
    position = np.linspace(0, 1, classes)
    if profile == "step":
        return np.where(position <= 0.5, 1, 1 / ratio)
    if profile == "pareto":
        exponent = _PARETO_POWER + 1
        return (1 + position * (ratio ** (1 / exponent) - 1)) ** -exponent
    return ratio**-position


def _level(total: int, available: Integers) -> Integers:
    """Spread `total` images evenly over the classes that have any."""
    ranked, counts = _ranked(available), np.zeros_like(available)
    counts[ranked] = total // len(ranked) + (np.arange(len(ranked)) < total % len(ranked))
    if (counts > available).any():
        raise UserError(
            f"A balanced set of {total:,} images needs {counts.max():,} a class, and the smallest class "
            f"has {available[ranked[-1]]:,}. Lower `data.subsample`."
        )
    return counts
