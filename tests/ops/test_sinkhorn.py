import pytest
import torch

from ltssl.ops import sinkhorn

PRIOR = torch.tensor([0.5, 0.25, 0.15, 0.07, 0.03])


def draw(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("iterations", [1, 3, 40])
def test_equals_scaling_the_matrix_itself(iterations):
    scores = 3 * draw(32, 5)
    plan = scores.double().exp()
    for _ in range(iterations):
        plan /= plan.sum(1, keepdim=True)
        plan *= PRIOR / plan.mean(0)
    plan /= plan.sum(1, keepdim=True)
    torch.testing.assert_close(sinkhorn(scores, PRIOR, iterations), plan.float())


def test_each_view_meets_both_marginals():
    plan = sinkhorn(2 * draw(2, 64, 5), PRIOR, 100)
    torch.testing.assert_close(plan.sum(-1), torch.ones(2, 64))
    torch.testing.assert_close(plan.mean(1), PRIOR.expand(2, -1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("tolerance", [None, 1e-3])
def test_extreme_scores_and_empty_bins(dtype, tolerance):
    scores = (100 * draw(40, 5).sign()).to(dtype)
    scores[:, 0], scores[:, 1] = -100, 100  # nobody wants the fullest bin, and everybody an empty one
    prior = torch.tensor([0.5, 0, 0.3, 0, 0.2])
    plan = sinkhorn(scores, prior, 1000, tolerance)
    assert plan.dtype == torch.float32 and not plan[:, [1, 3]].any()
    torch.testing.assert_close(plan.sum(1), torch.ones(40))
    torch.testing.assert_close(plan.mean(0), prior, atol=0.01, rtol=0)


def test_a_tolerance_stops_early_and_bounds_the_error():
    plan = sinkhorn(5 * draw(64, 5), PRIOR, 1000, tolerance=0.01)
    assert 1e-4 < (plan.mean(0) / PRIOR).log().abs().max() < 0.01


def test_the_plan_carries_no_gradient():
    assert not sinkhorn(draw(8, 5).requires_grad_(), PRIOR, 3).requires_grad
