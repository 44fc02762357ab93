"""The table of a folder of parquet files that hold images."""

import posixpath
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import pandas as pd

from ltssl.data.readers.columns import Columns
from ltssl.data.readers.label_files import require_columns
from ltssl.data.readers.parquet import LoadedShards, Shards, declared_classes, read_columns
from ltssl.data.readers.sheets import Sheet, cell
from ltssl.data.readers.table import Reading, Table, in_order
from ltssl.data.readers.words import HELD_OUT, MIXED, meaning, readable, split_of_path
from ltssl.data.splits import Findings
from ltssl.errors import UserError, some, unknown


def read_parquet_folder(
    root: Path, names: list[str], reading: Reading, findings: Findings, store_kind: type[LoadedShards]
) -> tuple[Table, list[str]]:
    """The table, and those of the files `names` that it does not use."""
    if reading.lists or reading.class_level:
        key = f"{next(iter(reading.lists))}_list" if reading.lists else "class_level"
        raise UserError(f"`data.{key}` is for image files, and {root} holds parquet files. Leave it out.")
    used, candidates = _splits(root, names, reading)
    rows, columns, declared = _rows(root, used, reading)
    require_columns([columns.sheet], reading)
    if columns.maybe_labels and reading.label_column is None and not reading.literal:
        raise UserError(f"{columns.question()} To train without labels, set `data.label_column=False`.")
    if reading.test_part and not candidates and not (rows["split"] == "test").any():
        raise unknown("parquet file, folder or split for `data.test_part`", reading.test_part, names)
    classes = declared or in_order(rows["label"])
    for files in candidates if not rows["split"].isin(HELD_OUT).any() or reading.test_part else ():
        test = _rows(root, files, replace(reading, split_column=False))[0]
        if test["label"].map(meaning).any():
            _in_one_folder(root, files, "test_part")
            rows["split"] = rows["split"].replace({"": "train"} | dict.fromkeys(HELD_OUT, "other"))
            rows, used = (
                pd.concat([rows, test.assign(split="test")], ignore_index=True).fillna(""),
                used + files,
            )
            break
    rows["image"] = rows.index
    store = store_kind(Shards([root / name for name in used]))
    return Table(store, rows, classes, bool(declared)), [name for name in names if name not in used]


def _rows(root: Path, names: list[str], reading: Reading) -> tuple[pd.DataFrame, Columns, list[str]]:
    """The rows of one split's files, their columns, and the classes that they declare."""
    cells: dict[str, list[str]] = {}
    classes, count = declared_classes(root / names[0]), 0
    for file in (root / name for name in names):
        values, rows = read_columns(file)
        if count and values.keys() != cells.keys():
            raise UserError(f"{file} has other columns than {root / names[0]}. Keep one data set a folder.")
        for name, column in values.items():
            own = _named(column, classes[name], file) if name in classes else map(cell, column)
            cells.setdefault(name, []).extend(own)
        count += rows
    sheet = Sheet(root / names[0], cells, range(count), "row")
    columns = Columns(sheet, reading)
    if columns.labels is None and len(classes) == 1 and reading.label_column is None:
        columns = Columns(sheet, replace(reading, label_column=next(iter(classes))))
    labels = columns.labels if columns.labels and reading.label_column is not False else [""] * count
    origin = readable(some(names, 2))
    rows = pd.DataFrame(
        {"label": labels, "split": columns.splits or "", "origin": origin, "source": origin} | columns.groups
    )
    declared = next((own for name, own in classes.items() if cells.get(name) is labels and any(labels)), [])
    return rows, columns, declared


def _named(values: list[object], classes: list[str], file: Path) -> list[str]:
    """-1 marks a label that is withheld."""
    names = dict(enumerate(classes)) | {-1: "", None: ""}
    for row, value in enumerate(values):
        if any(not isinstance(it, int | None) or it not in names for it in _listed(value)):
            raise UserError(f"The label in row {row} of {file} is {value!r}, which is none of its classes.")
    return ["|".join(names[it] for it in _listed(value)) for value in values]  # type: ignore[index]


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _splits(root: Path, names: list[str], reading: Reading) -> tuple[list[str], list[list[str]]]:
    """The training files, and the files of each possible test split, the best first."""
    given = {
        key: _matching(names, it) for key in ("train_part", "test_part") if (it := getattr(reading, key))
    }
    if given.get("train_part") == []:
        raise unknown("parquet file or folder for `data.train_part`", str(reading.train_part), names)
    if both := set(given.get("train_part", ())) & set(given.get("test_part", ())):
        raise UserError(f"`data.train_part` and `data.test_part` both match {min(both)}. Narrow one of them.")
    free = {name: split_of_path(name) for name in names if not any(name in it for it in given.values())}

    def named(split: str | None) -> list[str]:
        return [name for name in free if free[name] == split]

    train = given.get("train_part") or named("train") or named(None)
    if named(MIXED) and "train_part" not in given and not named("train"):
        raise UserError(
            f"The name of {root / named(MIXED)[0]} could mean the training or the test split. Choose the "
            "files with `data.train_part` and `data.test_part`, as in data.train_part='train-*'."
        )
    if not train:
        raise UserError(
            f"{root} holds {names[0]} and no train*.parquet. Add the training split, or choose its files "
            "with `data.train_part`."
        )
    if "train_part" not in given:
        _in_one_folder(root, train, "train_part")
    tests = map(named, HELD_OUT) if reading.test_part is None else [given.get("test_part", [])]
    return train, list(filter(None, tests))


def _matching(names: list[str], pattern: str) -> list[str]:
    forms = posixpath.normpath(pattern), f"{posixpath.normpath(pattern)}/*".removeprefix("./"), f"*/{pattern}"
    return next(filter(None, ([name for name in names if fnmatchcase(name, form)] for form in forms)), [])


def _in_one_folder(root: Path, files: list[str], key: str) -> None:
    if len(folders := sorted({posixpath.dirname(name) or "." for name in files})) > 1:
        raise UserError(
            f"{root} holds parquet files in {', '.join(folders)}. Pass one of them as --data-root, or choose "
            f"with `data.{key}`."
        )
