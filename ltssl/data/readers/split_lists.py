"""Split lists: text files with one `relative/path label` a line."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ltssl.data.image_set import Integers
from ltssl.data.readers.image_files import Names
from ltssl.data.readers.paths import clean_path
from ltssl.data.readers.tables import list_lines
from ltssl.errors import UserError, some

_NUMBER = re.compile(r"[0-9]{1,9}(?:\.0)?")
_NO_CLASS = ("", "train", "val", "test")


@dataclass(frozen=True)
class ImageList:
    """Image names with their classes. `labels` index `class_names` and `numbers`."""

    origin: str
    names: Names
    labels: Integers
    numbers: list[int]
    """The label that the file gives each class, ascending."""
    folders: list[str] | None
    """The folder of each class, or None when the paths have no class folders."""

    @property
    def class_names(self) -> list[str]:
        return self.folders or [str(number) for number in self.numbers]

    def _shared_names(self, train: "ImageList") -> tuple[list[str], list[str]]:
        """Name both lists' classes by their folders if both have some, since their numbers may differ."""
        if self.folders and train.folders:
            return self.folders, train.folders
        return [str(number) for number in self.numbers], [str(number) for number in train.numbers]

    def rows_within(self, train: "ImageList") -> Integers:
        """Return the rows whose class is one of `train`'s."""
        ours, theirs = self._shared_names(train)
        return np.flatnonzero(np.isin(ours, theirs)[self.labels])

    def labels_as_in(self, train: "ImageList", rows: Integers) -> Integers:
        """Return the labels of `rows`, numbered as `train` numbers its classes."""
        ours, theirs = self._shared_names(train)
        numbers = {name: number for number, name in enumerate(theirs)}
        table = np.array([numbers.get(name, -1) for name in ours], dtype=np.int64)
        if strangers := [ours[label] for label in np.unique(self.labels[rows]) if table[label] < 0]:
            raise UserError(
                f"{self.origin} has classes that the training images lack ({len(strangers):,} in all): "
                f"{some(strangers)}. Remove them, or name them as for training: {some(theirs)}."
            )
        return table[self.labels[rows]]


def read_list(path: Path) -> ImageList:
    """Read a UTF-8 list, gzipped if its name ends in .gz."""
    example = "a class number from 0, as in `train/n01440764/n01440764_18.JPEG 0`"
    lines = list_lines(path, _NUMBER.fullmatch, example)
    return make_list(str(path), ((line, clean_path(name), int(float(label))) for line, name, label in lines))


def make_list(origin: str, entries: Iterable[tuple[int, str, int]]) -> ImageList:
    """Pack entries of (line number, name, label)."""
    given: list[int] = []
    first_lines: dict[tuple[str, int], int] = {}

    def names() -> Iterator[str]:
        for line, name, number in entries:
            folder = name.rpartition("/")[0].rpartition("/")[2]
            first_lines.setdefault((folder, number), line)
            given.append(number)
            yield name

    packed = Names(names())
    if not given:
        raise UserError(f"{origin} lists no images. Each line should be `relative/path label`.")
    numbers, labels = np.unique(given, return_inverse=True)
    return ImageList(origin, packed, labels, numbers.tolist(), _class_folders(first_lines, origin))


def _class_folders(first_lines: dict[tuple[str, int], int], origin: str) -> list[str] | None:
    """Return the folder of each label. Folders and labels must match one to one, unless the list is flat."""
    folders = {folder for folder, _ in first_lines}
    if folders <= set(_NO_CLASS) or (len(folders) == 1 and len(first_lines) > 1):
        return None
    owners: dict[str | int, tuple[str, int]] = {}
    for pair, line in first_lines.items():
        for key in pair:
            if (earlier := owners.setdefault(key, pair)) != pair:
                raise UserError(
                    f"{origin}, line {line}: folder {pair[0]!r} has label {pair[1]}, but on line "
                    f"{first_lines[earlier]} folder {earlier[0]!r} has label {earlier[1]}. "
                    "Give each class one folder and one label."
                )
    return [folder for folder, _ in sorted(first_lines, key=lambda pair: pair[1])]
