"""Which images belong together: those of one patient, lesion, burst or site."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from ltssl.data.image_set import Integers
from ltssl.data.readers.folders import BY_FOLDER, MAYBE_FOLDER
from ltssl.data.readers.group_columns import is_plain_group
from ltssl.data.readers.table import GROUP, Choice
from ltssl.data.readers.words import alike, meaning
from ltssl.data.splits import Findings
from ltssl.errors import UserError

_WORDS = 6  # of a path that may name its group


def groups_of(
    rows: pd.DataFrame, labels: Integers, name: Callable[[int], str], given: Choice, findings: Findings
) -> Integers:
    """The group of each of the `rows`, or -1. `name` gives an image's path."""
    columns = {it: _numbered(cells) for it, cells in _columns(rows).items()}
    if given and not any((groups >= 0).any() for groups in columns.values()):
        raise UserError(
            f"`data.group_column` is {given}, and no table of these images fills such a column. Name one "
            f"that it has, or `{BY_FOLDER}` if each group has a folder."
        )
    images = rows["image"].to_numpy()
    if not given:
        columns = {it: groups for it, groups in columns.items() if _could_group(it, groups, images, labels)}
    if len(columns) > 1:
        columns.pop(MAYBE_FOLDER, None)
    if not columns or given is False:
        return np.full(len(rows), -1)
    groups = next(iter(columns.values()))
    plain = [it for it in columns if is_plain_group(it) or it == BY_FOLDER]
    if not given and not (plain and all(_agree(groups, other) for other in columns.values())):
        columns = {BY_FOLDER if it == MAYBE_FOLDER else it: own for it, own in columns.items()}
        raise UserError(
            f"It is not clear whether {' or '.join(list(columns)[:12])} names the patients, sites or other "
            "groups that must stay on one side of the split. Name the widest such column, as in "
            f"`data.group_column={min(plain or columns, key=lambda it: columns[it].max())}`. If there is "
            "none, set `data.group_column=False`."
        )
    column = min(plain or columns, key=lambda it: (np.count_nonzero(columns[it] < 0), it == BY_FOLDER))
    groups = columns[column]
    if (groups < 0).any():
        groups = _by_path(groups, list(map(name, images.tolist())))
        _check_filled(column, groups[labels >= 0])
    alone = f", and {count:,} images with none" if (count := np.count_nonzero(groups < 0)) else ""
    findings.counts["group_column"] = column
    findings.notes.append(f"Groups, each kept on one side: {groups.max() + 1:,} by {column}{alone}")
    return groups


def _columns(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """Two files about different images may head the same groups differently, as patient and subject_id."""
    columns: dict[str, pd.Series] = {}
    for name in (it.removeprefix(GROUP) for it in rows.columns if it.startswith(GROUP)):
        cells = rows[GROUP + name]
        apart = (it for it, own in columns.items() if not ((own != "") & (cells != "")).any())
        if is_plain_group(name) and (other := next(filter(is_plain_group, apart), None)):
            name, cells = other, columns[other] + cells
        columns[name] = cells
    return columns


def _check_filled(column: str, groups: Integers) -> None:
    """A spreadsheet saves merged cells so that only the first row of each group has its name."""
    known = groups[groups >= 0]
    if 1 < len(known) == len(np.unique(known)) <= len(groups) / 2:
        raise UserError(
            f"The column {column} names each group once, and is empty for {len(groups) - len(known):,} "
            "labelled images. If its cells were merged, repeat the name in every row. If those images "
            "belong to no group, set `data.group_column=False`."
        )


def _numbered(cells: pd.Series) -> Integers:
    """P-007 and p7 are one patient."""
    parts = re.compile(r"[^\W\d]+|0*(?=[0-9])([0-9]+)|\d+").finditer
    spelt = {value: " ".join(it[1] or it[0] for it in parts(meaning(value))) for value in cells.unique()}
    keys = cells.map({value: key or None for value, key in spelt.items()})
    return pd.factorize(keys)[0].astype(np.int64)


def _could_group(column: str, groups: Integers, images: Integers, labels: Integers) -> bool:
    known = groups >= 0
    count = len(np.unique(groups[known]))
    plain = is_plain_group(column) or column == BY_FOLDER
    # With a row for only some images, each may be the only one listed of its patient.
    if count < 2 or (count == len(np.unique(images[known])) and (known.all() or not plain)):
        return False
    both = known & (labels >= 0)
    of_class = both.any() and len(set(zip(labels[both], groups[both], strict=True))) == len(set(labels[both]))
    return not of_class or (plain and column.casefold() != "group")  # such as the number of a class's family


def _agree(first: Integers, second: Integers) -> bool:
    both = (first >= 0) & (second >= 0)
    return alike(first[both].tolist(), second[both].tolist())


def _by_path(groups: Integers, paths: list[str]) -> Integers:
    """An image with no row takes its group from its path, if the paths of all others show theirs."""
    known, best = np.flatnonzero(groups >= 0), groups
    sample = known[:: len(known) // 1000 + 1].tolist()
    for piece in _pieces():
        if alike((piece(paths[row]) for row in sample), groups[sample].tolist()):
            keys = np.unique([piece(path) for path in paths], return_inverse=True)[1]
            if _agree(groups, keys) and keys.max() + 1 < np.count_nonzero(best < 0) + best.max() + 1:
                best = keys
    return best


def _pieces() -> Iterator[Callable[[str], str]]:
    """A folder, a word, or the first words of the file's name."""

    def part(marks: str, start: int, stop: int | None, name: bool = False) -> Callable[[str], str]:
        split = re.compile(marks).split
        return lambda path: "/".join(split(path.rpartition("/")[2] if name else path)[start:stop])

    for at in range(_WORDS):
        yield from (part("/", at, at + 1), part("/", -at - 2, -at - 1), part("/", 0, at + 1))
        yield from (part(r"[\W_]+", at, at + 1, name=True), part(r"[\W_]+", 0, at + 1, name=True))
