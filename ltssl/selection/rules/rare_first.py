from collections.abc import Iterator

import numpy as np

from ltssl.registry import RULES
from ltssl.selection.choosing import Pool
from ltssl.selection.covering import Graph, cover, sample_size


@RULES.register_module("rare_first")
def rare_first(pool: Pool, count: int) -> Iterator[int]:
    """Herding in which an image counts for more, the fewer others are like it."""
    rows = pool.rng.permutation(np.flatnonzero(pool.open))[: sample_size(count)]
    graph = Graph.of(pool.features[rows])
    return cover(pool, rows, graph, 1 / np.exp((graph.cosines - 1) / 0.1).sum(1), width=0.5)
