"""ImageNet-LT and Places-LT: data sets that lists of file names define."""

from functools import cache, partial
from pathlib import Path

import numpy as np

from ltssl.data.image_set import Integers
from ltssl.data.longtail import Cut, Profile, Ratio, Seed, Share, Shots, few_shot, groups_by_count
from ltssl.data.readers import list_downloads, unpacked
from ltssl.data.readers.split_lists import ImageList, make_list, read_list
from ltssl.data.roots import nothing_usable
from ltssl.data.splits import Splits
from ltssl.data.stand_ins import Outline
from ltssl.errors import UserError
from ltssl.registry import DATASETS


class _Listed:
    name: str
    folder: str
    conventions: unpacked.Conventions
    lists: dict[str, list_downloads.Published]
    published: tuple[int, int, int]  # the classes, training images and test images of those lists

    def __init__(
        self,
        root: str | None = None,
        imbalance_ratio: Ratio | None = None,
        profile: Profile = "exp",
        subsample: Share = 1.0,
        split_seed: Seed = 0,
        probe_shots: Shots | None = None,
        train_list: str | None = None,
        probe_list: str | None = None,
        test_list: str | None = None,
    ) -> None:
        self.root = root
        self.cut = Cut(imbalance_ratio, profile, subsample, split_seed)
        self.probe_shots = probe_shots
        self.given = {"train": train_list, "probe": probe_list, "test": test_list}

    def outline(self) -> Outline:
        classes, train, test = self.published
        train, probe = round(train * self.cut.subsample), classes * list_downloads.PROBE_SHOTS
        return Outline(self.folder, classes, train, probe, test)

    def load(self) -> Splits:
        root = self.conventions.root(self.root, self.folder, all(self.given.values()))
        images = partial(self.conventions.images, root)
        everything = cache(partial(self._scan, root))
        shots = self.probe_shots or "all"

        new_split = self.cut.ratio is not None and not self.given["train"]
        train = everything() if new_split else self._list("train")
        rows, groups = self.cut.apply(train.labels, len(train.class_names), groups_by_count)
        train_set = images(train, rows, train.labels[rows])

        more_shots = self.probe_shots is not None and (shots == "all" or shots > list_downloads.PROBE_SHOTS)
        probe = everything() if more_shots and not self.given["probe"] else self._list("probe")
        rows, labels = self._join("probe", probe, train)
        chosen = np.sort(few_shot(labels, shots, self.cut.seed))
        probe_set = images(probe, rows[chosen], labels[chosen])

        test = self._list("test")
        test_set = images(test, *self._join("test", test, train))
        counts = self.cut.long_tail(train.labels, len(train.class_names)).tolist()
        return Splits(self.name, train_set, probe_set, test_set, train.class_names, groups, counts)

    def _list(self, role: str) -> ImageList:
        return read_list(list_downloads.fetch(self.lists[role], role, self.given[role]))

    def _scan(self, root: Path) -> ImageList:
        """Return the whole training set, as if listed."""
        for location in self.conventions.locations(root, "train"):
            if images := sorted(location.images()):
                numbers = {owner: n for n, owner in enumerate(dict.fromkeys(owner for owner, _ in images))}
                entries = ((0, f"train/{owner}/{file}", numbers[owner]) for owner, file in images)
                return make_list(location.folder, entries)
        raise nothing_usable(root, self.conventions.expected)

    def _join(self, role: str, listed: ImageList, train: ImageList) -> tuple[Integers, Integers]:
        """Return rows and labels. Default images are narrowed to the training classes; a user's must fit."""
        rows = np.arange(len(listed.labels))
        if not self.given[role]:
            rows = listed.rows_within(train) if train.folders else rows[:0]
            if len(rows) == 0:
                raise UserError(
                    f"{train.origin} shares no class folder with {listed.origin}. Set `data.{role}_list` too."
                )
        return rows, listed.labels_as_in(train, rows)


@DATASETS.register_module("imagenet_lt")
class ImageNetLT(_Listed):
    """ImageNet-LT's published lists (115,846 images), other lists, or a new cut of ImageNet."""

    name, folder = "imagenet_lt", "imagenet"
    published = 1000, 115_846, 50_000
    conventions, lists = unpacked.IMAGENET, list_downloads.IMAGENET


@DATASETS.register_module("places_lt")
class PlacesLT(_Listed):
    """Places-LT's published lists (62,500 images), other lists, or a new cut of Places365."""

    name, folder = "places_lt", "places365"
    published = 365, 62_500, 36_500
    conventions, lists = unpacked.PLACES, list_downloads.PLACES
