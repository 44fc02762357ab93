"""HCL and iSogCLR against loops over their formulas."""

import math

import numpy as np
import pytest
import torch

from ltssl.methods.hcl import HCL
from ltssl.methods.isogclr import ISogCLR


def cosines(z, view, i):
    """With the twin, and with each negative."""
    z = torch.nn.functional.normalize(z.double(), dim=-1)
    others = [z[view, i] @ z[v, j] for v in (0, 1) for j in range(z.shape[1]) if j != i]
    return z[0, i] @ z[1, i], torch.stack(others)


def same_values_and_gradients(found, expected, z):
    torch.testing.assert_close(found, torch.stack(expected).float(), rtol=1e-4, atol=1e-5)
    gradients = [torch.autograd.grad(sum(loss), z, retain_graph=True)[0] for loss in (found, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(("beta", "prior"), [(1, 0.1), (0, 0), (2, 0.9)])
def test_hcl(make_setup, batch, beta, prior):
    out, expected = HCL(make_setup(), beta=beta, class_prior=prior, dim=4)(batch), []
    for i in range(8):
        losses = []
        for view in (0, 1):
            p, n = ((s / 0.5).exp() for s in cosines(out.z, view, i))
            g = ((n ** (1 + beta)).sum() / (n**beta).mean() - prior * 14 * p) / (1 - prior)
            losses.append(-(p / (p + g.clamp(min=14 * math.exp(-2)))).log())
        expected.append(sum(losses) / 2)
    same_values_and_gradients(out.loss, expected, out.z)


@pytest.mark.parametrize("eta", [0.03, 0])
def test_isogclr_over_three_visits(make_setup, batch, eta):
    method = ISogCLR(make_setup(), eta=eta, dim=4)
    u, v, tau = np.zeros(8), np.zeros(8), np.full(8, 0.1)
    for visit in range(3):
        batch.views = torch.randn_like(batch.views)
        out, expected, gamma = method(batch), [], 0.8 if visit else 1
        for i in range(8):
            losses, means, slopes = [], [], []
            for view in (0, 1):
                positive, s = cosines(out.z, view, i)
                e = (s.detach() / tau[i]).exp()
                means.append((1 - gamma) * u[i] + gamma * float(e.mean()))
                weighted = (e / means[-1] * s).mean()
                losses.append(weighted - positive)
                slopes.append(math.log(means[-1]) + 0.4 - float(weighted.detach()) / tau[i])
            expected.append(sum(losses))
            u[i], v[i] = np.mean(means), 0.5 * v[i] + 0.5 * np.clip(np.mean(slopes), -3, 3)
            tau[i] = np.clip(tau[i] - eta * v[i], 0.05, 1)
        same_values_and_gradients(out.loss, expected, out.z)
        with torch.no_grad():
            method.update(batch.index, out)
        np.testing.assert_allclose(method.temperature.value[batch.index], tau, rtol=1e-4)
    assert (tau != 0.1).all() == (eta > 0)
