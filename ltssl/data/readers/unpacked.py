"""Finding the files of a split list in ImageNet or Places, however these were unpacked."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from ltssl.data.image_set import Integers
from ltssl.data.readers.image_files import ListedFiles, Names, is_image, require_files, walk
from ltssl.data.readers.split_lists import ImageList
from ltssl.data.roots import find_root, nothing_usable
from ltssl.data.streaming.crops import DECODE
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.errors import UserError

Style = Literal["classes", "flat", "lettered"]

_SAMPLES = 64


@dataclass(frozen=True)
class Location:
    """A folder that stands for a list's `train/` or `val/`."""

    folder: str
    style: Style

    def path(self, name: str) -> str:
        """Return the file for `<class>/<file>`."""
        if self.style == "classes":
            return f"{self.folder}/{name}"
        owner, _, file = name.rpartition("/")
        if self.style == "flat":
            return f"{self.folder}/{file}"
        return f"{self.folder}/{owner[:1]}/{owner.replace('-', '/')}/{file}"

    def images(self) -> Iterator[tuple[str, str]]:
        """Yield (class, file name) of every image here."""
        folder = Path(self.folder)
        for name in walk(folder):
            *owner, file = name.split("/")[self.style == "lettered" :] or [""]
            if owner and (self.style == "lettered" or len(owner) == 1) and is_image(folder, name):
                yield "-".join(owner), file


def _path(root: Path, parts: dict[str, Location], name: str) -> str:
    part, _, rest = name.partition("/")
    return parts[part].path(rest) if part in parts else os.path.join(root, name)


@dataclass(frozen=True)
class Conventions:
    """The folders that a data set may come in, most usual first."""

    expected: str
    wrappers: tuple[str, ...]
    parts: dict[str, tuple[tuple[str, Style], ...]]

    def locations(self, root: Path, part: str) -> list[Location]:
        """Return the locations of `part` that exist."""
        bases = [root, *(root / wrapper for wrapper in self.wrappers)]
        if any(root.name == folder for options in self.parts.values() for folder, _ in options):
            bases.append(root.parent)
        options = [(base / folder, style) for base in bases for folder, style in self.parts[part]]
        return [Location(str(folder), style) for folder, style in options if folder.is_dir()]

    def images(self, root: Path, listed: ImageList, rows: Integers, labels: Integers) -> StreamedSet:
        """Return the `rows` of a list, whose files must all exist."""
        parts = self._choose(root, listed.names)
        store = ListedFiles(listed.names, partial(_path, root, parts))  # workers may need to pickle it
        remedy = f"Restore them, or pass --data-root with a folder that holds {self.expected}."
        require_files(store, rows, f"in {listed.origin}", remedy)
        # The pixels of Places' originals differ from those of its 256 px release.
        full_size = any("_large" in Path(location.folder).name for location in parts.values())
        return StreamedSet(store, labels, rows, f"{DECODE}; full-size Places" if full_size else DECODE)

    def _choose(self, root: Path, names: Names) -> dict[str, Location]:
        """Choose for each part the location that holds the most of a sample of `names`."""
        samples: dict[str, list[str]] = {}
        for row in range(len(names)):
            part, _, rest = names[row].partition("/")
            if part in self.parts and (part not in samples or row % (len(names) // _SAMPLES + 1) == 0):
                samples.setdefault(part, []).append(rest)
        chosen = {}
        for part, sample in samples.items():
            if options := self.locations(root, part):
                hits = [sum(os.path.isfile(option.path(name)) for name in sample) for option in options]
                chosen[part] = options[hits.index(max(hits))]
        return chosen

    def root(self, given: str | None, name: str, own_lists: bool) -> Path:
        """Return the data set's root. Only the user's `own_lists` can do without the usual folders."""
        root = find_root(given, name, self.expected)
        if not (locations := self.locations(root, "train")) and not own_lists:
            raise nothing_usable(root, self.expected)
        for location in locations:
            packed = [tar for tar in Path(location.folder).glob("n*.tar") if not tar.with_suffix("").is_dir()]
            if packed:
                raise UserError(
                    f"{location.folder} still holds {len(packed):,} .tar files, one a class. Unpack them:\n"
                    f'  cd "{location.folder}" && for f in n*.tar; do '
                    'mkdir -p "${f%.tar}" && tar -xf "$f" -C "${f%.tar}"; done'
                )
        return root


IMAGENET = Conventions(
    "ImageNet's unpacked train/<class>/ and val/ (flat or in class folders), or Kaggle's ILSVRC/",
    ("ILSVRC/Data/CLS-LOC", "Data/CLS-LOC", "CLS-LOC"),
    {
        "train": (("train", "classes"), ("ILSVRC2012_img_train", "classes")),
        "val": (("val", "classes"), ("val", "flat"), ("ILSVRC2012_img_val", "flat")),
    },
)
INATURALIST = Conventions(
    "iNaturalist 2018's unpacked train_val2018/, train2018.json and val2018.json",
    (),
    {"train_val2018": (("train_val2018", "classes"),)},
)
PLACES = Conventions(
    "Places365's unpacked train/<class>/ and val/<class>/, or data_256/ and val_256/, "
    "or data_large/ and val_large/",
    ("places365_standard",),
    {
        "train": (
            ("train", "classes"),
            ("data_256", "lettered"),
            ("data_256_standard", "lettered"),
            ("data_large", "lettered"),
            ("data_large_standard", "lettered"),
        ),
        "val": (("val", "classes"), ("val", "flat"), ("val_256", "flat"), ("val_large", "flat")),
    },
)
