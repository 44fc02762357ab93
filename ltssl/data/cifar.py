"""CIFAR-10-LT and CIFAR-100-LT."""

import io
import json
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from ltssl.data.longtail import Cut, Profile, Ratio, Seed, Share, Shots, few_shot, groups_by_rank
from ltssl.data.roots import find_root, nothing_usable
from ltssl.data.sets import ArraySet, Integers
from ltssl.data.splits import Splits
from ltssl.registry import DATASETS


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
    ) -> None:
        self.root = root
        self.cut = Cut(imbalance_ratio, profile, subsample, split_seed)
        self.cut.check(50_000 // self.classes)
        self.probe_shots = probe_shots

    def load(self) -> Splits:
        pool, test = _read(find_root(self.root, f"cifar{self.classes}", "parquet files"))
        rows, groups = self.cut.apply(pool.labels, self.classes, groups_by_rank)
        probe = pool.take(few_shot(pool.labels, self.probe_shots, self.cut.seed))
        everything = np.arange(len(test.labels))
        return Splits(
            f"cifar{self.classes}_lt", pool.take(rows), probe, test.take(everything), pool.names, groups
        )


@DATASETS.register_module("cifar10_lt")
class Cifar10LT(_Cifar):
    """CIFAR-10 with a long tail: 12,406 images at ratio 100."""

    classes = 10


@DATASETS.register_module("cifar100_lt")
class Cifar100LT(_Cifar):
    """CIFAR-100 with a long tail: 10,847 images at ratio 100."""

    classes = 100


class _Part:
    def __init__(self, files: list[Path]) -> None:
        import pyarrow.parquet as pq

        table = pq.read_table(files)
        label = "fine_label" if "fine_label" in table.column_names else "label"
        self.names = json.loads(table.schema.metadata[b"huggingface"])["info"]["features"][label]["names"]
        self.labels = table[label].to_numpy()
        self.encoded = table.flatten()["img.bytes"]
        self.pixels = np.empty((len(table), 3, 32, 32), np.uint8)
        self.done = np.zeros(len(table), bool)

    def take(self, rows: Integers) -> ArraySet:
        for row in rows[~self.done[rows]]:
            image = Image.open(io.BytesIO(self.encoded[row].as_py())).convert("RGB")
            self.pixels[row] = np.asarray(image).transpose(2, 0, 1)
        self.done[rows] = True
        return ArraySet(self.pixels[rows], self.labels[rows])


@cache
def _read(root: Path) -> tuple[_Part, _Part]:
    train, test = (sorted(root.rglob(f"{part}*.parquet")) for part in ("train", "test"))
    if not train or not test:
        raise nothing_usable(root, "parquet files")
    return _Part(train), _Part(test)
