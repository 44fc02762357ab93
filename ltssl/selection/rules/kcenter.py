from collections.abc import Iterator

import numpy as np

from ltssl.ops.clusters import nearest_rows
from ltssl.registry import RULES
from ltssl.selection.choosing import Pool


@RULES.register_module("kcenter")
def kcenter(pool: Pool, count: int) -> Iterator[int]:
    """Again and again, the image farthest from all chosen ones (Sener and Savarese 2018). It likes junk."""
    points = pool.features
    if not pool.taken.any():
        yield int(pool.rng.choice(np.flatnonzero(pool.open)))
    closeness = nearest_rows(points, points[pool.taken])[0][:, 0]
    while True:
        yield (row := int(np.where(pool.open, closeness, np.inf).argmin()))
        np.maximum(closeness, points @ points[row], out=closeness)
