"""Which columns of a table name the images, their labels and their splits."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ltssl.data.layout import Layout
from ltssl.data.layout.groups import group_columns
from ltssl.data.layout.words import (
    GROUP_HEADING,
    HELD_OUT,
    LABEL_HEADINGS,
    MIXED,
    NAMED,
    NO_LABEL,
    PATH_HEADING,
    SPLIT_HEADING,
    UNLABELLED,
    folded,
    heading,
    is_plain,
    split_of,
    words,
)
from ltssl.data.readers.image_files import has_image_extension
from ltssl.errors import UserError, some, unknown

ROUND = ["path", "label", "split"]
_YES = ("1", "1.0", "true", "yes", "y", "t", "x")
_NO = ("0", "0.0", "false", "no", "n", "f", "")
_MEASURES = {"width", "height", "size", "bytes", "date", "time", "datetime", "timestamp", "license", "url"}
_REDRAW = "To have ltssl draw the test images, set `data.split_column=False`."


@dataclass(frozen=True)
class Columns:
    """What a table says of each row. `labels` and `splits` are None where it has no such column.

    `question` asks for the column of labels, if none is known and some could be it.
    """

    labels: pd.Series | None
    label_column: str
    splits: pd.Series | None
    groups: dict[str, pd.Series]
    question: str


def is_round(cells: pd.DataFrame) -> bool:
    """Say whether a table is a sheet of `ltssl select`, to which the user may have added columns."""
    splits = set(map(folded, cells["split"].unique())) if set(ROUND) <= set(cells) else {"train"}
    return splits <= {"", "test"} and ("" in splits or list(cells) == ROUND)


def holds_guesses(cells: pd.DataFrame) -> bool:
    """Say whether a table has a model's confidences. A person gives theirs in words or round numbers."""
    name = column(cells, "confidence")
    return name is not None and bool(cells[name].str.fullmatch(r"[01][.,][0-9]{3,}").any())


def by_folders(cells: pd.DataFrame, images: list[str]) -> pd.DataFrame | None:
    """Turn a table with a row for each patient's folder into one with a row for each image in those."""
    for name in cells:
        if GROUP_HEADING.fullmatch(heading(name)) and cells[name].is_unique:
            members = [(folder, path) for path in images for folder in set(path.split("/")[:-1])]
            rows = cells.drop(columns="path", errors="ignore").merge(
                pd.DataFrame(members, columns=[name, "path"])
            )
            if 2 * rows[name].nunique() > len(cells):
                return rows
    return None


def column(cells: pd.DataFrame, given: object) -> str | None:
    """Return the column that a key names, however its heading is spelt."""
    if not isinstance(given, str):
        return None
    return given if given in cells else next((it for it in cells if heading(it) == heading(given)), None)


def require_columns(headings: list[str], layout: Layout) -> None:
    """Refuse a key that names none of the `headings` of all the tables."""
    for key in ("label_column", "split_column"):
        given = getattr(layout, key)
        for name in [given] if isinstance(given, str) else given or []:
            if not headings:
                raise UserError(f"`data.{key}` is {name}, and no table was found. Set `data.train_list`.")
            if heading(name) not in map(heading, headings):
                raise unknown(f"column for `data.{key}`", name, filter(heading, set(headings)))


def path_column(
    cells: pd.DataFrame, file: Path, given: str | None, knows: Callable[[str], bool]
) -> str | None:
    """Return the column that names the images, if any does. `knows` says whether a cell names one."""
    if name := column(cells, given):
        return name
    sample, hits = cells[:: len(cells) // 1000 + 1], {}
    for name in filter(heading, cells):
        known = set(filter(knows, sample[name].unique()))
        # A column of numbers may happen to name 0.jpg and 1.jpg.
        usual = PATH_HEADING.fullmatch(heading(name)) or "id" in words(name)
        if known and (usual or not all(map(str.isdecimal, known))):
            hits[name] = len(known)
    found = [name for name in hits if 2 * hits[name] >= max(hits.values())]
    found = [name for name in found if sample[name].map(has_image_extension).any()] or found
    found = [name for name in found if PATH_HEADING.fullmatch(heading(name))] or found
    if not found:
        return None
    longest = max(found, key=lambda name: sample[name].str.len().sum())
    if all(all(map(str.__contains__, sample[longest], sample[name])) for name in found):
        return longest  # a path beside its own file name is no choice
    raise UserError(
        f"It is not clear which column of {file} names the images: {some(found, 12)}. Choose with "
        "`data.path_column`."
    )


def read_columns(cells: pd.DataFrame, file: Path, layout: Layout) -> Columns:
    """Interpret the `cells` of `file`, which come without the column that names the images."""
    cells = cells[list(filter(heading, cells))]
    for name in cells:
        if heading(name).endswith("status") and "predicted" in map(folded, cells[name].unique()):
            raise UserError(
                f"The column {name} of {file} marks rows as predicted, and a model's guesses are no labels. "
                "Empty the labels of those rows, and delete that column."
            )
    flags = {name: marks for name in cells if (marks := _flags(cells[name])) is not None}
    if names := _one_hot_columns(cells, flags, file, layout):
        marks = pd.DataFrame({name: flags[name] for name in names})
        labels, label_column = marks.dot(marks.columns + "|").str[:-1].astype(str), "one-hot"
    elif label_column := _label_column(cells, file, layout):
        labels, names = cells[label_column], [label_column]
        if labels.str.fullmatch(r"(?:-?[0-9]+\.0)?").all():  # as pandas saves whole numbers among gaps
            labels = labels.str.removesuffix(".0")
    else:
        labels = None
    cells = cells.drop(columns=names)
    splits = None
    if stating := _split_column(cells, flags, file, layout):
        splits = _splits(cells.pop(stating), flags.get(stating), f"The column {stating} of {file}", layout)
    groups = group_columns(cells, column(cells, layout.group_column), layout.group_column)
    question = _question(cells.drop(columns=list(groups)), flags, file) if labels is None else ""
    return Columns(labels, label_column, splits, groups, question)


def _flags(cells: pd.Series) -> pd.Series | None:
    """Return None unless every cell says yes or no."""
    if len(values := cells.unique()) > 10 or any(folded(it) not in _YES + _NO for it in values):
        return None
    return cells.isin([it for it in values if folded(it) in _YES])


def _one_hot_columns(
    cells: pd.DataFrame, flags: dict[str, pd.Series], file: Path, layout: Layout
) -> list[str]:
    """Return the columns that a key lists, or all those of 0 and 1 if each row has a single 1."""
    if isinstance(layout.label_column, list):
        names = [name for given in layout.label_column if (name := column(cells, given))]
        if wrong := [name for name in names if name not in flags]:
            raise UserError(f"The column {wrong[0]} of {file} must hold only 0 and 1.")
        return names
    rivals = [it for it in cells if it not in flags and any(k.fullmatch(heading(it)) for k in LABEL_HEADINGS)]
    names = [name for name in flags if flags[name].any()]
    if layout.label_column or rivals or len(names) < 2 or all(map(is_plain, names)):
        return []
    return names if (pd.DataFrame(flags).sum(axis=1) == 1).all() else []


def _label_column(cells: pd.DataFrame, file: Path, layout: Layout) -> str:
    if layout.label_column:
        return column(cells, layout.label_column) or ""
    kinds = ([name for name in cells if kind.fullmatch(heading(name))] for kind in LABEL_HEADINGS)
    found = next(filter(None, kinds), [])
    found = [name for name in found if (cells[name] != "").any()] or found
    if len(found) > 1 and layout.label_column is None:
        distinct = cells[found].drop_duplicates()
        if (distinct.nunique() < len(distinct)).any():
            raise UserError(f"{file} has different labels in {some(found)}. Choose with `data.label_column`.")
    # Of the names and the numbers of the same classes, take the names.
    return min(found, key=lambda name: cells[name].str.fullmatch(r"[-0-9.]*").all(), default="")


def _question(cells: pd.DataFrame, flags: dict[str, pd.Series], file: Path) -> str:
    """Ask about the columns whose values repeat as labels do."""
    filled = {name: cells[name][cells[name] != ""] for name in cells if not _MEASURES & set(words(name))}
    names = [name for name, values in filled.items() if 1 < values.nunique() <= 0.75 * len(values)]
    marks, others = [it for it in names if it in flags], [it for it in names if it not in flags]
    if len(marks) > 1:
        return (
            f"{file} may have a column for each class ({some(marks, 12)}), but some rows have no mark or "
            "several labels, and ltssl is single-label. List the columns that are classes, as in "
            "data.label_column=[a,b,c]"
            + (f", or set that key to the one that holds the labels: {some(others, 12)}." if others else ".")
        )
    if names:
        known = f"{file} has no column that is known to hold labels."
        return f"{known} Set `data.label_column` to one of: {some(names, 12)}."
    return ""


def _split_column(cells: pd.DataFrame, flags: dict[str, pd.Series], file: Path, layout: Layout) -> str | None:
    """Return the column that states the splits, in words or as a flag such as is_valid."""
    if layout.split_column is not None:
        return column(cells, layout.split_column)
    names = [name for name in cells if SPLIT_HEADING.fullmatch(heading(name)) and cells[name].nunique() > 1]
    names = names or [name for name in cells if _is_split_column(name, cells[name], flags)]
    for name in names:
        is_flag = name in flags and split_of(name)
        # A flag that most images have, such as is_valid, may be a check of their quality.
        mostly = is_flag and split_of(name) != "train" and flags[name].mean() > 0.5
        if len(names) > 1 or mostly or (is_flag and words(name)[0] != "is"):
            raise UserError(
                f"It is not clear whether {' or '.join(names)} states the split in {file}. Name the column "
                f"that does, as in `data.split_column={name}`. {_REDRAW}"
            )
    return names[0] if names else None


def _is_split_column(name: str, cells: pd.Series, flags: dict[str, pd.Series]) -> bool:
    values = [value for value in cells.unique()[:10] if value]
    if is_plain(name):
        return name in flags or len(values) == 2
    splits = {split_of(value) for value in values if is_plain(value)}
    return bool(splits) and len(values) < 6 and (len(splits) > 1 or all(map(is_plain, values)))


def _splits(cells: pd.Series, flag: pd.Series | None, where: str, layout: Layout) -> pd.Series:
    if flag is not None and (marked := split_of(str(cells.name))):
        return flag.map({True: marked, False: "test" if marked == "train" else ""})
    splits: dict[str, str | None] = {}
    for value in cells.unique():
        if value in NO_LABEL or UNLABELLED.fullmatch(value):
            splits[value] = ""
        else:
            splits[value] = "unused" if folded(value) == "unused" else split_of(value) or None
    for split, given in (("train", layout.train_part), (NAMED, layout.test_part)):
        if named := [it for it in splits if given and folded(re.sub(r"\.0$", "", it)) == folded(given)]:
            rest = "unused" if layout.train_part or "train" in splits.values() else "train"
            for value, was in splits.items():
                splits[value] = split if value in named else rest if was in (None, MIXED, split) else was
    if strange := sorted(value for value, split in splits.items() if split in (None, MIXED)):
        example = next((value for value, split in splits.items() if split in HELD_OUT), strange[-1])
        raise UserError(
            f"{where} holds {some(strange)}, and it is not clear which rows are for testing. Name their "
            f"value, as in `data.test_part={example}`. {_REDRAW}"
        )
    return cells.map(splits)
