"""Finding the files of a split list in ImageNet or Places, however these were unpacked."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ltssl.data.readers.image_files import Names, is_image, walk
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


@dataclass(frozen=True)
class Unpacked:
    """Turns a list's names into paths. A name outside the known parts is relative to `root`."""

    root: Path
    parts: dict[str, Location]

    def __call__(self, name: str) -> str:
        part, _, rest = name.partition("/")
        return self.parts[part].path(rest) if part in self.parts else os.path.join(self.root, name)

    @property
    def full_size(self) -> bool:
        """Whether it reads Places' originals, whose pixels differ from those of the 256 px release."""
        return any("_large" in Path(location.folder).name for location in self.parts.values())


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

    def layout(self, root: Path, names: Names) -> Unpacked:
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
        return Unpacked(root, chosen)

    def refuse_archives(self, root: Path) -> None:
        """Say how to unpack the training images, if that has not been done."""
        for location in self.locations(root, "train"):
            packed = [tar for tar in Path(location.folder).glob("n*.tar") if not tar.with_suffix("").is_dir()]
            if packed:
                raise UserError(
                    f"{location.folder} still holds {len(packed):,} .tar files, one a class. Unpack them:\n"
                    f'  cd "{location.folder}" && for f in n*.tar; do '
                    'mkdir -p "${f%.tar}" && tar -xf "$f" -C "${f%.tar}"; done'
                )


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
