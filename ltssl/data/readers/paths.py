"""From the paths that a file lists to the images that they name, in linear time."""

import filecmp
import math
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from unicodedata import normalize
from urllib.parse import unquote

from ltssl.data.readers.image_files import IMAGE_EXTENSIONS
from ltssl.data.readers.words import readable, split_of_path

Match = tuple[int, list[int]]  # how many names at the ends of the paths agree, and the images that do so well
_LONGEST = 4096  # of a path
# A table may name the originals that the images were converted from.
_EXTENSION = re.compile(rf"\.(?:{IMAGE_EXTENSIONS}|dcm|dicom|nii|nii\.gz|svs|fits|dng|nef|cr2|npy)$", re.I)


def clean_path(text: str) -> str:
    if "://" in text or "?d=" in text:  # an address, as labelling tools write
        text = "/" + unquote(text.replace("?d=", "").partition("?")[0]).rpartition("://")[2].lstrip("/")
    text = text[1:] if re.match(r"'[-=+@]", text) else text  # so that a spreadsheet takes it for no formula
    return posixpath.normpath(normalize("NFC", text).replace("\\", "/"))


def _stem(name: str) -> str:
    """A spreadsheet drops the zeros of 007."""
    stem = _EXTENSION.sub("", name)
    return stem.lstrip("0") if stem.isdecimal() else stem


def _unprefixed(name: str) -> str:
    """A labelling tool puts a random number before each upload's name."""
    return re.sub("^[0-9a-f]{8}-", "", name)


class Finder:
    """Finds listed paths among `images`, the paths under `root`. Listed images outside it are appended."""

    def __init__(self, root: Path, images: list[str]) -> None:
        self.root, self.images = root, list(images)
        self._numbers = {readable(path): image for image, path in enumerate(images)}
        self._indexes: dict[Callable[[str], str], dict[str, list[int]]] = {}

    def knows(self, text: str) -> bool:
        """Whether some image has the file name that `text` ends in."""
        name = clean_path(text[-_LONGEST:]).rpartition("/")[2].casefold()
        return bool(text) and (_stem(name) in self._stems or _stem(_unprefixed(name)) in self._stems)

    @cached_property
    def _stems(self) -> set[str]:
        return {_stem(path.rpartition("/")[2].casefold()) for path in self._numbers}

    def locate(self, paths: list[str], folders: list[str], splits: list[str]) -> list[list[int]]:
        """The images that each of the cleaned `paths` could mean. They may start from any of the `folders`.

        Where a path fits several images, the folders and then its row's entry in `splits` decide.
        """
        exact = ([self._at(folder, path) for path in paths] for folder in dict.fromkeys(folders))
        found = min(exact, key=lambda images: images.count([]))
        # Beside paths that start at the root, another such path is missing, and not some other image.
        anchored = any(found)
        rows = [row for row, path in enumerate(paths) if not (found[row] or (anchored and _is_local(path)))]
        for form in (str, _stem, _unprefixed) if rows else ():
            ends = {row: paths[row].casefold().split("/")[::-1] for row in rows}
            matches = self._by_ending(ends, form)
            scopes: dict[tuple[str, str], list[int]] = defaultdict(list)
            for row in (row for row in matches if len(matches[row][1]) > 1):
                scopes[folders[0], splits[row]].append(row)
            for (folder, split), unsure in scopes.items():
                for fits in (_within(folder), _in_split(split)):
                    narrowed = self._by_ending({row: ends[row] for row in unsure}, form, fits)
                    matches |= {row: it for row, it in narrowed.items() if it[0] == matches[row][0]}
                    unsure = [row for row in unsure if len(matches[row][1]) > 1]
            if matches:
                for row, images in self._trusted(matches, ends, anchored).items():
                    found[row] = images
                break
        return [
            images[:1] if 1 < len(images) < 5 and self._are_copies(images) else images for images in found
        ]

    def _are_copies(self, images: list[int]) -> bool:
        first, *others = (self.root / self.images[image] for image in images)
        return all(
            first.is_file() and it.is_file() and filecmp.cmp(first, it, shallow=False) for it in others
        )

    def _at(self, folder: str, name: str) -> list[int]:
        path = posixpath.normpath(posixpath.join(folder, name)) if folder else name
        if posixpath.isabs(path) or path.startswith("../"):
            path = posixpath.normpath(posixpath.join(self._start, path)).removeprefix(self._start)
            if posixpath.isabs(path) and path not in self._numbers and os.path.isfile(path):
                self._numbers[path] = len(self.images)
                self.images.append(os.path.relpath(path, self.root))
        return [self._numbers[path]] if path in self._numbers else []

    @cached_property
    def _start(self) -> str:
        return posixpath.join(readable(os.path.abspath(self.root)), "")

    @cached_property
    def _ends(self) -> list[list[str]]:
        return [path.casefold().split("/")[::-1] for path in self._numbers]

    def _by_ending(
        self,
        ends: dict[int, list[str]],
        form: Callable[[str], str],
        fits: Callable[[str], bool] | None = None,
    ) -> dict[int, Match]:
        """Rows and images are divided by file name, and then by each folder above it while some agree."""
        if form not in self._indexes:
            self._indexes[form] = _divided(range(len(self._ends)), lambda image: form(self._ends[image][0]))
        index, matches = self._indexes[form], dict[int, tuple[int, list[int]]]()
        names = _divided(ends, lambda row: form(ends[row][0]))
        work = [(1, rows, index.get(name, [])) for name, rows in names.items()]
        if fits:
            work = [(1, rows, [it for it in images if fits(self.images[it])]) for _, rows, images in work]
        while work:
            depth, rows, images = work.pop()
            inner = _divided(images, lambda image: "".join(self._ends[image][depth : depth + 1]))  # noqa: B023
            for name, own in _divided(rows, lambda row: "".join(ends[row][depth : depth + 1])).items():  # noqa: B023
                if name and name in inner:
                    work.append((depth + 1, own, inner[name]))
                elif images:
                    matches |= dict.fromkeys(own, (depth, inner.get("", images)))
        return matches

    def _trusted(
        self, matches: dict[int, Match], ends: dict[int, list[str]], anchored: bool
    ) -> dict[int, list[int]]:
        """A missing a/1.jpg must not become b/1.jpg, so a match may be no worse than the file's usual one."""

        def whole(row: int) -> bool:
            return matches[row][0] in (len(ends[row]), len(self._ends[matches[row][1][0]]))

        depths = [depth for depth, _ in matches.values()]
        usual = math.inf if anchored or any(map(whole, matches)) else sorted(depths)[len(depths) // 2]
        kept = {row: it for row, it in matches.items() if whole(row) or it[0] >= usual}
        claims: dict[int, set[tuple[str, ...]]] = defaultdict(set)
        for row, (_, images) in kept.items():
            if len(images) == 1:
                claims[images[0]].add(tuple(ends[row][: kept[row][0] + 1]))
        return {row: images for row, (_, images) in kept.items() if len(claims[images[0]]) < 2 or images[1:]}


def _is_local(path: str) -> bool:
    return not re.match(r"/|\.\./|[A-Za-z]:/|~", path)


def _within(folder: str) -> Callable[[str], bool]:
    return lambda path: path.startswith(f"{folder}/")


def _in_split(split: str) -> Callable[[str], bool]:
    return lambda path: split_of_path(posixpath.dirname(path)) == split


def _divided(items: Iterable[int], key: Callable[[int], str]) -> dict[str, list[int]]:
    parts = defaultdict(list)
    for item in items:
        parts[key(item)].append(item)
    return parts
