"""The files of labels that a user names or that lie among the images, as rows about those images."""

import os
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pandas as pd

from ltssl.data.readers.columns import Columns, path_column
from ltssl.data.readers.joins import Members, by_image, members_of
from ltssl.data.readers.paths import Finder, clean_path
from ltssl.data.readers.sheets import Sheet, has_column, named, read_sheet
from ltssl.data.readers.table import Reading
from ltssl.data.readers.unnamed import Glance, candidates, check_unused, is_test
from ltssl.data.readers.words import HELD_OUT, MIXED, heading, meaning, readable, split_of
from ltssl.data.splits import Findings
from ltssl.errors import UserError, some

_PREDICTED = re.compile(r"(?:label|confidence)(?:_[0-9]+)?|error")


@dataclass(frozen=True)
class LabelFile:
    """`rows` has `image`, `label`, `split`, `origin` and groups. `role` is empty if nobody named the file."""

    name: str
    role: str
    rows: pd.DataFrame
    columns: Columns


def label_files(finder: Finder, others: list[str], reading: Reading, findings: Findings) -> list[LabelFile]:
    """The named lists, and those of the `others` that say something about the images."""
    taken = {path.resolve() for path in reading.lists.values()} | {reading.unread}
    found = [
        name for name in candidates(finder, others, reading) if (finder.root / name).resolve() not in taken
    ]
    sources = [*reading.lists.items(), *(("", finder.root / name) for name in found)]
    files: dict[int, LabelFile] = {}
    faults: dict[int, UserError] = {}

    @cache
    def tied() -> Members:
        return members_of(finder.images, ((file.columns, file.rows["image"]) for file in files.values()))

    for members in (None, tied):  # a file may name patients, whose images the first round tells
        for at, (role, path) in enumerate(sources):
            stated = "train" in reading.lists and 0 in files and bool(files[0].columns.splits)
            try:
                if at not in files and (
                    file := _read(path, role, finder, reading, findings, stated, members)
                ):
                    files[at] = file
                    faults.pop(at, None)
            except UserError as error:
                faults.setdefault(at, error)
    used = [files[at] for at in sorted(files)]
    if named_faults := [faults[at] for at in sorted(faults) if sources[at][0]]:
        raise named_faults[0]
    unused = {path: faults.get(at) for at, (_, path) in enumerate(sources) if at not in files}
    labelled = any(file.columns.labels for file in used)
    divided = any(file.rows["split"].isin(HELD_OUT).any() for file in used)
    check_unused(unused, finder, reading, labelled, divided, alone=not used)
    return used


def _read(
    file: Path,
    role: str,
    finder: Finder,
    reading: Reading,
    findings: Findings,
    stated: bool,
    members: Callable[[], Members] | None,
) -> LabelFile | None:
    """A file that nobody named has no `role`. It raises a fault only if it looks like labels.

    The named training list may have `stated` the split. With `members`, the file is read as one about groups.
    """
    glance = Glance(file, finder)
    if not (role or glance.worth_reading):
        return None
    try:
        sheet = read_sheet(file, finder.knows)
        if members:
            if not (joined := by_image(sheet, members())) or not joined.places:
                return None
            sheet = joined
        paths = "path" if members else path_column(sheet, reading.path_column, finder.knows)
    except UserError:
        if role or glance.suspect:
            raise
        return None
    if role:
        return _about(Columns(sheet, reading, paths), paths, readable(file.name), role, finder, findings)
    if _holds_guesses(sheet):
        if glance.telling or not all(map(_PREDICTED.fullmatch, set(sheet.columns) - {paths})):
            raise UserError(
                f"{file} has a column of confidences, as a model's guesses do. If its labels are true, "
                "delete that column."
            )
        return None
    sample = sheet.columns[paths][:: len(sheet.places) // 1000 + 1]
    images = any(_options(sheet, sample, [""] * len(sample), finder, reading))
    # A list of the classes by their numbers may happen to name 0.jpg and 1.jpg.
    by_chance = sample[0].isdecimal() and all(len(set(it)) == len(it) for it in sheet.columns.values())
    if (by_chance and len(sheet.columns) > 1) or not (images or glance.lists_images):
        return None
    columns, name = Columns(sheet, reading, paths), readable(os.path.relpath(file, finder.root))
    if "train" in reading.lists and not is_test(file, finder, reading):  # it may only add groups or a split
        splits = None if columns.labels or stated else columns.splits
        columns.labels, columns.maybe_labels, columns.splits = None, [], splits
        if reading.literal or not (columns.groups or columns.keys or splits):
            return None
        about = _about(columns, paths, name, "", finder, findings)
        return about if splits else replace(about, rows=about.rows.assign(split=""))
    says = columns.labels, columns.maybe_labels, columns.groups, columns.keys, columns.splits
    if any(says) or split_of(glance.stem):
        return _about(columns, paths, name, "", finder, findings)
    return None


def _holds_guesses(sheet: Sheet) -> bool:
    """A person gives their confidence in words or round numbers."""
    columns = (cells for name, cells in sheet.columns.items() if heading(name) == "confidence")
    return any(re.fullmatch(r"[01][.,][0-9]{3,}", cell) for cells in columns for cell in cells)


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


def _about(
    columns: Columns, paths: str, name: str, role: str, finder: Finder, findings: Findings
) -> LabelFile:
    sheet, reading, count = columns.sheet, columns.reading, len(columns.sheet.places)
    if role == "train" and isinstance(reading.label_column, str) and len(sheet.columns) > 1:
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
    lost = sum(bool(meaning(columns.labels[row])) for row in missing) if columns.labels else 0
    # Where every image has a row, the folder is simply a part of the data set.
    unlisted = len(options) - len(missing) < len(finder.images) and not columns.reading.literal
    if role or (unlisted and lost >= min(len(options), max(3, len(options) / 10))):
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
    (listed,) = label_files(finder, [], reading, Findings())
    return sorted({finder.images[image] for image in listed.rows["image"]})


def require_columns(sheets: list[Sheet], reading: Reading) -> None:
    """A key that names a column must find it in one of the `sheets`."""
    for key in ("label_column", "split_column"):
        given = given[0] if isinstance(given := getattr(reading, key), list) else given
        if given and not any(has_column(sheet, given) for sheet in sheets):
            if not sheets:
                raise UserError(
                    f"`data.{key}` is {given}, and no table was found. Name it as `data.train_list`."
                )
            named(sheets[0], given, key)
