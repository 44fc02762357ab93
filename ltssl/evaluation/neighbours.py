"""kNN and k-means, through faiss. It is imported late, and uses a GPU if its build can."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.metrics import normalized_mutual_info_score
from torch import Tensor

from ltssl.arguments import Count, Positive
from ltssl.device.placement import usable_cores
from ltssl.logs import log
from ltssl.ops import unit, world_size

_GPU_MAX_K = 2048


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

    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(usable_cores() if world_size() > 1 else before)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)


@_on_all_cores()
def knn_predict(bank: Tensor, labels: Tensor, queries: Tensor, classes: int, knn: Knn) -> Tensor:
    import faiss

    k = knn.clamped(labels)
    index: faiss.Index = faiss.IndexFlatIP(bank.shape[1])
    if faiss.get_num_gpus() > 0 and k <= _GPU_MAX_K:
        resources = faiss.StandardGpuResources()
        index = faiss.index_cpu_to_gpu(resources, torch.cuda.current_device(), index)
    for block in bank.split(65536):
        index.add(unit(block).numpy())
    similarity, nearest = map(torch.from_numpy, index.search(unit(queries).numpy(), k))
    weights = ((similarity - similarity[:, :1]) / knn.temperature).exp()
    return torch.zeros(len(queries), classes).scatter_add_(1, labels[nearest], weights).argmax(1)


@_on_all_cores()
def cluster_nmi(features: Tensor, labels: np.ndarray, classes: int) -> float | None:
    """NMI between `labels` and seeded k-means clusters of the unit features, one for each class."""
    import faiss

    if len(features) < classes:
        log.warning(f"No NMI: {len(features)} test images cannot form {classes} clusters.")
        return None
    points = unit(features).numpy()
    kmeans = faiss.Kmeans(
        points.shape[1],
        classes,
        niter=25,
        seed=0,
        gpu=faiss.get_num_gpus() > 0,
        min_points_per_centroid=1,
        max_points_per_centroid=len(points),  # or it would train on a subsample
    )
    kmeans.train(points)
    return nmi(labels, kmeans.assign(points)[1])


def nmi(labels: np.ndarray, clusters: np.ndarray) -> float:
    """Over the samples that have a cluster: -1 stands for none."""
    assigned = clusters >= 0
    return float(normalized_mutual_info_score(labels[assigned], clusters[assigned]))
