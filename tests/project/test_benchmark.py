"""The speed baseline computes what ltssl computes, so that the comparison is fair."""

import runpy
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from ltssl import ops
from ltssl.checks import Trial
from ltssl.config import load_config
from ltssl.device import Placement
from ltssl.engine.building import build_learner

SPEED = Path(__file__).parents[2] / "benchmarks/speed"
BASELINE = runpy.run_path(str(SPEED / "baseline.py"))


@pytest.mark.parametrize("method", ["simclr", "focal"])
def test_losses(method):
    learner = Trial.of(method, {"type": "s2la", "iterations": 300}).loop().learner
    z = torch.randn(2, 64, 128, generator=torch.Generator().manual_seed(0))
    plain = BASELINE["contrastive"](z.flatten(0, 1), method == "focal")
    torch.testing.assert_close(plain, learner.method.view_losses(z).flatten())
    s2la = learner.plugins["s2la"]
    logits = s2la.logits(z)
    expected = -(s2la.targets(logits, None) * s2la.log_prediction(logits)).sum((0, 2)).mean()
    torch.testing.assert_close(
        BASELINE["adjustment"](ops.unit(logits.flatten(0, 1)), s2la.adjusted_prior), expected
    )


@pytest.mark.parametrize("name", ["simclr_cifar100_lt", "simclr_imagenet_lt"])
def test_networks(name):
    ours = build_learner(load_config(name), Trial.of("simclr", "s2la").splits, Placement())
    theirs = BASELINE["network"](small="cifar" in name)
    assert [p.shape for p in theirs.parameters()] == [p.shape for p in ours.parameters()]


def test_lightly_gets_the_same_network_and_loss(monkeypatch):
    if not find_spec("lightly"):
        pytest.skip("needs lightly")
    monkeypatch.syspath_prepend(SPEED)
    config = load_config("simclr_cifar100_lt")
    peer = runpy.run_path(str(SPEED / "peer.py"))
    network, loss = peer["resnet18"](config), peer["loss_of"](config)
    ours = build_learner(config, Trial.of("simclr", "s2la").splits, Placement())
    theirs, own = ([p.shape for p in net.parameters() if p.dim() > 1] for net in (network, ours))
    assert theirs == own
    z = torch.randn(2, 64, 128, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(loss(*z), ours.method.view_losses(z).mean())
