"""Dividing labelled images so that each class is on both sides, and no group is."""

import hashlib
import warnings
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ltssl.data.image_set import Integers
from ltssl.data.longtail import draw
from ltssl.errors import UserError

Mask = NDArray[np.bool_]
_FEW_GROUPS = 20


def numbered(cells: pd.Series, key: Callable[[str], str] | None = None) -> Integers:
    """Number the distinct `cells`, or their distinct keys. An empty one gets -1."""
    numbers, values = pd.factorize(cells.mask(cells == ""))
    if key is not None:
        numbers = np.append(pd.factorize(np.array(list(map(key, values)), object))[0], -1)[numbers]
    return numbers.astype(np.int64)


def ranks_by_hash(keys: pd.Series, groups: Integers, seed: int) -> Integers:
    """Give each image its group's place in a draw. That depends on the group's `keys` alone, so new images
    do not reorder the old ones.
    """
    hashes = b"".join(hashlib.sha256(f"{seed} {key}".encode()).digest()[:8] for key in keys.tolist())
    return pd.Series(np.frombuffer(hashes, "<i8")).groupby(groups).transform("min").to_numpy()


def joined_groups(*keys: Integers) -> Integers:
    """Put the images that agree in any of the `keys` in one group. A key of -1 agrees with none."""
    from scipy.sparse import coo_array, csgraph

    count, images, hubs = len(keys[0]), [], []
    for place, key in enumerate(keys, 1):
        images.append(np.flatnonzero(key >= 0))
        hubs.append(np.unique(key[key >= 0], return_inverse=True)[1] + place * count)
    edges, size = (np.concatenate(images), np.concatenate(hubs)), (len(keys) + 1) * count
    graph = coo_array((np.ones(len(edges[0]), bool), edges), shape=(size, size))
    return csgraph.connected_components(graph, directed=False)[1][:count].astype(np.int64)


def hold_out(
    labels: Integers,
    groups: Integers | None,
    share: float,
    seed: int | Sequence[int],
    ranks: Integers | None = None,
    begun: Mask | None = None,
    barred: Mask | None = None,
) -> Mask:
    """Choose the images to hold out: about `share` of each class, some if its groups allow, and never all.

    scikit-learn's splitters promise neither of the last two, on which a rare class depends. Groups are
    offered in the order of their `ranks`, or else as `seed` shuffles them. Those with a `begun` image are
    held out in any case, and those with a `barred` one are not offered.
    """
    groups = np.arange(len(labels)) if groups is None else groups
    sizes = np.bincount(labels)
    wanted = np.minimum(np.maximum(1, np.round(sizes * share)), np.maximum(sizes - 1, 0)).tolist()
    _, firsts, counts = np.unique(groups * len(sizes) + labels, return_index=True, return_counts=True)
    members: dict[int, list[tuple[int, int]]] = {}
    for group, label, count in zip(
        *(x.tolist() for x in (groups[firsts], labels[firsts], counts)), strict=True
    ):
        members.setdefault(group, []).append((label, count))
    firsts.sort()
    options = np.bincount(labels[firsts])
    if ranks is None:
        shuffled = groups[firsts][draw(labels[firsts], options, np.ravel(seed).tolist())]
    else:
        shuffled = groups[firsts][np.lexsort([ranks[firsts], labels[firsts]])]
    given, closed = ({*groups[mask].tolist()} if mask is not None else set() for mask in (begun, barred))
    queues = [
        [group for group in queue.tolist() if group not in closed and group not in given]
        for queue in np.split(shuffled, np.cumsum(options)[:-1])
    ]
    size, held, taken = sizes.tolist(), [0] * len(sizes), set[int]()

    def cost(group: int) -> float:
        """Return how much further the classes would be from their shares."""
        if group in taken or any(held[c] + n == size[c] for c, n in members[group]):
            return np.inf
        return sum(n * (n + 2 * (held[c] - wanted[c])) / size[c] ** 2 for c, n in members[group])

    def take(group: int) -> None:
        taken.add(group)
        for c, n in members[group]:
            held[c] += n

    for group in given:
        take(group)
    # The classes with the fewest groups have the least choice, so they go first.
    order = np.argsort(options, kind="stable").tolist()
    for c in order:
        if queues[c] and not held[c]:
            fitting = next((group for group in queues[c] if cost(group) < 0), None)
            if cost(best := min(queues[c], key=cost) if fitting is None else fitting) < np.inf:
                take(best)
    if any(len(queue) > 1 and not held[c] for c, queue in enumerate(queues)):
        free = sorted({group for queue in queues if len(queue) <= _FEW_GROUPS for group in queue})
        chosen = _most_classes(labels[firsts], groups[firsts], taken, free)
        held, taken = [0] * len(sizes), set()
        for group in chosen:
            take(group)
    for c in order:
        for group in queues[c]:
            if held[c] >= wanted[c]:
                break
            if cost(group) < 0:
                take(group)
    return np.isin(groups, list(taken))


def _most_classes(labels: Integers, groups: Integers, taken: set[int], free: list[int]) -> list[int]:
    """Choose groups to hold out so that the most classes are on both sides, changing few `free` ones.

    Groups with several classes can mislead a choice that goes class by class. Each pair of a label and a
    group comes once.
    """
    from scipy.optimize import Bounds, LinearConstraint, milp
    from scipy.sparse import coo_array, eye_array, hstack

    names, groups = np.unique(groups, return_inverse=True)
    member, classes = coo_array((np.ones(len(labels)), (labels, groups))), int(labels.max()) + 1
    was, fixed = np.isin(names, list(taken)), ~np.isin(names, free)
    # One variable for each group says that it is held out, and one for each class that it is tested.
    costs = np.append(np.where(was, -1, 1), np.full(classes, -len(free) - 1))
    bounds = Bounds(np.append(was & fixed, np.zeros(classes)), np.append(was | ~fixed, np.ones(classes)))
    tested = LinearConstraint(hstack([member, -eye_array(classes)]), lb=0)
    trained = LinearConstraint(
        hstack([member, 0 * eye_array(classes)]), ub=np.maximum(np.bincount(labels) - 1, 0)
    )
    found = milp(
        costs, integrality=1, bounds=bounds, constraints=[tested, trained], options={"node_limit": 200}
    )
    return sorted(taken) if found.x is None else names[found.x[: len(names)] > 0.5].tolist()


def folds(labels: Integers, groups: Integers | None, count: int, seed: int) -> Integers:
    """Give each image a fold, from 0. Each class is spread over the folds as evenly as its groups allow."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    distinct = len(labels) if groups is None else len(np.unique(groups))
    if (most := min(distinct, np.bincount(labels).max())) < count:
        raise UserError(f"These images have enough groups and labels for {most} folds, not for {count}.")
    kind = StratifiedKFold if distinct == len(labels) else StratifiedGroupKFold
    found = np.empty(len(labels), np.int64)
    with warnings.catch_warnings(action="ignore"):  # that a rare class has fewer images than there are folds
        for fold, (_, rows) in enumerate(
            kind(count, shuffle=True, random_state=seed).split(found, labels, groups)
        ):
            found[rows] = fold
    return found
