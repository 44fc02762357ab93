import math

import pytest
import torch
import torch.nn.functional as F

from ltssl.ops import gather, info_nce, local_part, nt_xent, unit


def draw(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def similarity(a, b, temperature):
    return (a @ b / (a.norm() * b.norm()) / temperature).exp()


@pytest.mark.parametrize("temperature", [0.07, 0.2, torch.tensor(1.0)])
def test_nt_xent_and_its_gradient_equal_a_loop(temperature):
    z = draw(2, 5, 7).requires_grad_()
    expected = []
    for view in range(2):
        for row in range(5):
            others = [z[v, r] for v in range(2) for r in range(5) if (v, r) != (view, row)]
            total = sum(similarity(z[view, row], other, temperature) for other in others)
            expected.append(-(similarity(z[view, row], z[1 - view, row], temperature) / total).log())
    expected, found = torch.stack(expected).view(2, 5), nt_xent(z, temperature)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(torch.autograd.grad(found.sum(), z), torch.autograd.grad(expected.sum(), z))


def test_info_nce_equals_a_loop():
    queries, keys, negatives = draw(4, 6), draw(4, 6, seed=1), F.normalize(draw(9, 6, seed=2))
    expected = []
    for query, key in zip(queries, keys, strict=True):
        total = sum(similarity(query, other, 0.2) for other in [key, *negatives])
        expected.append(-(similarity(query, key, 0.2) / total).log())
    torch.testing.assert_close(info_nce(queries, keys, negatives, 0.2), torch.stack(expected))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_all_zero_embeddings_give_the_loss_of_a_guess(dtype):
    z = torch.zeros(2, 4, 6, dtype=dtype)
    torch.testing.assert_close(nt_xent(z, 0.2), torch.full((2, 4), math.log(7)))
    torch.testing.assert_close(info_nce(*z, unit(draw(9, 6)), 0.2), torch.full((4,), math.log(10)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_one_zero_embedding_has_an_ordinary_gradient(dtype):
    z = draw(2, 4, 6).to(dtype)
    z[0, 0] = 0
    nt_xent(z.requires_grad_(), 0.2).mean().backward()
    assert z.grad.abs().max() < 10


def test_unit_does_not_hide_divergence():
    assert unit(torch.tensor([[torch.nan, 1], [torch.inf, 1]])).isnan().any(1).all()


def test_autocast_changes_no_loss():
    z, negatives = draw(2, 8, 16).bfloat16(), unit(draw(9, 16))
    with torch.autocast("cpu", torch.bfloat16):
        found = nt_xent(z, 0.2), info_nce(*z, negatives, 0.2)
    expected = nt_xent(z.float(), 0.2), info_nce(*z.float(), negatives, 0.2)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_one_process_gathers_its_own_tensor():
    x = draw(2, 3)
    assert torch.equal(gather(x, 1), x) and torch.equal(local_part(x, 1), x)
