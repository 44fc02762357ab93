"""ImageNet-100-LT, as SDCLR's lists define it."""

from functools import partial
from typing import Literal

import numpy as np

from ltssl.data.longtail import Seed, Shots, few_shot, groups_by_count, require_balanced
from ltssl.data.readers.list_downloads import IMAGENET100, fetch
from ltssl.data.readers.split_lists import ImageList, read_list
from ltssl.data.readers.unpacked import IMAGENET
from ltssl.data.splits import Splits
from ltssl.data.stand_ins import Outline
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.registry import DATASETS

_FEW_SHOTS = 12


@DATASETS.register_module("imagenet100_lt")
class ImageNet100LT:
    """ImageNet-100-LT's published lists (12,205 images), or its balanced control."""

    def __init__(
        self,
        root: str | None = None,
        profile: Literal["exp", "balanced"] = "exp",
        split_seed: Seed = 0,
        probe_shots: Shots = "all",
        train_list: str | None = None,
        probe_list: str | None = None,
        test_list: str | None = None,
        validation_list: str | None = None,
    ) -> None:
        self.root, self.profile, self.seed, self.probe_shots = root, profile, split_seed, probe_shots
        self.given = dict(train=train_list, probe=probe_list, test=test_list, validation=validation_list)

    def outline(self) -> Outline:
        return Outline("imagenet", 100, 12_205, 128_000, 5000)

    def load(self) -> Splits:
        root = IMAGENET.root(self.root, "imagenet", bool(self.given["train"]))
        train = self._list("train", "balanced" if self.profile == "balanced" else "train")
        if self.profile == "balanced":
            require_balanced(np.bincount(train.labels), train.origin)
        # A balanced control has the classes and the groups of the long tail.
        tail = train if self.profile == "exp" or self.given["train"] else self._list("train")
        counts = np.bincount(tail.labels)

        def part(role: str, published: str | None = None) -> StreamedSet:
            listed = train if role == "train" else self._list(role, published)
            labels = listed.labels_as_in(tail, rows := np.arange(len(listed.labels)))
            if role == "probe":
                rows = np.sort(few_shot(labels, self.probe_shots, self.seed))
            return IMAGENET.images(root, listed, rows, labels[rows])

        probe = part("probe", "few" if self.probe_shots == _FEW_SHOTS else "probe")
        parts = part("train"), probe, part("test")
        about = tail.class_names, groups_by_count(counts), counts.tolist()
        return Splits("imagenet100_lt", *parts, *about, listed_validation=partial(part, "validation"))

    def _list(self, role: str, published: str | None = None) -> ImageList:
        return read_list(fetch(IMAGENET100[published or role], role, self.given[role]))
