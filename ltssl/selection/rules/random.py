import numpy as np

from ltssl.registry import RULES
from ltssl.selection.choosing import Pool


@RULES.register_module("random")
def random(pool: Pool, count: int) -> np.ndarray:
    """Any images, by chance."""
    return pool.rng.permutation(np.flatnonzero(pool.open))
