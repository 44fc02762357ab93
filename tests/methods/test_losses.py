import math

import pytest
import torch
import torch.nn.functional as F

from ltssl.contract import Batch, Epoch
from ltssl.methods.focal import Focal
from ltssl.methods.rwsam import RwSAM
from ltssl.methods.simclr import SimCLR
from ltssl.methods.simsiam import SimSiam
from ltssl.methods.supervised import Supervised
from ltssl.registry import METHODS, lookup

NAMES = ["simclr", "focal", "sdclr", "bcl", "bcl_d", "simsiam", "moco", "sela", "supervised", "rwsam"]


def positive_probability(z, view, row, temperature):
    def score(v, r):
        return (F.cosine_similarity(z[view, row], z[v, r], dim=0) / temperature).exp()

    others = [(v, r) for v in range(2) for r in range(z.shape[1]) if (v, r) != (view, row)]
    return score(1 - view, row) / sum(score(*other) for other in others)


def assert_same_loss_and_gradient(method, found, expected):
    expected, weight = torch.stack(expected), method.backbone.conv1.weight
    torch.testing.assert_close(found, expected)
    gradients = [torch.autograd.grad(loss.mean(), weight, retain_graph=True) for loss in (found, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    ("kind", "options", "gamma"), [(SimCLR, {}, 0), (Focal, {}, 2), (Focal, {"gamma": 1.5}, 1.5)]
)
def test_simclr_and_focal_equal_a_loop(make_setup, batch, kind, options, gamma):
    method = kind(make_setup(), temperature=0.3, **options)
    out = method(batch)
    torch.testing.assert_close(
        out.z.flatten(0, 1), method.projector(method.backbone(torch.cat([*batch.views]))), atol=1e-4, rtol=0
    )
    expected = []
    for row in range(8):
        chances = [positive_probability(out.z, view, row, 0.3) for view in range(2)]
        expected.append(sum(-((1 - p) ** gamma) * p.log() for p in chances) / 2)
    assert_same_loss_and_gradient(method, out.loss, expected)


def test_focal_has_no_gradient_on_a_solved_batch(make_setup):
    z = torch.tensor([[[1.0, 0], [-1, 0]]] * 2, requires_grad=True)
    Focal(make_setup(), gamma=1.5, temperature=0.01).view_losses(z).sum().backward()
    assert not z.grad.any()


def test_simsiam_equals_a_loop_with_a_stopped_gradient(make_setup, batch):
    method = SimSiam(make_setup(), dim=32, predictor_dim=8)
    out = method(batch)
    z, p = out.z.detach(), method.predictor(torch.cat([*out.z])).chunk(2)
    expected = [
        -(F.cosine_similarity(p[0][i], z[1, i], dim=0) + F.cosine_similarity(p[1][i], z[0, i], dim=0)) / 2
        for i in range(8)
    ]
    assert_same_loss_and_gradient(method, out.loss, expected)


def test_simsiam_can_hold_its_predictors_rate(make_setup):
    assert SimSiam(make_setup(), dim=8).constant_lr_parameters() == []
    method = SimSiam(make_setup(), dim=8, constant_predictor_lr=True)
    assert set(method.constant_lr_parameters()) == set(method.predictor.parameters())


def test_supervised_equals_a_loop(make_setup, batch):
    method = Supervised(make_setup())
    out = method(Batch(batch.views[:1], batch.index))
    expected = [-method.head(out.z[0, row]).softmax(0)[i % 3].log() for row, i in enumerate(batch.index)]
    assert_same_loss_and_gradient(method, out.loss, expected)


@pytest.mark.parametrize("name", NAMES)
def test_a_step_under_autocast_has_an_fp32_loss_and_reaches_the_backbone(make_setup, batch, name):
    setup = make_setup()
    method = RwSAM(setup, SimCLR(setup)) if name == "rwsam" else lookup(METHODS, name)(setup)
    with torch.no_grad():
        method.begin_epoch(Epoch(0, 10, None, None))
    views = method.views(torch.randint(256, (8, 3, 16, 16), dtype=torch.uint8), batch.index)
    with torch.autocast("cpu", torch.bfloat16):
        out = method(Batch(views, batch.index))
    out.loss.mean().backward()
    with torch.no_grad():
        method.update(batch.index, out)
    assert out.loss.dtype == torch.float32 and out.loss.shape == (8,)
    assert out.z.shape[:2] == (method.num_views, 8)
    assert 0 < setup.backbone.conv1.weight.grad.norm() < math.inf
