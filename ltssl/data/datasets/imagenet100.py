"""ImageNet-100-LT, as SDCLR's lists define it."""

from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from ltssl.data.datasets.listed import listed_set
from ltssl.data.longtail import Seed, Shots, few_shot, groups_by_count, require_balanced
from ltssl.data.readers import unpacked
from ltssl.data.readers.list_downloads import IMAGENET100, fetch
from ltssl.data.readers.split_lists import ImageList, read_list
from ltssl.data.roots import find_root, nothing_usable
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
        self.given = {
            "train": train_list,
            "probe": probe_list,
            "test": test_list,
            "validation": validation_list,
        }

    def outline(self) -> Outline:
        return Outline("imagenet", 100, 12_205, 128_000, 5000)

    def load(self) -> Splits:
        root = find_root(self.root, "imagenet", unpacked.IMAGENET.expected)
        unpacked.IMAGENET.refuse_archives(root)
        if not (unpacked.IMAGENET.locations(root, "train") or self.given["train"]):
            raise nothing_usable(root, unpacked.IMAGENET.expected)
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
            return listed_set(unpacked.IMAGENET, root, listed, rows, labels[rows])

        parts = (
            part("train"),
            part("probe", "few" if self.probe_shots == _FEW_SHOTS else "probe"),
            part("test"),
        )
        about = tail.class_names, groups_by_count(counts), counts.tolist()
        return Splits("imagenet100_lt", *parts, *about, listed_validation=partial(part, "validation"))

    def _list(self, role: str, published: str | None = None) -> ImageList:
        given = self.given[role]
        return read_list(Path(given) if given else fetch(IMAGENET100[published or role], f"data.{role}_list"))
