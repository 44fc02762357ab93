"""k-means. faiss is imported late."""

import torch
from torch import Tensor


def cluster_centres(points: Tensor, clusters: int, use_gpu: bool = False) -> tuple[Tensor, Tensor]:
    """The centres of seeded k-means clusters, and the cluster of each row, on the CPU."""
    import faiss

    array = points.cpu().numpy()
    kmeans = faiss.Kmeans(
        array.shape[1],
        clusters,
        niter=25,
        seed=0,
        gpu=use_gpu and faiss.get_num_gpus() > 0,
        min_points_per_centroid=1,
        max_points_per_centroid=len(array),  # or it would train on a subsample
    )
    kmeans.train(array)
    return torch.from_numpy(kmeans.centroids), torch.from_numpy(kmeans.assign(array)[1])
