"""Stateless tensor functions. Each computes in fp32, whatever autocast is set to."""

from ltssl.ops.contrastive import info_nce, nt_xent, unit
from ltssl.ops.density import kde_weights, log_density, neighbour_distance
from ltssl.ops.prototypes import learned_prototypes, random_prototypes, simplex_etf
from ltssl.ops.ranks import gather, local_part, rank, world_size
from ltssl.ops.sinkhorn import equipartition, sinkhorn

__all__ = [
    "equipartition",
    "gather",
    "info_nce",
    "kde_weights",
    "learned_prototypes",
    "local_part",
    "log_density",
    "neighbour_distance",
    "nt_xent",
    "random_prototypes",
    "rank",
    "simplex_etf",
    "sinkhorn",
    "unit",
    "world_size",
]
