"""How well clusters agree with classes."""

import numpy as np
from sklearn.metrics import normalized_mutual_info_score
from torch import Tensor

from ltssl.evaluation.search import on_all_cores
from ltssl.logs import log
from ltssl.ops import unit
from ltssl.ops.clusters import cluster_centres


@on_all_cores()
def cluster_nmi(features: Tensor, labels: np.ndarray, classes: int) -> float | None:
    """NMI between `labels` and seeded k-means clusters of the unit features, one for each class."""
    if len(features) < classes:
        log.warning(f"No NMI: {len(features)} test images cannot form {classes} clusters.")
        return None
    return nmi(labels, cluster_centres(unit(features), classes)[1].numpy())


def nmi(labels: np.ndarray, clusters: np.ndarray) -> float:
    """Compute the NMI over the samples that have a cluster: -1 stands for none."""
    assigned = clusters >= 0
    return float(normalized_mutual_info_score(labels[assigned], clusters[assigned]))
