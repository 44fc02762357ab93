from collections.abc import Iterator

import numpy as np

from ltssl.registry import RULES
from ltssl.selection.choosing import Pool
from ltssl.selection.covering import Graph, cover, sample_size


@RULES.register_module("herding")
def herding(pool: Pool, count: int) -> Iterator[int]:
    """Typical images that together are near all others (MaxHerding, Bae et al. 2024)."""
    rows = pool.rng.permutation(np.flatnonzero(pool.open))[: sample_size(count)]
    graph, known = Graph.of(pool.features[rows]), pool.features[pool.taken]
    return cover(pool, rows, graph, known, np.ones(len(rows), np.float32), width=0.5)
