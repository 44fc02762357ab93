"""Activation checkpointing saves memory and changes nothing else."""

import copy

import pytest
import timm
import torch
from torch import nn

from ltssl.checks import Trial
from ltssl.checks.trial import differing, trained
from ltssl.device import Placement
from ltssl.device.recompute import blocks, checkpoint_blocks

NETWORKS = {
    "resnet10t": dict(drop_path_rate=0.3, zero_init_last=False),
    "test_efficientnet": dict(drop_path_rate=0.3),
    "test_convnext": {},
    "test_vit": dict(img_size=64, drop_path_rate=0.3),
}


def one_pass(network, x, call=None):
    """The state and gradients after it, and the bytes that its forward pass kept."""
    kept = {}
    torch.manual_seed(1)

    def keep(tensor):
        if tensor.grad_fn is not None:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        loss = (network if call is None else call)(x).square().mean()
    loss.backward()
    gradients = {f"{name}.grad": p.grad for name, p in network.named_parameters()}
    return network.state_dict() | gradients, sum(kept.values())


@pytest.mark.parametrize("name", NETWORKS)
def test_gradients_and_statistics_are_equal_and_less_is_kept(name):
    plain, x = timm.create_model(name, num_classes=0, **NETWORKS[name]), torch.randn(4, 3, 64, 64)
    saving = copy.deepcopy(plain)
    checkpoint_blocks(saving)
    (expected, all_bytes), (found, fewer) = one_pass(plain, x), one_pass(copy.deepcopy(saving), x)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert fewer < 0.75 * all_bytes


def test_it_compiles_as_one_graph():
    plain, x = Trial.of("simclr", "s2la").loop().learner.backbone, torch.randn(4, 3, 16, 16)
    saving = copy.deepcopy(plain)
    checkpoint_blocks(saving)
    torch.compiler.reset()
    found, _ = one_pass(saving, x, torch.compile(saving, fullgraph=True, backend="aot_eager"))
    torch.testing.assert_close(found, one_pass(plain, x)[0])
    assert "checkpoint" in str(torch._dynamo.explain(saving)(x).graphs[0].graph)


@pytest.mark.parametrize("method", ["sdclr", {"type": "rwsam", "base": "moco"}], ids=str)
def test_a_run_is_unchanged(method):
    trial = Trial.of(method, "s2la")
    loop = trial.loop(Placement(activation_checkpointing=True))
    assert all("forward" in vars(block) for block in blocks(loop.learner.backbone))
    assert len(blocks(loop.learner.backbone)) == 4
    assert differing(trial.reference, trained(loop)) == ""


def test_a_network_without_blocks_gets_a_warning(capsys):
    Placement(activation_checkpointing=True).move(nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4)))
    assert "has no effect" in capsys.readouterr().err
