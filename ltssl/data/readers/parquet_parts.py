"""Which parquet files hold the training images, and which the test images."""

import posixpath
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path

from ltssl.data.readers.collection import Collection, Reading, renumber
from ltssl.data.readers.label_tables import is_label_heading, is_part_heading
from ltssl.data.readers.parquet import Shards
from ltssl.data.readers.part_words import HELD_OUT, MIXED, part_of_path
from ltssl.data.splits import Findings
from ltssl.data.streaming.streamed_set import Store, StreamedSet
from ltssl.errors import UserError, some, unknown


def read_parquet(
    root: Path, names: list[str], reading: Reading, findings: Findings, open_shards: Callable[[Shards], Store]
) -> tuple[Collection | None, list[str]]:
    """The images in the parquet files `names`, and the files that were used."""
    if reading.lists or reading.class_level:
        key = f"{next(iter(reading.lists))}_list" if reading.lists else "class_level"
        raise UserError(f"`data.{key}` is for image files, and {root} holds parquet files. Leave it out.")
    used, candidates = _parts(root, names, reading)
    train, test = Shards([root / name for name in used], reading.label_column), None
    if len(train) == 0:
        return None, used
    findings.origins["train"] = some(used, 2)
    if train.labels is None and (columns := train.other_columns):
        likely = [name for name in columns if is_label_heading(name)] or columns
        findings.warnings.append(
            f"No column of {used[0]} is used for labels. If one of these holds them, set "
            f"`data.label_column`: {some(likely, 12)}."
        )
    for files in candidates if train.labels is not None else ():
        shards = Shards([root / name for name in files], train.label_column, optional=True)
        if (labels := shards.labels) is not None:
            _in_one_folder(root, files, "test_part")
            if shards.class_names != train.class_names:
                labels = renumber(labels, shards.class_names, train.class_names, str(shards.files[0]))
            test, used = StreamedSet(open_shards(shards), labels), used + files
            findings.origins["test"] = some(files, 2)
            break
    if test is None and (columns := list(filter(is_part_heading, train.other_columns))):
        findings.warnings.append(
            f"The column {columns[0]} of {used[0]} is not used, so all rows are pooled. To keep its parts, "
            "save them as train.parquet and test.parquet."
        )
    return Collection(StreamedSet(open_shards(train), train.labels), test, train.class_names), used


def _parts(root: Path, names: list[str], reading: Reading) -> tuple[list[str], list[list[str]]]:
    """The training files, and the files of each possible test part, the best first."""
    given = {
        key: _matching(names, key, pattern)
        for key in ("train_part", "test_part")
        if (pattern := getattr(reading, key))
    }
    if both := set(given.get("train_part", ())) & set(given.get("test_part", ())):
        raise UserError(f"`data.train_part` and `data.test_part` both match {min(both)}. Narrow one of them.")
    free = {name: part_of_path(name) for name in names if not any(name in files for files in given.values())}

    def named(part: str | None) -> list[str]:
        return [name for name in free if free[name] == part]

    train = given.get("train_part") or named("train") or named(None)
    if named(MIXED) and "train_part" not in given and not named("train"):
        raise UserError(
            f"The name of {root / named(MIXED)[0]} could mean the training or the test part. Choose the "
            "files with `data.train_part` and `data.test_part`, as in data.train_part='train-*'."
        )
    if not train:
        raise UserError(
            f"{root} holds {names[0]} and no train*.parquet. Add the training part, or choose its files with "
            "`data.train_part`."
        )
    if "train_part" not in given:
        _in_one_folder(root, train, "train_part")
    if reading.test_part is not None:
        return train, [given["test_part"]] if reading.test_part else []
    return train, list(filter(None, map(named, HELD_OUT)))


def _matching(names: list[str], key: str, pattern: str) -> list[str]:
    forms = posixpath.normpath(pattern), f"{posixpath.normpath(pattern)}/*".removeprefix("./"), f"*/{pattern}"
    for form in forms:
        if found := [name for name in names if fnmatchcase(name, form)]:
            return found
    raise unknown(f"parquet file or folder for `data.{key}`", pattern, names)


def _in_one_folder(root: Path, files: list[str], key: str) -> None:
    if len(folders := sorted({posixpath.dirname(name) or "." for name in files})) > 1:
        raise UserError(
            f"{root} holds parquet files in {', '.join(folders)}. Pass one of them as --data-root, or choose "
            f"with `data.{key}`."
        )
