import numpy as np
import torch

from ltssl.ops.clusters import cluster_centres
from ltssl.registry import RULES
from ltssl.selection.choosing import Pool

_SAMPLE = 50  # images for each centre, at most


@RULES.register_module("kmeans")
def kmeans(pool: Pool, count: int) -> np.ndarray:
    """The image nearest each k-means centre, largest cluster first. Clusters with a label come last."""
    clusters = count + int(pool.taken.sum())
    others = pool.rng.permutation(np.flatnonzero(pool.open))[: max(_SAMPLE * count, 20_000)]
    rows = pool.rng.permutation(np.append(others, np.flatnonzero(pool.taken)))
    points = pool.features[rows]
    centres, member = (found.numpy() for found in cluster_centres(torch.from_numpy(points), clusters))
    order = np.argsort(np.linalg.norm(points - centres[member], axis=1), kind="stable")
    order = order[pool.open[rows[order]]]
    used, first = np.unique(member[order], return_index=True)
    best = np.lexsort([-np.bincount(member)[used], np.isin(used, member[pool.taken[rows]])])
    return rows[order[first[best]]]
