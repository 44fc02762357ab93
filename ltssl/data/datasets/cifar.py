"""CIFAR-10-LT and CIFAR-100-LT, from the original archives, parquet files or class folders."""

import tempfile
from functools import lru_cache
from http.client import HTTPException
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from filelock import FileLock
from pydantic import Field

from ltssl.arguments import Added
from ltssl.data.datasets.cifar_splits import IndexFiles
from ltssl.data.image_set import ArraySet, ImageSet, Integers
from ltssl.data.layout import Layout
from ltssl.data.longtail import Cut, Profile, Ratio, Seed, Share, Shots
from ltssl.data.readers.own_images import read_images
from ltssl.data.readers.parquet import LoadedShards
from ltssl.data.roots import default_root, find_root, nothing_usable
from ltssl.data.splits import Splits, Uncut, cut_splits
from ltssl.data.stand_ins import Outline
from ltssl.data.streaming.streamed_set import StreamedSet, opened
from ltssl.errors import UserError
from ltssl.registry import DATASETS

_SIDE = 32
_ARCHIVES = {
    10: ("cifar-10-python.tar.gz", "cifar-10-batches-py"),
    100: ("cifar-100-python.tar.gz", "cifar-100-python"),
}

Parts = tuple[Uncut, ImageSet, list[str]]


class _Cifar:
    classes: int

    def __init__(
        self,
        root: str | None = None,
        imbalance_ratio: Ratio = 100,
        profile: Profile = "exp",
        subsample: Share = 1.0,
        split_seed: Seed = 0,
        probe_shots: Shots = "all",
        published_split: Added[Annotated[int, Field(ge=1, le=5)] | None] = None,
        train_list: Added[str | None] = None,
        probe_list: Added[str | None] = None,
        validation_list: Added[str | None] = None,
    ) -> None:
        given = {"train": train_list, "probe": probe_list, "validation": validation_list}
        self.indices = IndexFiles(
            self.classes, published_split, {role: path for role, path in given.items() if path}
        )
        cutting = imbalance_ratio != 100 or subsample != 1 or profile not in ("exp", "balanced")
        if (published_split or train_list) and cutting:
            raise UserError(
                "`data.published_split` and `data.train_list` fix the training images. Leave "
                "`data.imbalance_ratio` and `data.subsample` out, and `data.profile` unless it is balanced."
            )
        self.root = root
        self.cut = Cut(imbalance_ratio, profile, subsample, split_seed)
        self.cut.check(50_000 // self.classes)
        self.probe_shots = probe_shots

    def outline(self) -> Outline:
        train = int(self.cut.long_tail(np.arange(50_000) % self.classes, self.classes).sum())
        return Outline(f"cifar{self.classes}", self.classes, train, 50_000, 10_000, (_SIDE, _SIDE), True)

    def load(self) -> Splits:
        name = f"cifar{self.classes}"
        root = (
            default_root(name) if self.root is None else find_root(self.root, name, _expected(self.classes))
        )
        parts = _read(root, self.classes, download=self.root is None)
        if self.indices.split is None and not self.indices.given:
            return cut_splits(f"{name}_lt", *parts, self.cut, self.probe_shots)
        return self.indices.splits(*parts, self.cut, self.probe_shots)


@DATASETS.register_module("cifar10_lt")
class Cifar10LT(_Cifar):
    """CIFAR-10 with a long tail: 12,406 images at ratio 100."""

    classes = 10


@DATASETS.register_module("cifar100_lt")
class Cifar100LT(_Cifar):
    """CIFAR-100 with a long tail: 10,847 images at ratio 100."""

    classes = 100


def _expected(classes: int) -> str:
    archive, folder = _ARCHIVES[classes]
    return f"{archive}, {folder}/, train*.parquet and test*.parquet, or train/<class>/ and test/<class>/"


@lru_cache(maxsize=2)  # So that a sweep reads and decodes once.
def _read(root: Path, classes: int, download: bool) -> Parts:
    archive, folder = _ARCHIVES[classes]
    if root.name == folder and not (root / folder).is_dir():
        return _from_batches(root.parent, classes)
    if not any((root / name).exists() for name in (archive, folder)):
        if root.is_dir() and (parts := _from_images(root, classes)):
            return parts
        if not download:
            raise nothing_usable(root, _expected(classes))
    try:
        if (root / folder).is_dir():
            return _from_batches(root, classes)
        return _from_archive(root / archive, classes)
    except UserError:
        if not download:
            raise
    _download(root, classes)
    return _from_batches(root, classes)


def _torchvision(classes: int) -> Any:
    from torchvision import datasets

    return datasets.CIFAR10 if classes == 10 else datasets.CIFAR100


def _download(root: Path, classes: int) -> None:
    cifar = _torchvision(classes)
    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / ".download.lock"):  # Ranks and sweeps start together.
            cifar(root, download=True)
    except (OSError, RuntimeError, HTTPException) as error:
        raise UserError(
            f"CIFAR-{classes} is not in {root}, and the download failed ({error}). Save {cifar.url} in "
            f"that folder, or pass --data-root with a folder that holds {_expected(classes)}."
        ) from None


def _from_batches(parent: Path, classes: int) -> Parts:
    cifar = _torchvision(classes)
    try:  # torchvision checks each file's MD5 before it unpickles it.
        train, test = cifar(parent, train=True), cifar(parent, train=False)
    except RuntimeError:
        raise UserError(
            f"{parent / cifar.base_folder} is incomplete or damaged. Unpack {cifar.filename} again."
        ) from None
    pool, held_out = (ArraySet(part.data.transpose(0, 3, 1, 2), part.targets) for part in (train, test))
    return pool, held_out, train.classes


def _from_archive(archive: Path, classes: int) -> Parts:
    from torchvision.datasets.utils import check_integrity, extract_archive

    if not check_integrity(archive, _torchvision(classes).tgz_md5):
        raise UserError(f"{archive} is incomplete or damaged. Download {_torchvision(classes).url} again.")
    with tempfile.TemporaryDirectory() as scratch:  # The user's folder may be read-only.
        extract_archive(archive, scratch)
        return _from_batches(Path(scratch), classes)


def _from_images(root: Path, classes: int) -> Parts | None:
    if (read := read_images(root, Layout(group_column=False, exclude=[]), LoadedShards)) is None:
        return None
    found = read[0]
    found.findings.ask()
    train, test = (
        np.flatnonzero((found.rows["split"] == it) & (found.labels >= 0)) for it in ("train", "test")
    )
    if not (len(train) and len(test)):
        raise nothing_usable(root, _expected(classes))
    if len(found.class_names) != classes:
        raise UserError(
            f"{root} holds {len(found.class_names):,} classes, and CIFAR-{classes} has {classes}. "
            "Pass that data set's folder, or use a `folder` config for other images."
        )
    images = _Decoder(found.images.subset(test), found.labels[test]).subset(np.arange(len(test)))
    return _Decoder(found.images.subset(train), found.labels[train]), images, found.class_names


class _Decoder:
    """Decodes each image when it is first chosen."""

    def __init__(self, images: StreamedSet, labels: Integers) -> None:
        self.labels: Integers | None = labels
        self._store, self._rows = images.store, images.rows.tolist()
        self._pixels = np.empty((len(images), 3, _SIDE, _SIDE), np.uint8)
        self._done = np.zeros(len(images), bool)

    def subset(self, indices: Integers) -> ArraySet:
        for row in indices[~self._done[indices]].tolist():
            with opened(self._store, self._rows[row]) as picture:
                if picture.size != (_SIDE, _SIDE):
                    raise UserError(
                        f"{self._store.where(self._rows[row])} is {picture.size[0]}x{picture.size[1]} "
                        f"pixels, and CIFAR's are {_SIDE}x{_SIDE}. Use a `folder` config for other images."
                    )
                self._pixels[row] = picture.pixels().transpose(2, 0, 1)
        self._done[indices] = True
        return ArraySet(self._pixels[indices], None if self.labels is None else self.labels[indices])
