"""Greedy coverage of a neighbour graph, which the herding rules share."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ltssl.ops.clusters import nearest_rows
from ltssl.selection.choosing import Pool

_NEIGHBOURS = 256


def sample_size(count: int) -> int:
    """How many images a graph holds at most, so that its cost does not grow with the pool."""
    return max(20_000, 4 * count)


@dataclass(frozen=True)
class Graph:
    """For each of the `points`, the cosines [m, k] of its nearest ones, itself included, and their places."""

    points: np.ndarray
    cosines: np.ndarray
    places: np.ndarray

    @staticmethod
    def of(points: np.ndarray) -> "Graph":
        return Graph(points, *nearest_rows(points, points, min(_NEIGHBOURS, len(points))))


def cover(
    pool: Pool, rows: np.ndarray, graph: Graph, known: np.ndarray, weights: np.ndarray, width: float
) -> Iterator[int]:
    """Again and again, the one of `rows` that most raises Σᵢ weightᵢ · exp((cosineᵢ − 1) / width).

    The cosine is that to the nearest choice or `known` point. Gains only shrink, so one is recomputed only
    when it leads.
    """

    def kernel(cosines: np.ndarray) -> np.ndarray:
        return np.exp((cosines - 1) / width)

    def gain(place: int) -> float:
        near = graph.places[place]
        return float(weights[near] @ np.maximum(reach[place] - covered[near], 0))

    reach, covered = kernel(graph.cosines), kernel(graph.cosines[:, -1])
    if len(known):
        covered = np.maximum(covered, kernel(nearest_rows(graph.points, known)[0][:, 0]))
    heap = sorted((-gain(place), place) for place in range(len(rows)))
    while heap:
        if not pool.open[rows[place := heapq.heappop(heap)[1]]]:
            continue
        if heap and (entry := (-gain(place), place)) > heap[0]:
            heapq.heappush(heap, entry)
        else:
            np.maximum(covered, kernel(graph.points @ graph.points[place]), out=covered)
            yield int(rows[place])
