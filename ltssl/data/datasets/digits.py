"""A long-tailed cut of the digits that ship with scikit-learn."""

from functools import cache

import numpy as np
from PIL import Image

from ltssl.data.image_set import ArraySet
from ltssl.data.longtail import Cut, Profile, Ratio, Seed, Share, Shots, draw
from ltssl.data.splits import Splits, cut_splits
from ltssl.registry import DATASETS

_CLASSES, _TRAIN, _TEST, _SIDE = 10, 120, 50, 16


@DATASETS.register_module("digits_lt")
class DigitsLT:
    """scikit-learn's digits at 16 px, 120 down to 12 images a class; needs no download."""

    def __init__(
        self,
        imbalance_ratio: Ratio = 10,
        profile: Profile = "exp",
        subsample: Share = 1.0,
        split_seed: Seed = 0,
        probe_shots: Shots = 5,
    ) -> None:
        self.cut = Cut(imbalance_ratio, profile, subsample, split_seed)
        self.cut.check(_TRAIN)
        self.probe_shots = probe_shots

    def load(self) -> Splits:
        pool, test = _read()
        names = [str(digit) for digit in range(_CLASSES)]
        return cut_splits("digits_lt", pool, test, names, self.cut, self.probe_shots)


@cache
def _read() -> tuple[ArraySet, ArraySet]:
    """Return the balanced pool and the test set, which are the same for every split seed."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    small = np.round(digits.images * 255 / 16).astype(np.uint8)
    grey = np.array([Image.fromarray(x).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR) for x in small])
    everything = ArraySet(grey[:, None].repeat(3, axis=1), digits.target)
    rows = draw(digits.target, np.full(_CLASSES, _TEST + _TRAIN), 0).reshape(_CLASSES, -1)
    return everything.subset(rows[:, _TEST:].ravel()), everything.subset(rows[:, :_TEST].ravel())
