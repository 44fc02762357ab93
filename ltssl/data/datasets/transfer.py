"""Labelled data sets to fine-tune on. `train` is the labelled training part."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ltssl.data.image_set import ArraySet, ImageSet
from ltssl.data.longtail import Cut, Seed, Shots
from ltssl.data.readers.image_files import ListedFiles, Names, require_files
from ltssl.data.roots import find_root, nothing_usable
from ltssl.data.splits import Splits, cut_splits
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.errors import UserError
from ltssl.registry import DATASETS


class _Transfer(ABC):
    name: str
    folder: str
    """The folder that the data set unpacks into. The root is that folder or its parent."""
    contents: str

    def __init__(self, root: str | None = None, split_seed: Seed = 0, probe_shots: Shots = "all") -> None:
        self.root = root
        self.cut = Cut(None, seed=split_seed)
        self.probe_shots = probe_shots

    def load(self) -> Splits:
        expected = f"{self.folder}/ with {self.contents}"
        root = find_root(self.root, self.name, expected)
        if (root / self.folder).is_dir():
            parent = root
        elif root.name == self.folder:
            parent = root.parent
        else:
            raise nothing_usable(root, expected)
        try:
            train, class_names = self.read(parent, train=True)
            test, _ = self.read(parent, train=False)
        except (OSError, RuntimeError, ValueError, LookupError) as error:
            reason = "its files are missing or damaged" if isinstance(error, RuntimeError) else error
            raise UserError(
                f"Cannot read {parent / self.folder}: {reason}. It should hold {self.contents}, as published."
            ) from None
        return cut_splits(self.name, train, test, class_names, self.cut, self.probe_shots)

    @abstractmethod
    def read(self, parent: Path, train: bool) -> tuple[ImageSet, list[str]]:
        """Return one part, and the class names."""

    def files(self, parent: Path, samples: Iterable[tuple[str | Path, int]]) -> StreamedSet:
        base = parent / self.folder
        paths, labels = zip(*samples, strict=True)
        store = ListedFiles(
            Names(Path(path).relative_to(base).as_posix() for path in paths), f"{base}/".__add__
        )
        images = StreamedSet(store, np.array(labels, dtype=np.int64))
        require_files(store, images.rows, f"of {self.name}", "Unpack the data set again.")
        return images


@DATASETS.register_module("stl10")
class STL10(_Transfer):
    """STL-10's 5,000 labelled training images, for transfer."""

    name, folder, contents = "stl10", "stl10_binary", "the .bin files and class_names.txt"

    def read(self, parent: Path, train: bool) -> tuple[ImageSet, list[str]]:
        from torchvision import datasets

        part = datasets.STL10(parent, "train" if train else "test")
        names = (parent / self.folder / part.class_names_file).read_text(encoding="utf-8").split()
        return ArraySet(part.data, part.labels), names


@DATASETS.register_module("cub200")
class CUB200(_Transfer):
    """Caltech-UCSD Birds-200-2011, for transfer."""

    name, folder = "cub200", "CUB_200_2011"
    contents = "images/, images.txt, image_class_labels.txt, train_test_split.txt and classes.txt"

    def read(self, parent: Path, train: bool) -> tuple[ImageSet, list[str]]:
        base = parent / self.folder

        def table(name: str) -> dict[str, str]:
            lines = (base / f"{name}.txt").read_text(encoding="utf-8-sig").splitlines()
            return dict(line.strip().split(None, 1) for line in lines if line.strip())

        labels, trains = table("image_class_labels"), table("train_test_split")
        samples = [
            (base / "images" / path, int(labels[image]) - 1)
            for image, path in table("images").items()
            if (trains[image] == "1") == train
        ]
        return self.files(parent, samples), list(table("classes").values())


@DATASETS.register_module("stanford_cars")
class StanfordCars(_Transfer):
    """Stanford Cars, for transfer."""

    name, folder = "stanford_cars", "stanford_cars"
    contents = "cars_train/, cars_test/, devkit/ and cars_test_annos_withlabels.mat"

    def read(self, parent: Path, train: bool) -> tuple[ImageSet, list[str]]:
        from torchvision import datasets

        part = datasets.StanfordCars(parent, "train" if train else "test", loader=str)
        return self.files(parent, (part[i] for i in range(len(part)))), part.classes


@DATASETS.register_module("oxford_pets")
class OxfordPets(_Transfer):
    """Oxford-IIIT Pets, for transfer."""

    name, folder, contents = "oxford_pets", "oxford-iiit-pet", "images/ and annotations/"

    def read(self, parent: Path, train: bool) -> tuple[ImageSet, list[str]]:
        from torchvision import datasets

        part = datasets.OxfordIIITPet(parent, "trainval" if train else "test")
        # It takes no `loader`, so there is no public way to the paths.
        return self.files(parent, zip(part._images, part._labels, strict=True)), part.classes


@DATASETS.register_module("aircraft")
class Aircraft(_Transfer):
    """FGVC-Aircraft's 100 variants, for transfer."""

    name, folder, contents = "aircraft", "fgvc-aircraft-2013b", "data/images/ and the lists in data/"

    def read(self, parent: Path, train: bool) -> tuple[ImageSet, list[str]]:
        from torchvision import datasets

        part = datasets.FGVCAircraft(parent, "trainval" if train else "test", loader=str)
        return self.files(parent, (part[i] for i in range(len(part)))), part.classes
