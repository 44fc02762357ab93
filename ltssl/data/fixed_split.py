"""One split of a naturally long-tailed data set. It follows from the images' names, with no random generator.

Shared records depend on every rule in this file.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from ltssl.data.image_set import Integers
from ltssl.data.longtail import groups_by_rank
from ltssl.data.splits import Splits
from ltssl.data.streaming.streamed_set import Store, StreamedSet

_TRAIN, _TEST, _VALIDATION = range(3)
_PROPORTIONS = np.array([4, 2, 1])
_TRAINING_IMAGES = 10_000
_FEWEST = 5  # training images of a class, so that each can be probed with five labels


def fixed_splits(
    name: str,
    store: Store,
    rows: Integers,
    labels: Sequence[int] | Integers,
    groups: Sequence[str],
    class_names: list[str],
    tested: int,
    probe_shots: int | str,
) -> Splits:
    """Split the `rows` of a store, keeping the images of one name in `groups` together.

    Each class has its share of about 10,000 training images, up to `tested` test images, and up to half as
    many validation images. The probe takes the first training images of each class.
    """
    order = np.argsort(_scrambled([store.name(row) for row in rows.tolist()]), kind="stable")
    labels = np.asarray(labels, np.int64)[order]
    numbers = np.unique(_scrambled(groups), return_inverse=True)[1][order]
    images = StreamedSet(store, labels, rows[order], groups=numbers)
    counts = np.bincount(labels, minlength=len(class_names))
    parts = _deal(labels, numbers, counts)[numbers]

    def first(part: int, most: Integers | int) -> StreamedSet:
        limits = enumerate(np.broadcast_to(most, counts.shape))
        chosen = [np.flatnonzero((parts == part) & (labels == label))[:limit] for label, limit in limits]
        return images.subset(np.concatenate(chosen))

    shares = np.maximum(counts * _TRAINING_IMAGES // len(labels), _FEWEST)
    train = first(_TRAIN, shares)
    probe = train if isinstance(probe_shots, str) else first(_TRAIN, np.minimum(shares, probe_shots))
    thirds = groups_by_rank(np.bincount(np.asarray(train.labels), minlength=len(counts)))
    test, validation = first(_TEST, tested), first(_VALIDATION, tested // 2)
    return Splits(name, train, probe, test, class_names, thirds, listed_validation=lambda: validation)


def _scrambled(names: Sequence[str]) -> np.ndarray:
    return np.array([hashlib.sha256(name.encode()).hexdigest() for name in names])


def _deal(labels: Integers, groups: Integers, counts: Integers) -> Integers:
    """Give each group a part. Rare classes go first, each to the part that has the least of its due."""
    held = np.zeros((groups.max() + 1, len(counts)), np.int64)
    np.add.at(held, (groups, labels), 1)
    rarest = np.where(held > 0, counts, len(labels) + 1).argmin(1)
    dealt, parts = np.zeros((len(_PROPORTIONS), len(counts)), np.int64), np.empty(len(held), np.int64)
    for group in np.argsort(counts[rarest], kind="stable"):
        parts[group] = (dealt[:, rarest[group]] / _PROPORTIONS).argmin()
        dealt[parts[group]] += held[group]
    return parts
