"""kNN and k-means. faiss is imported late."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.metrics import normalized_mutual_info_score
from torch import Tensor

from ltssl.arguments import Count, Positive
from ltssl.device import Placement
from ltssl.device.placement import usable_cores
from ltssl.evaluation.search import QUERIES, nearest
from ltssl.logs import log
from ltssl.ops import unit, world_size
from ltssl.ops.clusters import cluster_centres

_REFERENCE = Placement()


@dataclass(frozen=True, kw_only=True)
class Knn:
    """Exact cosine neighbours, each voting with weight exp(similarity / temperature)."""

    k: Count = 200
    temperature: Positive = 0.1

    def clamped(self, labels: Tensor) -> int:
        """`k`, but at most the mean number of images in a class."""
        return min(self.k, len(labels) // len(labels.unique()))


@contextmanager
def _on_all_cores() -> Iterator[None]:
    """torchrun gives each rank one thread, but the others only wait while the first one searches."""
    import faiss

    both = {
        faiss.omp_set_num_threads: faiss.omp_get_max_threads(),
        torch.set_num_threads: torch.get_num_threads(),
    }
    before = both if world_size() > 1 else {}
    for set_threads in before:
        set_threads(usable_cores())
    try:
        yield
    finally:
        for set_threads, threads in before.items():
            set_threads(threads)


@_on_all_cores()
def knn_predict(
    bank: Tensor, labels: Tensor, queries: Tensor, classes: int, knn: Knn, placement: Placement = _REFERENCE
) -> Tensor:
    similarities, rows = nearest(bank, queries, knn.clamped(labels), placement)
    predictions = []
    for similarity, neighbours in zip(similarities.split(QUERIES), rows.split(QUERIES), strict=True):
        weights = ((similarity - similarity[:, :1]) / knn.temperature).exp()
        votes = torch.zeros(len(weights), classes).scatter_add_(1, labels[neighbours], weights)
        predictions.append(votes.argmax(1))
    return torch.cat(predictions)


@_on_all_cores()
def cluster_nmi(features: Tensor, labels: np.ndarray, classes: int) -> float | None:
    """NMI between `labels` and seeded k-means clusters of the unit features, one for each class."""
    if len(features) < classes:
        log.warning(f"No NMI: {len(features)} test images cannot form {classes} clusters.")
        return None
    return nmi(labels, cluster_centres(unit(features), classes)[1].numpy())


def nmi(labels: np.ndarray, clusters: np.ndarray) -> float:
    """Over the samples that have a cluster: -1 stands for none."""
    assigned = clusters >= 0
    return float(normalized_mutual_info_score(labels[assigned], clusters[assigned]))
