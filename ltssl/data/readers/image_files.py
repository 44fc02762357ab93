"""Image files on disk: finding them, and holding a million names in one buffer."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from ltssl.data.digests import Contents, contents_of
from ltssl.data.image_set import Integers
from ltssl.errors import UserError

# Some of these Pillow cannot read. They are listed so that they are reported, not silently left out.
IMAGE_EXTENSIONS = r"jpe?g|jfif|png|bmp|gif|tiff?|webp|p[pgbn]m|jp2|avif|hei[cf]|jxl"
_IMAGES = re.compile(IMAGE_EXTENSIONS)
_NOT_IMAGES = re.compile(r"txt|jsonl?|[ct]sv|xml|md|ya?ml|html|db|ini|mat|npy|parquet|tar|gz|zip")
_DEEPEST = 100
_CLUTTER = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "work_dirs")  # the last holds our own plots


def walk(
    folder: str | Path, skipped: list[str] | None = None, prefix: str = "", above: tuple[str, ...] = ()
) -> Iterator[str]:
    """Yield each visible file's relative path, sorted and following links. Note the `skipped` folders."""
    real = os.path.realpath(folder)
    if real in above:
        return
    if len(above) > _DEEPEST:
        raise UserError(f"The folders in {above[1]} are nested over {_DEEPEST} deep. Move them away.")
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise UserError(f"Cannot list {folder}: {error.strerror}. Mend that, or move it away.") from None
    for entry in entries:
        hidden = entry.name.startswith(".") or entry.name in _CLUTTER
        if entry.is_dir() and (not hidden or entry.name[1:2].isdigit()):  # .22 is a calibre
            yield from walk(entry.path, skipped, f"{prefix}{entry.name}/", (*above, real))
        elif entry.is_dir() and skipped is not None:
            skipped.append(prefix + entry.name)
        elif not hidden:
            yield prefix + entry.name


def readable(name: str) -> str:
    """Spell a file's name as a table would, under any locale. macOS spells accents in its own way."""
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace"))


def is_image(folder: Path, name: str) -> bool:
    """Tell an image by its extension where that is a known one, else by its content."""
    extension = name.rpartition(".")[2].lower()
    if _IMAGES.fullmatch(extension):
        return True
    return not _NOT_IMAGES.fullmatch(extension) and looks_like_image(folder / name)


def has_image_extension(name: str) -> bool:
    return "." in name and bool(_IMAGES.fullmatch(name.rpartition(".")[2].lower()))


def looks_like_image(file: Path | IO[bytes]) -> bool:
    try:
        with Image.open(file, formats=("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP")):
            return True
    except (ValueError, Image.DecompressionBombError):  # an image, though beyond one of Pillow's limits
        return True
    except OSError:
        return False


class Names:
    """Strings in one buffer. A list's reference counts would make each forked worker copy it."""

    def __init__(self, names: Iterable[str]) -> None:
        self._text = bytearray()

        def append(name: str) -> int:
            self._text += name.encode("utf-8", "surrogateescape")
            return len(self._text)

        self._bounds = np.append(0, np.fromiter(map(append, names), np.int64))

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, row: int) -> str:
        return os.fsdecode(self.encoded(row))

    def encoded(self, row: int) -> bytes:
        return bytes(self._text[self._bounds[row] : self._bounds[row + 1]])


class ListedFiles:
    """A store of files that their names identify. `locate` turns a name into a path."""

    def __init__(self, names: Names, locate: Callable[[str], str]) -> None:
        self.names = names
        self.locate = locate

    def __len__(self) -> int:
        return len(self.names)

    def where(self, row: int) -> str:
        return self.locate(self.names[row])

    def read(self, row: int) -> bytes:
        with open(self.where(row), "rb") as file:
            return file.read()

    def keys(self, rows: Integers) -> Iterable[bytes]:
        return map(self.names.encoded, rows)

    def digests(self, rows: Integers) -> Iterable[bytes]:
        paths = [self.where(row) for row in rows.tolist()]
        return contents_of(paths, f"{paths[:1]} {len(paths)}").digests.tolist()

    def name(self, row: int) -> str:
        return self.names[row]

    def missing(self, rows: Integers) -> Iterator[str]:
        """Yield the paths in `rows` that are no files. On a network disk, listing folders is faster."""
        wanted = defaultdict(list)
        for row in rows:
            folder, _, name = self.where(row).rpartition("/")
            wanted[folder].append(name)
        for folder, names in wanted.items():
            present = _files_in(folder)
            unlisted = (f"{folder}/{name}" for name in names if name not in present)
            yield from (path for path in unlisted if not os.path.isfile(path))


class FoundFiles(ListedFiles):
    """A store of files under `root`. Their content identifies them, as anyone's folder may hold a `0.jpg`."""

    def __init__(self, root: Path, names: Iterable[str]) -> None:
        super().__init__(Names(names), f"{root}/".__add__)
        self.root = root

    @cached_property
    def contents(self) -> Contents:
        return contents_of([self.where(row) for row in range(len(self))], str(self.root))

    def digests(self, rows: Integers) -> Iterable[bytes]:
        return self.contents.digests[rows].tolist()

    def keys(self, rows: Integers) -> Iterable[bytes]:
        return self.digests(rows)

    def peaks(self, rows: Integers) -> Integers:
        return self.contents.peaks[rows].astype(np.int64)


def require_files(store: ListedFiles, rows: Integers, what: str, remedy: str) -> None:
    """Count and name the files that are missing."""
    if missing := list(store.missing(rows)):
        shown = "".join(f"\n  {path}" for path in missing[:5]) + ("\n  ..." if len(missing) > 5 else "")
        verb = "is" if len(missing) == 1 else "are"
        raise UserError(
            f"{len(missing):,} of the {len(rows):,} images {what} {verb} missing:{shown}\n{remedy}"
        )


def _files_in(folder: str) -> set[str]:
    try:
        return {entry.name for entry in os.scandir(folder) if entry.is_file()}
    except (OSError, ValueError):
        return set()
