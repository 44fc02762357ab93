import math

import pytest
import torch

from ltssl.ops import learned_prototypes, random_prototypes, simplex_etf


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def largest_cosine(columns):
    return float((columns.T @ columns).fill_diagonal_(-1).max())


def simplex_gram(count):
    return torch.full((count, count), -1 / (count - 1)).fill_diagonal_(1)


@pytest.mark.parametrize(("dim", "count"), [(2, 2), (10, 10), (128, 100)])
def test_the_etf_has_unit_columns_at_equal_angles(dim, count):
    frame = simplex_etf(dim, count, seeded())
    assert frame.shape == (dim, count)
    torch.testing.assert_close(frame.T @ frame, simplex_gram(count))


@pytest.mark.parametrize("count", [1, 9])
def test_an_impossible_etf_is_refused(count):
    with pytest.raises(ValueError, match="2 <= count <= dim"):
        simplex_etf(8, count, seeded())


def test_learned_prototypes_on_a_circle_are_a_regular_polygon():
    with torch.no_grad():
        columns = learned_prototypes(2, 8, seeded())
    assert largest_cosine(columns) == pytest.approx(math.cos(2 * math.pi / 8), abs=1e-3)


def test_learned_prototypes_find_the_etf_where_there_is_one():
    columns = learned_prototypes(8, 5, seeded())
    torch.testing.assert_close(columns.T @ columns, simplex_gram(5), atol=1e-2, rtol=0)


def test_more_prototypes_than_dimensions_are_spread_and_centred():
    columns = learned_prototypes(32, 100, seeded())
    torch.testing.assert_close(columns.norm(dim=0), torch.ones(100))
    assert columns.mean(1).norm() < 0.01
    assert largest_cosine(columns) < 0.5 * largest_cosine(random_prototypes(32, 100, seeded()))


@pytest.mark.parametrize("make", [random_prototypes, simplex_etf])
def test_only_the_given_generator_is_used(make):
    state = torch.get_rng_state()
    assert torch.equal(make(8, 4, seeded()), make(8, 4, seeded()))
    assert not torch.equal(make(8, 4, seeded()), make(8, 4, seeded(1)))
    assert torch.equal(torch.get_rng_state(), state)
