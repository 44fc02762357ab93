"""The files of labels that a user names or that lie among the images, as rows about those images."""

import os
import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ltssl.data.readers.columns import Columns, has_column, named, path_column
from ltssl.data.readers.image_files import IMAGE_EXTENSIONS
from ltssl.data.readers.paths import Finder, clean_path
from ltssl.data.readers.sheets import SUFFIXES, WORKBOOKS, Sheet, opened_text, read_sheet, suffix_of
from ltssl.data.readers.table import Reading
from ltssl.data.readers.words import (
    HELD_OUT,
    MIXED,
    heading,
    meaning,
    readable,
    split_of,
    split_of_path,
    words,
)
from ltssl.data.splits import Findings
from ltssl.errors import UserError, some

_LABEL_WORDS = {"label", "labels", "annotation", "annotations", "annos", "metadata", "truth", "groundtruth"}
_OUTPUT_WORDS = {"submission", "readme", "prediction", "predictions"}
_MENTION = re.compile(rf"\.(?:{IMAGE_EXTENSIONS})\b", re.IGNORECASE)


@dataclass(frozen=True)
class LabelFile:
    """`rows` has `image`, `label`, `split`, `origin` and groups. `role` is empty if nobody named the file."""

    name: str
    role: str
    rows: pd.DataFrame
    columns: Columns


def label_files(finder: Finder, others: list[str], reading: Reading, findings: Findings) -> list[LabelFile]:
    """The named lists, and those of the `others` that say something about the images."""
    files = [_named(path, role, finder, reading, findings) for role, path in reading.lists.items()]
    taken = {path.resolve() for path in reading.lists.values()} | {reading.unread}
    faults: dict[str, UserError] = {}
    for name in _candidates(finder, others, reading):
        if (finder.root / name).resolve() not in taken:
            try:
                files += _found(name, finder, reading, findings)
            except UserError as error:
                faults[name] = error
    labelled = (
        any(file.columns.labels for file in files) or reading.class_level or reading.label_column is False
    )
    for name, error in faults.items():
        if not (labelled and suffix_of(name) in WORKBOOKS):  # it has been saved as CSV too
            key = "test_part" if "train" in reading.lists else "train_list"
            without = f"\nIf {name} is not about these images' classes, set `data.{key}=False`."
            raise UserError(f"{error}{without * ('`data.' not in str(error))}")
    return files


def _candidates(finder: Finder, others: list[str], reading: Reading) -> list[str]:
    names = [name for name in others if suffix_of(name) in SUFFIXES and not _OUTPUT_WORDS & set(words(name))]
    if "train" in reading.lists:  # only a test split is left to find
        wanted = "test" not in reading.lists and reading.test_part is not False
        names = [name for name in names if wanted and split_of_path(name) in HELD_OUT]
    if reading.literal:
        names = [name for name in names if Path(name).stem.lower() == "metadata"]
    if not (names and reading.find_lists):
        return []
    own = (
        {Path(path).stem for path in finder.images} if len(names) > 20 else set()
    )  # a caption for each image
    return [name for name in names if Path(name).stem not in own]


def _found(name: str, finder: Finder, reading: Reading, findings: Findings) -> list[LabelFile]:
    """A fault is raised only if the file looks like labels."""
    file, suffix, stem = finder.root / name, suffix_of(name), posixpath.basename(name).partition(".")[0]
    telling = bool(split_of(stem) or _LABEL_WORDS & set(words(stem)))
    tabular = suffix not in (".txt", ".json", ".mat")
    try:
        with opened_text(file) as text:
            mentions = len(_MENTION.findall(text.read(1 << 16))) > 2
    except UserError:
        mentions = suffix != ".parquet"
    if not (telling or tabular or mentions):
        return []
    try:
        sheet = read_sheet(file, reading.path_column)
        paths = path_column(sheet, reading.path_column)
    except UserError:
        if (mentions and (telling or tabular)) or (stem.lower() == "metadata" and tabular):
            raise
        return []
    if "confidence" in map(heading, sheet.columns) and not telling:  # a model's guesses
        return []
    sample = sheet.columns[paths][:: len(sheet.places) // 1000 + 1]
    images = any(_options(sheet, sample, [""] * len(sample), finder, reading))
    # A list of the classes by their numbers may happen to name 0.jpg and 1.jpg.
    by_chance = not _MENTION.search(sheet.columns[paths][0]) and all(
        len(set(cells)) == len(cells) for cells in sheet.columns.values()
    )
    if (by_chance and len(sheet.columns) > 1) or not (images or (mentions and (telling or tabular))):
        return []
    columns = Columns(sheet, reading, paths)
    if not (columns.labels or columns.maybe_labels or columns.groups or columns.splits or split_of(stem)):
        return []
    return [_about(columns, paths, readable(name), "", finder, findings)]


def _options(
    sheet: Sheet, paths: list[str], splits: list[str], finder: Finder, reading: Reading
) -> list[list[int]]:
    """The images that each row could mean."""
    own = readable(os.path.relpath(sheet.file.parent, finder.root))
    named_split = split_of(sheet.file.name) or ""
    folders = ["", own] if sheet.file in reading.lists.values() else [own, ""]
    test = sheet.file == reading.lists.get("test") or named_split in HELD_OUT
    if given := reading.test_part if test else reading.train_part:
        folders.insert(0, readable(posixpath.normpath(given)))
    cleaned = list(map(clean_path, paths))
    return finder.locate(cleaned, [it for it in folders if it != "."], [it or named_split for it in splits])


def _named(file: Path, role: str, finder: Finder, reading: Reading, findings: Findings) -> LabelFile:
    sheet = read_sheet(file, reading.path_column)
    paths = path_column(sheet, reading.path_column)
    return _about(Columns(sheet, reading, paths), paths, readable(file.name), role, finder, findings)


def _about(
    columns: Columns, paths: str, name: str, role: str, finder: Finder, findings: Findings
) -> LabelFile:
    sheet, reading, count = columns.sheet, columns.reading, len(columns.sheet.places)
    if role == "train" and reading.label_column and len(sheet.columns) > 1:
        named(sheet, reading.label_column, "label_column")
    stated = columns.splits if columns.splits and any(columns.splits) else None
    options = _options(sheet, sheet.columns[paths], stated or [""] * count, finder, reading)
    labels = columns.labels or [""] * count
    rows = pd.DataFrame(
        {"image": [row[0] if row else -1 for row in options], "label": labels, "split": stated or ""}
        | {"origin": name}
        | columns.groups
    )
    if stated:
        rows["origin"] = ("the " + rows["split"] + f" rows of {name}").where(rows["split"] != "", name)
    if role == "test" and len(set(stated or ())) > 1:
        best = [split for split in HELD_OUT if split in set(stated or ())]
        best.sort(key=lambda split: not any(map(meaning, rows["label"][rows["split"] == split])))
        rows = rows[rows["split"].isin(best[:1])]
    elif role == "probe" and len(set(stated or ())) > 1:
        rows = rows[~rows["split"].isin([*HELD_OUT, "other"])]
    if role in ("test", "probe"):
        rows = rows.assign(split=role)
    elif role == "train" and len(set(stated or ())) < 2:
        rows["split"] = "train" if columns.labels is None or reading.literal else ""
    elif not (role or stated) and (split := split_of(Path(name).name)) not in (None, MIXED):
        rows["split"] = split
    _check_found(sheet, paths, {row: options[row] for row in rows.index}, role, finder, columns, findings)
    return LabelFile(name, role, rows[rows["image"] >= 0], columns)


def _check_found(
    sheet: Sheet,
    paths: str,
    options: dict[int, list[int]],
    role: str,
    finder: Finder,
    columns: Columns,
    findings: Findings,
) -> None:
    """A broken image may have been removed, and that must not cost a file that nobody named its labels."""
    cells = sheet.columns[paths]
    for row, images in options.items():
        if not cells[row]:
            raise UserError(
                f"{sheet.file}, {sheet.where(row)}: {paths} is empty. Name an image, or remove it."
            )
        if len(images) > 1:
            raise UserError(
                f"{sheet.file}, {sheet.where(row)}: {cells[row]} could be "
                f"{some([finder.images[image] for image in images[:4]], 3)}. Write more of the paths, or set "
                f"`data.{'test' if role == 'test' else 'train'}_part` to the folder of these images."
            )
    if not (missing := [row for row, images in options.items() if not images]):
        return
    if role or (len(missing) == len(options) and any(map(meaning, columns.labels or ()))):
        shown = "".join(f"\n  {sheet.where(row)}: {cells[row][:200]}" for row in missing[:5])
        raise UserError(
            f"{len(missing):,} of the {len(options):,} images in {sheet.file} "
            f"{'is' if len(missing) == 1 else 'are'} missing from {finder.root}:{shown}\n"
            "Restore them, remove their rows, or pass the --data-root that holds them."
        )
    examples = some([cells[row] for row in missing[:4]], 3)
    findings.ignored.append(
        f"rows of {sheet.file.name} whose image is missing ({examples}; {len(missing):,} in all)"
    )


def listed_images(file: Path, finder: Finder) -> list[str]:
    """The paths of the images that `file` lists, whatever else it says."""
    reading = Reading({"train": file}, label_column=False, split_column=False)
    rows = _named(file, "train", finder, reading, Findings()).rows
    return sorted({finder.images[image] for image in rows["image"]})


def require_columns(sheets: list[Sheet], reading: Reading) -> None:
    """A key that names a column must find it in one of the `sheets`."""
    for key in ("label_column", "split_column"):
        if (given := getattr(reading, key)) and not any(has_column(sheet, given) for sheet in sheets):
            if not sheets:
                raise UserError(
                    f"`data.{key}` is {given}, and no table was found. Name it as `data.train_list`."
                )
            named(sheets[0], given, key)
