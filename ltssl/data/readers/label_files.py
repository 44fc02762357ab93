"""The files of labels that a user names or that lie among the images, as rows about those images."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pandas as pd

from ltssl.data.readers.columns import Columns, has_column, is_plain_group, named, path_column
from ltssl.data.readers.image_files import IMAGE_EXTENSIONS
from ltssl.data.readers.paths import Finder, clean_path
from ltssl.data.readers.sheets import SUFFIXES, WORKBOOKS, Sheet, opened_text, read_sheet, suffix_of
from ltssl.data.readers.table import GROUP, Reading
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
_NAME = re.compile(r"(?<![\w.-])(?![0-9.-]+(?![\w.-]))[\w.-]+")  # a word that is no number
_WIDEST = 500  # a table with more columns and no image's name holds pixels or features

Members = Callable[[], dict[str, dict[str, list[str]]]]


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
        name for name in _candidates(finder, others, reading) if (finder.root / name).resolve() not in taken
    ]
    sources = [*reading.lists.items(), *(("", finder.root / name) for name in found)]
    files: dict[int, LabelFile] = {}
    faults: dict[int, UserError] = {}
    for by_group in (False, True):  # a file may name patients, whose images the first round tells
        members = cache(lambda: _members(finder, list(files.values()))) if by_group else None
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
    labelled = (
        any(file.columns.labels for file in used) or reading.class_level or reading.label_column is False
    )
    for at, error in sorted(faults.items()):
        role, path = sources[at]
        if role:
            raise error
        if "train" in reading.lists and not _is_test(path, finder, reading):
            continue
        if not (labelled and suffix_of(path.name) in WORKBOOKS):  # it has been saved as CSV too
            way = "set `data.train_list=False`" if len(sources) == 1 else "move it out of the folder"
            without = f"\nIf {path.name} is not about these images' classes, {way}."
            raise UserError(f"{error}{without * ('`data.' not in str(error))}")
    return used


def _candidates(finder: Finder, others: list[str], reading: Reading) -> list[str]:
    names = [name for name in others if suffix_of(name) in SUFFIXES and not _OUTPUT_WORDS & set(words(name))]
    if reading.literal:
        names = [name for name in names if Path(name).stem.lower() == "metadata"]
    own = (
        {Path(path).stem for path in finder.images} if len(names) > 20 else set()
    )  # a caption for each image
    return [name for name in names if reading.find_lists and Path(name).stem not in own]


def _is_test(file: Path, finder: Finder, reading: Reading) -> bool:
    """Whether a file that nobody named may be the test split that is still wanted."""
    wanted = "test" not in reading.lists and reading.test_part is not False
    return wanted and split_of_path(os.path.relpath(file, finder.root)) in HELD_OUT


def _read(
    file: Path,
    role: str,
    finder: Finder,
    reading: Reading,
    findings: Findings,
    stated: bool,
    members: Members | None,
) -> LabelFile | None:
    """A file that nobody named has no `role`. It raises a fault only if it looks like labels.

    The named training list may have `stated` the split. With `members`, the file is read as one about groups.
    """
    suffix, stem = suffix_of(file.name), file.name.partition(".")[0]
    telling = bool(split_of(stem) or _LABEL_WORDS & set(words(stem)))
    tabular = suffix not in (".txt", ".json", ".mat")
    try:
        with opened_text(file) as text:
            start = text.read(1 << 16)
        ours = len(set(filter(finder.knows, _NAME.findall(start)[:200]))) > 2
        mentions = len(_MENTION.findall(start)) > 2
        tabular &= ours or start.partition("\n")[0].count(",") < _WIDEST
    except UserError:
        ours, mentions = False, suffix != ".parquet"
    if not (role or telling or tabular or mentions or ours):
        return None
    suspect = role or (mentions and (telling or tabular or (ours and suffix == ".json")))
    try:
        sheet = read_sheet(file, finder.knows)
        if members and not (sheet := _by_image(sheet, members)).places:
            return None
        paths = "path" if members else path_column(sheet, reading.path_column, finder.knows)
    except UserError:
        if suspect or (ours and tabular) or (stem.lower() == "metadata" and tabular):
            raise
        return None
    if role:
        return _about(Columns(sheet, reading, paths), paths, readable(file.name), role, finder, findings)
    if "confidence" in map(heading, sheet.columns) and not telling:  # a model's guesses
        return None
    sample = sheet.columns[paths][:: len(sheet.places) // 1000 + 1]
    images = any(_options(sheet, sample, [""] * len(sample), finder, reading))
    # A list of the classes by their numbers may happen to name 0.jpg and 1.jpg.
    by_chance = sample[0].isdecimal() and all(len(set(it)) == len(it) for it in sheet.columns.values())
    if (by_chance and len(sheet.columns) > 1) or not (images or (mentions and (telling or tabular))):
        return None
    columns, name = Columns(sheet, reading, paths), readable(os.path.relpath(file, finder.root))
    if "train" in reading.lists and not _is_test(file, finder, reading):  # it may only add groups or a split
        splits = None if columns.labels or stated else columns.splits
        columns.labels, columns.maybe_labels, columns.splits = None, [], splits
        if reading.literal or not (columns.groups or splits):
            return None
        about = _about(columns, paths, name, "", finder, findings)
        return about if splits else replace(about, rows=about.rows.assign(split=""))
    if columns.labels or columns.maybe_labels or columns.groups or columns.splits or split_of(stem):
        return _about(columns, paths, name, "", finder, findings)
    return None


def _members(finder: Finder, files: list[LabelFile]) -> dict[str, dict[str, list[str]]]:
    """The images of each group, by the heading of its column. Folders have the heading `/`."""
    members: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in map(readable, finder.images):
        for folder in set(path.split("/")[:-1]):
            members["/"][meaning(folder)].append(path)
    for file in files:
        for name in filter(lambda name: is_plain_group(name.removeprefix(GROUP)), file.columns.groups):
            for image, group in zip(file.rows["image"].tolist(), file.rows[name].tolist(), strict=True):
                members[heading(name.removeprefix(GROUP))][meaning(group)].append(
                    readable(finder.images[image])
                )
    return members


def _by_image(sheet: Sheet, members: Members) -> Sheet:
    """A sheet with a row for each patient, say, as one with a row for each image. Empty if it is none."""
    bare = len(sheet.columns) == 1
    for name in (name for name in sheet.columns if bare or is_plain_group(name)):
        keys = list(map(meaning, sheet.columns[name]))
        kinds = [kind for kind in members() if kind != "/"] if bare else [heading(name), "/"]
        for groups in (members()[kind] for kind in kinds):
            if len(set(keys)) == len(keys) and 2 * len(groups.keys() & set(keys)) > len(keys):
                rows, paths = zip(
                    *((r, it) for r, key in enumerate(keys) for it in groups.get(key, ())), strict=True
                )
                columns = {name: [cells[row] for row in rows] for name, cells in sheet.columns.items()}
                return replace(
                    sheet, columns=columns | {"path": list(paths)}, places=[sheet.places[r] for r in rows]
                )
    return replace(sheet, places=[])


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
