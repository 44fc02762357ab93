"""Split lists: text files with one `relative/path label` a line."""

import gzip
import posixpath
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ltssl.data.image_set import Integers
from ltssl.data.readers.collection import renumber
from ltssl.data.readers.image_files import Names
from ltssl.errors import UserError

# The extension marks where the path ends, so a stray word or a third column cannot pass as part of it.
_LINE = re.compile(r'"?(?P<path>[^\0]+\.[A-Za-z]\w*)"?\s+"?(?P<label>[0-9]{1,9})(?:\.0)?"?')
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
        """Lists may number their classes differently, so folders count wherever both have them."""
        if self.folders and train.folders:
            return self.folders, train.folders
        return [str(number) for number in self.numbers], [str(number) for number in train.numbers]

    def rows_within(self, train: "ImageList") -> Integers:
        """The rows whose class is one of `train`'s."""
        ours, theirs = self._shared_names(train)
        return np.flatnonzero(np.isin(ours, theirs)[self.labels])

    def labels_as_in(self, train: "ImageList", rows: Integers) -> Integers:
        """The labels of `rows`, numbered as `train` numbers its classes."""
        return renumber(self.labels[rows], *self._shared_names(train), self.origin)


def read_list(path: Path) -> ImageList:
    """Read a UTF-8 list, gzipped if its name ends in .gz."""
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as lines:
            return make_list(str(path), _parse(lines, path))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read the list {path}: {reason}. Check the path and the file.") from None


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


def _parse(lines: Iterable[str], path: Path) -> Iterator[tuple[int, str, int]]:
    for line, text in enumerate(map(str.strip, lines), 1):
        if found := _LINE.fullmatch(text):
            yield line, posixpath.normpath(found["path"].replace("\\", "/")), int(found["label"])
        elif text:
            raise UserError(
                f"{path}, line {line}: cannot read {text[:120]!r}. Write an image's path with its extension, "
                "a space and a class number from 0, as in `train/n01440764/n01440764_18.JPEG 0`."
            )


def _class_folders(first_lines: dict[tuple[str, int], int], origin: str) -> list[str] | None:
    """The folder of each label. Folders and labels must match one to one, unless the list is flat."""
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
