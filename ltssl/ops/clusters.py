"""k-means and nearest neighbours. faiss and scikit-learn are imported late."""

import numpy as np
import torch
from torch import Tensor

from ltssl.ops.faiss_build import load_faiss


def cluster_centres(points: Tensor, clusters: int, spread: bool = False) -> tuple[Tensor, Tensor]:
    """The centres of seeded k-means clusters, and the cluster of each row. It runs on the CPU.

    The first centres are those of k-means++ if `spread`, and otherwise random rows.
    """
    from sklearn.cluster import kmeans_plusplus

    array = points.cpu().numpy()
    kmeans = load_faiss().Kmeans(
        array.shape[1],
        clusters,
        niter=25,
        seed=0,
        min_points_per_centroid=1,
        max_points_per_centroid=len(array),  # or it would train on a subsample
    )
    first = kmeans_plusplus(array, clusters, random_state=0)[0] if spread else None
    kmeans.train(array, init_centroids=first)
    return torch.from_numpy(kmeans.centroids), torch.from_numpy(kmeans.assign(array)[1])


def nearest_rows(queries: np.ndarray, bank: np.ndarray, k: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The `k` largest inner products [Q, k] of each query with the `bank`, and their rows."""
    faiss = load_faiss()
    return faiss.knn(queries, bank, k, metric=faiss.METRIC_INNER_PRODUCT)
