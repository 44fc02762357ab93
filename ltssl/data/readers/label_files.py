"""The tables that a user names or that lie among the images, as rows about those images."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ltssl.data.layout import Layout
from ltssl.data.layout.columns import Columns, by_folders, holds_guesses, is_round, path_column, read_columns
from ltssl.data.layout.words import HELD_OUT, NAMED, NO_LABEL, is_plain, split_of, words
from ltssl.data.readers.image_files import readable
from ltssl.data.readers.paths import AMBIGUOUS, MISSING, Finder
from ltssl.data.readers.tables import FORMATS, opened_text, read_table, suffix_of
from ltssl.data.splits import Findings
from ltssl.errors import UserError, some
from ltssl.files import is_foreign
from ltssl.formats.manifest import checked, is_manifest, unescaped
from ltssl.formats.own_files import is_document

_OUTPUTS = {"submission", "readme", "prediction", "predictions"}  # words in the names of other files


@dataclass(frozen=True)
class LabelFile:
    """`role` is the split that a key names the file for, or `round` for a sheet of `ltssl select`.

    `images` and the `columns` share an index, so a row that `images` lacks is not used.
    """

    path: Path
    name: str
    role: str
    images: pd.Series
    columns: Columns
    headings: list[str]


def read_label_files(
    root: Path, finder: Finder, others: list[str], layout: Layout, findings: Findings
) -> tuple[list[LabelFile], dict[str, pd.DataFrame]]:
    """Read the named lists, and those of the `others` that are about the images. Manifests come second."""
    named = {path.resolve() for path in [*layout.lists.values(), *layout.unread]}
    found = [root / name for name in _candidates(finder, others) if (root / name).resolve() not in named]
    files, manifests = [], {}
    for role, file in [*layout.lists.items(), *(("", file) for file in found if layout.find_lists)]:
        name = readable(file.name if role else str(file.relative_to(root)))
        cells = None
        try:
            cells = read_table(file, finder.knows)
            if role in ("", "train") and is_manifest(list(cells)):
                if role or (file.parent == root and "train" not in layout.lists):
                    manifests[name] = checked(cells, file)
            elif not role and holds_guesses(cells):
                findings.ignored.append(f"{name}, whose confidences mark its labels as a model's guesses")
            elif read := _about_images(cells, root, file, name, role, finder, layout, findings):
                files.append(read)
        except UserError as error:
            if role:
                raise
            if is_foreign(file, is_document) and (cells is not None or _mentions_images(file, finder)):
                raise UserError(f"{error}\nTo do without that file, set `data.exclude={name}`.") from None
    return files, manifests


def _candidates(finder: Finder, others: list[str]) -> list[str]:
    names = [name for name in others if suffix_of(name) in FORMATS and not _OUTPUTS & set(words(name))]
    captions = {Path(path).stem for path in finder.images} if len(names) > 20 else set()
    return [name for name in names if Path(name).stem not in captions]


def _mentions_images(file: Path, finder: Finder) -> bool:
    """Say whether a file that cannot be read names images. Prose and numbers may name a few by chance."""
    try:
        with opened_text(file, errors="replace") as text:
            start = text.read(1 << 16).replace("\0", "")
    except UserError:
        return False
    known = set(filter(finder.knows, {*re.split(r'\s*[,;\t\n"]\s*', start), *start.split()}))
    weight = sum(1 if it.isdecimal() else 4 if suffix_of(file.name) == ".txt" else 10 for it in known)
    return weight >= 10


def _about_images(
    cells: pd.DataFrame,
    root: Path,
    file: Path,
    name: str,
    role: str,
    finder: Finder,
    layout: Layout,
    findings: Findings,
) -> LabelFile | None:
    """Return None for a file that nobody named, and that says nothing of the images."""
    paths = path_column(cells, file, layout.path_column, finder.knows)
    if not paths and (expanded := by_folders(cells, finder.images)) is not None:
        cells, paths = expanded, "path"
    if not paths:
        if role:
            raise UserError(
                f"{file} names no image in {root}: its first row is {some(cells.iloc[0].str[:80].tolist())}. "
                "Name the root that holds its images, or give it a column of their paths."
            )
        return None
    if not role and is_round(cells) and len(cells) < len(finder.images):
        role, layout = "round", replace(layout, label_column="label", split_column="split", test_part=None)
    columns = read_columns(cells.drop(columns=paths), file, layout)
    stem = file.name.partition(".")[0]
    by_name = split_of(stem) if not role and columns.splits is None else ""
    lists_images = columns.labels is not None or len(cells.columns) == 1
    # Another tool's eval.csv has columns of its own, such as its predictions, and no train.csv beside it.
    bare = len(cells.columns) <= 1 + (columns.labels is not None) + len(columns.groups)
    if by_name and is_plain(stem) and (bare or _has_training_list(file.parent)):
        columns = replace(columns, splits=pd.Series(by_name, cells.index))
    elif by_name in HELD_OUT and (lists_images or is_plain(stem)) and "test" not in layout.lists:
        findings.questions.append(may_list_tests(file, name))
    if not role:
        says = columns.labels is not None or columns.splits is not None or columns.groups or columns.question
        # A list of the classes by their numbers may happen to name 0.jpg and 1.jpg.
        distinct = len(cells.columns) > 1 and all(cells[it].is_unique for it in cells)
        if not says or (distinct and cells[paths].str.isdecimal().all()):
            return None
    listed = cells[paths]
    if role in ("test", "probe") and columns.splits is not None and columns.splits.nunique() > 1:
        test = next((split for split in (NAMED, *HELD_OUT) if (columns.splits == split).any()), "test")
        listed = listed[columns.splits.isin([test] if role == "test" else ["", "train"])]
    part = layout.test_part if role == "test" or split_of(stem) in HELD_OUT else layout.train_part
    own = readable(os.path.relpath(file.parent, root))
    starts = [".", own] if file in layout.lists.values() else [own, "."]
    folders = [part, *starts, stem] if part else [*starts, stem]
    images = pd.Series(finder.locate(unescaped(listed).tolist(), folders), listed.index)
    read = LabelFile(file, name, role, images[images >= 0], columns, list(cells))
    _check_found(read, listed, images, len(finder.images), findings)
    return read


def may_list_tests(file: Path, name: str) -> str:
    return f"{file} may list the test images. Set `data.test_list={file}`, or else `data.exclude={name}`."


def _has_training_list(folder: Path) -> bool:
    return any(split_of(name) == "train" for name in os.listdir(folder))


def _check_found(
    read: LabelFile, paths: pd.Series, images: pd.Series, present: int, findings: Findings
) -> None:
    """Name the rows that have no image. A few may have been removed as broken, which must cost no labels."""
    file = read.path
    if (unsure := images == AMBIGUOUS).any():
        key = "test_part" if read.role == "test" else "train_part"
        raise UserError(
            f"{file}, line {unsure.idxmax()}: {paths[unsure.idxmax()]} could be several images, or another "
            f"row's. Write more of the paths, or set `data.{key}` to the folder of these images."
        )
    if not len(missing := paths[images == MISSING]):
        return
    labels = read.columns.labels
    lost = 0 if labels is None else (~labels[missing.index].isin(NO_LABEL)).sum()
    # Where every image has a row, the folder is simply a part of the data set.
    if read.role in ("train", "probe", "test") or (
        len(read.images) < present and lost >= max(3, len(paths) / 10)
    ):
        shown = "".join(f"\n  line {line}: {path[:200] or 'no path'}" for line, path in missing[:5].items())
        findings.questions.append(
            f"{len(missing):,} of the {len(paths):,} images in {file} {'is' if len(missing) == 1 else 'are'} "
            f"missing from the root:{shown}\nRestore them, remove their rows, or name the right root."
        )
    findings.ignore(f"rows of {file.name} whose image is missing", missing.tolist())


def listed_images(file: Path, root: Path, images: list[str]) -> list[str]:
    """Return those of the `images` under `root` that `file` lists, whatever else it says."""
    layout, findings = Layout({"train": file}, label_column=False, split_column=False), Findings()
    files, manifests = read_label_files(root, Finder(list(map(readable, images))), [], layout, findings)
    findings.ask()
    if manifests:
        return sorted(set(images) & set(manifests.popitem()[1]["path"]))
    return sorted({images[image] for image in files[0].images})
