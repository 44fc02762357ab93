"""A user's own images."""

from typing import Annotated

import numpy as np
from pydantic import Field

from ltssl.data.longtail import Cut, Profile, Ratio, Seed, Share, Shots, draw
from ltssl.data.readers.folder_reader import read_collection
from ltssl.data.roots import find_root, nothing_usable
from ltssl.data.splits import Splits, cut_splits
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.errors import UserError
from ltssl.registry import DATASETS

_EXPECTED = "class folders (alone, or in train/ with val/ or test/), loose images, or parquet files"


@DATASETS.register_module("folder")
class Folder:
    """Your own images: class folders, a flat unlabelled folder, or Hugging Face style parquet."""

    def __init__(
        self,
        root: str | None = None,
        imbalance_ratio: Ratio | None = None,
        profile: Profile = "exp",
        subsample: Share = 1.0,
        split_seed: Seed = 0,
        probe_shots: Shots = "all",
        test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2,
        label_column: str | None = None,
    ) -> None:
        self.root = root
        self.cut = Cut(imbalance_ratio, profile, subsample, split_seed)
        self.probe_shots = probe_shots
        self.test_share = test_share
        self.label_column = label_column

    def load(self) -> Splits:
        root = find_root(self.root, "folder", _EXPECTED)
        found = read_collection(root, self.label_column)
        if found is None:
            raise nothing_usable(root, _EXPECTED)
        name = f"folder:{root.resolve().name}"
        pool, test = found.train, found.test
        if pool.labels is None:
            if self.cut.ratio is not None:
                raise UserError(
                    f"`data.imbalance_ratio` needs classes, and the images in {root} have no labels. "
                    "Sort them into class folders, or leave the ratio out."
                )
            rows, _ = self.cut.apply(np.zeros(len(pool), np.int64), 1)
            return Splits(name, pool.subset(rows), None, None, [], {})
        if test is None:
            pool, test = self._hold_out(pool)
        return cut_splits(name, pool, test, found.class_names, self.cut, self.probe_shots)

    def _hold_out(self, images: StreamedSet) -> tuple[StreamedSet, StreamedSet]:
        """Each class gives its share to the test part: at least one image, but never its last."""
        assert images.labels is not None
        counts = np.bincount(images.labels)
        wanted = np.maximum(1, np.round(counts * self.test_share).astype(np.int64))
        held = np.sort(draw(images.labels, np.minimum(wanted, counts - 1), [self.cut.seed, 2]))
        if len(held) == 0:
            raise UserError(
                "Every class has one image, so none can be held out for testing. Add images or a test "
                "part, or put all in one folder to train without labels."
            )
        return images.subset(np.setdiff1d(np.arange(len(images)), held)), images.subset(held)
