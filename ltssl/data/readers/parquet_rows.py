"""Reading a folder of parquet files that hold images, into a row an image."""

import posixpath
from dataclasses import replace
from fnmatch import filter as matching
from pathlib import Path

import pandas as pd

from ltssl.data.classes import classes_of, in_order
from ltssl.data.layout import Layout
from ltssl.data.layout.columns import read_columns, require_columns
from ltssl.data.layout.groups import find_groups
from ltssl.data.layout.words import HELD_OUT, MIXED, NAMED, split_of
from ltssl.data.readers.parquet import declared_classes, read_values
from ltssl.data.readers.tables import as_text
from ltssl.data.splits import Findings
from ltssl.errors import UserError, unknown


def split_of_shards(root: Path, names: list[str], layout: Layout) -> dict[str, str]:
    """Return the split of each file to read, the training ones first. A path's innermost word decides."""
    if layout.lists or layout.class_level:
        key = f"{next(iter(layout.lists))}_list" if layout.lists else "class_level"
        raise UserError(f"`data.{key}` is for image files, and {root} holds parquet files. Leave it out.")
    splits = {name: next(filter(None, map(split_of, reversed(name.split("/")))), "") for name in names}
    splits |= dict.fromkeys(_matching(names, layout.test_part), NAMED)
    named = {split: [name for name in names if splits[name] == split] for split in ("train", "", MIXED)}
    if layout.train_part and not _matching(names, layout.train_part):
        raise unknown("parquet file or folder for `data.train_part`", layout.train_part, names)
    train = _matching(names, layout.train_part) or named["train"] or ([] if named[MIXED] else named[""])
    if not train or not (layout.train_part or len(set(map(posixpath.dirname, train))) == 1):
        raise UserError(
            f"It is not clear which parquet files in {root} are for training. Pass one folder as "
            "--data-root, or choose with `data.train_part` and `data.test_part`, which take patterns."
        )
    held = {name: split for split in (NAMED, *HELD_OUT) for name in names if splits[name] == split}
    return dict.fromkeys(train, "") | {name: split for name, split in held.items() if name not in train}


def _matching(names: list[str], given: str | bool | None) -> list[str]:
    if not isinstance(given, str):
        return []
    pattern = posixpath.normpath(given)
    forms = pattern, f"{pattern}/*".removeprefix("./"), f"*/{pattern}"
    return next(filter(None, (matching(names, form) for form in forms)), [])


def rows_of(
    root: Path, shards: dict[str, str], paths: list[str], layout: Layout, findings: Findings
) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each image, as `Manifest` describes them, and the classes in their order."""
    first = root / next(iter(shards))
    declared = declared_classes(first)
    cells = pd.concat({name: _cells(root / name, declared) for name in shards}).fillna("")
    origins, cells = pd.Series(cells.index.get_level_values(0)), cells.reset_index(drop=True)
    require_columns(list(cells), layout)
    columns = read_columns(cells, first, layout)
    if columns.labels is None and len(declared) == 1 and layout.label_column is None:
        columns = read_columns(cells, first, replace(layout, label_column=next(iter(declared))))
    if columns.question and layout.label_column is None:
        findings.questions.append(
            f"{columns.question} To train without labels, set `data.label_column=False`."
        )
    rows = pd.DataFrame({"path": paths, "written": "", "split": origins.map(shards), "origin": origins})
    classes = []
    if columns.labels is not None and layout.label_column is not False:
        rows["written"], classes = columns.labels, declared.get(columns.label_column, [])
    rows["by_table"] = rows["split"] == ""
    if columns.splits is not None:
        rows["split"] = rows["split"].where(rows["split"] != "", columns.splits)
    rows["label"] = classes_of(rows["written"], classes, layout.keep_labels, findings)
    rows["group"] = find_groups(rows.assign(folder=""), columns.groups, layout.group_column, findings)
    rows = rows.assign(source="parquet", probe=False, in_round=False, chosen=False)
    return rows, classes or in_order(rows["label"].unique())


def _cells(file: Path, declared: dict[str, list[str]]) -> pd.DataFrame:
    """Read the columns, with the names of the `declared` classes for their numbers. -1 withholds a label."""
    values, count = read_values(file)
    cells = {name: list(map(as_text, column)) for name, column in values.items()}
    for name in declared.keys() & cells.keys():
        names = {str(number): label for number, label in enumerate(declared[name])} | {"-1": "", "": ""}
        for row, cell in enumerate(cells[name]):
            if not names.keys() >= set(numbers := cell.split("|")):
                raise UserError(f"The label in row {row} of {file} is {cell}, which is none of its classes.")
            cells[name][row] = "|".join(names[number] for number in numbers)
    return pd.DataFrame(cells, range(count), dtype=str)
