import math

import numpy as np
import pytest
import torch
from sklearn.neighbors import KernelDensity, NearestNeighbors
from sklearn.preprocessing import normalize

from ltssl.ops import kde_weights, log_density, neighbour_distance


@pytest.fixture
def points():
    """A cluster of 90 and one of 10."""
    noise = 0.3 * torch.randn(100, 6, generator=torch.Generator().manual_seed(0))
    return noise + 2 * torch.eye(6)[(torch.arange(100) >= 90).long()]


def tenth_neighbour(points):
    return NearestNeighbors(n_neighbors=10).fit(points).kneighbors()[0][:, -1]


@pytest.mark.parametrize("block", [7, 512])
def test_distances_and_density_equal_scikit_learns(points, block):
    np.testing.assert_allclose(neighbour_distance(points, 10, block), tenth_neighbour(points), atol=1e-5)
    constant = 6 * math.log(0.4 * math.sqrt(2 * math.pi))
    expected = KernelDensity(bandwidth=0.4).fit(points).score_samples(points) + constant
    np.testing.assert_allclose(log_density(points, 0.4, block), expected, atol=1e-4)


@pytest.mark.parametrize("alpha", [0, 0.5, 1.2])
def test_weights_equal_scikit_learns_density_to_the_minus_alpha(points, alpha):
    directions = normalize(points[1:].double())  # an odd count has one median
    estimate = KernelDensity(bandwidth=np.median(tenth_neighbour(directions))).fit(directions)
    expected = np.exp(-alpha * estimate.score_samples(directions))
    np.testing.assert_allclose(kde_weights(points[1:], alpha), expected / expected.mean(), rtol=1e-4)


def test_the_rare_cluster_weighs_more(points):
    weights = kde_weights(points, 1.2)
    assert weights[90:].mean() > 4 * weights[:90].mean()


@pytest.mark.parametrize("features", [torch.ones(20, 4), torch.zeros(20, 4), torch.eye(3), torch.ones(1, 4)])
def test_collapsed_or_tiny_sets_get_equal_weights(features):
    torch.testing.assert_close(kde_weights(features, 1.2), torch.ones(len(features)))


def test_autocast_changes_no_weight(points):
    with torch.autocast("cpu", torch.bfloat16):
        weights = kde_weights(points, 1.2)
    assert torch.equal(weights, kde_weights(points, 1.2))
