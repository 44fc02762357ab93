"""From the paths that a table lists to the images that they name, in linear time."""

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from unicodedata import normalize
from urllib.parse import unquote

import numpy as np

from ltssl.data.image_set import Integers
from ltssl.data.readers.image_files import IMAGE_EXTENSIONS

MISSING, AMBIGUOUS = -1, -2
Form = Callable[[str], str]
_LONGEST = 4096  # of a path
# A table may name the originals that the images were converted from.
_EXTENSION = re.compile(rf"\.(?:{IMAGE_EXTENSIONS}|dcm|dicom|nii|nii\.gz|svs|fits|dng|nef|cr2|npy)$")
_UPLOAD = re.compile("^[0-9a-f]{8}-")  # a labelling tool puts a random number before each name


def clean_path(text: str) -> str:
    if "://" in text or "?d=" in text:  # an address, as labelling tools write
        text = "/" + unquote(text.replace("?d=", "").partition("?")[0]).rpartition("://")[2].lstrip("/")
    return posixpath.normpath(normalize("NFC", text).replace("\\", "/"))


def _stem(path: str) -> str:
    """Return `path` in lower case, without its extension or the zeros that a spreadsheet drops from 007."""
    folder, slash, name = path.casefold().rpartition("/")
    stem = _UPLOAD.sub("", _EXTENSION.sub("", name))
    return folder + slash + (stem.lstrip("0") or "0" if stem.isdecimal() else stem)


def _endings(path: str) -> Iterator[str]:
    """Yield `path`, and then without each further folder."""
    while path:
        yield path
        path = path.partition("/")[2]


class Finder:
    """Finds listed paths among `images`, which start at the root."""

    def __init__(self, images: list[str]) -> None:
        self.images = images
        self._indexes: dict[tuple[Form, bool], dict[str, int]] = {}

    def knows(self, text: str) -> bool:
        """Say whether some image has the file name that `text` ends in."""
        return bool(text) and _stem(clean_path(text[-_LONGEST:]).rpartition("/")[2]) in self._stems

    @cached_property
    def _stems(self) -> set[str]:
        return set(map(_stem, {path.rpartition("/")[2] for path in self.images}))

    def locate(self, paths: list[str], folders: list[str]) -> Integers:
        """Return each path's image, or `MISSING` or `AMBIGUOUS`. Paths may start in any of the `folders`.

        One way of matching serves the whole table, so that a missing a/1.jpg does not become b/1.jpg: the
        strictest that finds about as many images as any other.
        """
        ways: list[Callable[[str], int]] = []
        for form in (str, _stem):
            ways += [partial(self._within, form, folder) for folder in dict.fromkeys(folders)]
            ways += [partial(self._with_more_folders, form), partial(self._with_fewer_folders, form)]
        sample, found = [clean_path(path) for path in paths[:: len(paths) // 1000 + 1]], []
        for way in ways:
            found.append(sum(way(path) >= 0 for path in sample))
            if found[-1] == len(sample):
                break
        good = (way for way, count in zip(ways, found, strict=False) if count > 0.9 * max(found))
        way = next(good, self._by_ending)
        images = np.array([way(clean_path(path)) for path in paths], np.int64)
        self._refuse_rivals(paths, images)
        return images

    def _refuse_rivals(self, paths: list[str], images: Integers) -> None:
        """Mark a path as ambiguous if one from another folder has claimed its image."""
        claims = np.bincount(images[images >= 0], minlength=len(self.images))
        owners: dict[int, list[str]] = {}
        for row in np.flatnonzero((images >= 0) & (claims[images.clip(0)] > 1)).tolist():
            folder = clean_path(paths[row]).split("/")[-2:-1]
            if owners.setdefault(images[row], folder) != folder:
                images[row] = AMBIGUOUS

    def _index(self, form: Form, endings: bool = False) -> dict[str, int]:
        if (form, endings) not in self._indexes:
            index = self._indexes[form, endings] = {}
            for image, path in enumerate(map(form, self.images)):
                for key in _endings(path) if endings else (path,):
                    index[key] = AMBIGUOUS if key in index else image
        return self._indexes[form, endings]

    def _within(self, form: Form, folder: str, path: str) -> int:
        return self._index(form).get(form(posixpath.normpath(posixpath.join(folder, path))), MISSING)

    def _with_more_folders(self, form: Form, path: str) -> int:
        index = self._index(form)
        return next((index[key] for key in _endings(form(path)) if key in index), MISSING)

    def _with_fewer_folders(self, form: Form, path: str) -> int:
        return self._index(form, endings=True).get(form(path), MISSING)

    def _by_ending(self, path: str) -> int:
        """Match the longest ending that some image shares, as when a folder has been renamed."""
        index = self._index(_stem, endings=True)
        return next((index[key] for key in _endings(_stem(path)) if key in index), MISSING)
