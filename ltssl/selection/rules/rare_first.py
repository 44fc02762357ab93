"""The default rule. Its constants were chosen on validation images: see docs/benchmarks/results.md."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from ltssl.ops.clusters import nearest_rows
from ltssl.registry import RULES
from ltssl.selection.choosing import Pool
from ltssl.selection.covering import Graph, cover, sample_size

_TINY = 1e-6


@RULES.register_module("rare_first")
def rare_first(pool: Pool, count: int) -> Iterator[int]:
    """Herding that favours small, sparse clusters and classes with few labels, and skips near-copies."""
    rows = pool.rng.permutation(np.flatnonzero(pool.open))[: sample_size(count)]
    rows = rows[_distinct(pool.features[rows])]
    points = pool.features[rows]
    weights = _rarity(Graph.of(points), pool.rng)
    points, known = _whitened(points, pool.features[pool.taken])
    if len(known):
        weights *= _need(points, known, pool.labels[pool.taken])
    graph = Graph.of(points)
    return cover(pool, rows, graph, known, weights, width=_spacing(graph))


def _distinct(points: np.ndarray) -> np.ndarray:
    """A mask with one of each set of near-copies: images much closer than the 32nd neighbour of either."""
    cosines, places = nearest_rows(points, points, min(33, len(points)))
    radius, keep = 1 - cosines[:, -1], np.ones(len(points), bool)
    close = 1 - cosines < 0.35 * np.minimum(radius[:, None], radius[places])
    close &= places > np.arange(len(points))[:, None]
    for row in np.flatnonzero(close.any(1)):
        if keep[row]:
            keep[places[row, close[row]]] = False
    return keep


def _spacing(graph: Graph) -> float:
    """The usual distance to the 20th neighbour. As the unit of length, it makes models comparable."""
    return max(float(np.median(1 - graph.cosines[:, :21][:, -1])), _TINY)


def _rarity(graph: Graph, rng: np.random.Generator) -> np.ndarray:
    """Score rarity. A common class's odd images are sparse too, but only a rare class keeps to itself.

    That is measured by the chance that two random walks from an image end together. It equals the mean square
    of noise that has been averaged along the walks' steps.
    """
    density = np.exp(np.minimum(graph.cosines - graph.cosines[:, :1], 0) / (0.2 * _spacing(graph))).sum(1)
    near = graph.places[:, :5]
    starts = np.arange(len(near) + 1) * near.shape[1]
    links = sparse.csr_array((np.ones(near.size), near.ravel(), starts), shape=(len(near), len(near)))
    links = links + links.T
    noise = rng.normal(size=(len(near), 256))
    for _ in range(4):
        noise = links @ noise / links.sum(1)[:, None]
    score = _standard(-np.log(density[near].mean(1))) + 0.5 * _standard(np.log(np.square(noise).mean(1)))
    return np.exp(0.5 * np.minimum(_standard(score), 3))


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / max(values.std(), _TINY)


def _whitened(points: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shrink the main directions of `points`, which common classes set, and scale both to unit length."""
    centred = points - (mean := points.mean(0))
    variances, axes = np.linalg.eigh(centred.T @ centred)
    axes /= np.maximum(variances + variances.mean(), _TINY) ** 0.25
    first, second = centred @ axes, (others - mean) @ axes
    for own in (first, second):
        own /= np.maximum(np.linalg.norm(own, axis=1, keepdims=True), _TINY)
    return first, second


def _need(points: np.ndarray, known: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Higher where an image's nearest labelled ones are of classes with few labels, or disagree."""
    cosines, places = nearest_rows(points, known, min(3, len(known)))
    votes = np.exp((cosines - cosines[:, :1]) / 0.05)
    votes /= votes.sum(1, keepdims=True)
    _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    classes = classes[places]
    return (votes / np.sqrt(counts[classes])).sum(1) * (1 + 2 * (votes * (classes != classes[:, :1])).sum(1))
