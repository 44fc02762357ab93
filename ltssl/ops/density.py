"""Gaussian kernel density of a set of points, in blocks of rows so that memory stays linear."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from ltssl.ops.contrastive import unit


def row_blocks(count: int, block: int) -> list[slice]:
    """The rows that one pass over `count` points takes at a time."""
    return [slice(start, start + block) for start in range(0, count, block)]


def _per_point(points: Tensor, reduce: Callable[[Tensor], Tensor], block: int) -> Tensor:
    """Apply `reduce` to each point's squared distances to all points."""
    points = points.float()
    norms = torch.linalg.vector_norm(points, dim=1).square()

    def squared(rows: slice) -> Tensor:
        return torch.addmm(norms, points[rows], points.T, alpha=-2).add_(norms[rows, None]).clamp_(min=0)

    with torch.autocast(points.device.type, enabled=False):
        return torch.cat([reduce(squared(rows)) for rows in row_blocks(len(points), block)])


def neighbour_distance(points: Tensor, k: int, block: int = 512) -> Tensor:
    """Each point's distance to its k-th nearest other point."""
    k = min(k + 1, len(points))
    return _per_point(points, lambda squared: squared.topk(k, largest=False).values[:, -1], block).sqrt()


def log_density(points: Tensor, bandwidth: float, block: int = 512) -> Tensor:
    """The log of the mean Gaussian kernel at each point, without the kernel's normalising constant."""
    scale = -0.5 / bandwidth**2
    return _per_point(points, lambda squared: squared.mul_(scale).logsumexp(1), block) - math.log(len(points))


def kde_weights(features: Tensor, alpha: float, neighbours: int = 10) -> Tensor:
    """density^-alpha of the unit features, with mean 1: rare samples weigh more."""
    points = unit(features)
    bandwidth = float(neighbour_distance(points, neighbours).median().clamp(min=1e-2))
    return (-alpha * log_density(points, bandwidth)).softmax(0) * len(points)
