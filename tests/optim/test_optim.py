"""Optimizers and schedules against plain loops, torch and timm."""

import copy
import math

import numpy as np
import pytest
import timm.optim
import torch
from torch import nn

from ltssl import ParameterGroup
from ltssl.checks import Trial
from ltssl.checks.trial import trained
from ltssl.device.scaling import LossScale
from ltssl.engine.step import Step
from ltssl.evaluation.protocols.finetune import Finetune
from ltssl.nets.backbones import small_vit
from ltssl.optim import OptimizerSettings, set_decay, set_rates


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 5), nn.LayerNorm(5), nn.Linear(5, 3))


def gradients(model, step):
    torch.manual_seed(step)
    model.zero_grad()
    model(torch.randn(8, 4)).square().mean().backward()


@pytest.mark.parametrize("clip", [False, True])
def test_lars(clip):
    model = network()
    keys = dict(weight_decay=0.1, trust=0.02, trust_clip=clip, decay_norms_and_biases=False)
    optimizer = OptimizerSettings(0.3, "lars", **keys).build(model.parameters())
    twin = copy.deepcopy(model)
    groups = timm.optim.param_groups_weight_decay(twin, 0.1)
    theirs = timm.optim.Lars(groups, 0.3, momentum=0.9, trust_coeff=0.02, trust_clip=clip)
    weights = [p.detach().numpy().copy() for p in model.parameters()]
    speeds = [np.zeros_like(w) for w in weights]
    for step in range(4):
        gradients(model, step), gradients(twin, step)
        for w, speed, p in zip(weights, speeds, model.parameters(), strict=True):
            g = p.grad.numpy()
            if w.ndim > 1:
                ratio = 0.02 * np.linalg.norm(w) / (np.linalg.norm(g) + 0.1 * np.linalg.norm(w))
                g = (g + 0.1 * w) * (min(ratio / 0.3, 1) if clip else ratio)
            speed[:] = 0.9 * speed + g
            w -= 0.3 * speed
        optimizer.step(), theirs.step()
    for w, p, q in zip(weights, model.parameters(), twin.parameters(), strict=True):
        np.testing.assert_allclose(p.detach(), w, atol=1e-6)
        torch.testing.assert_close(p, q)


def test_lars_after_momentum_on_all_parameters_and_across_an_overflow():
    model = network()
    keys = dict(weight_decay=0.1, trust=0.02, trust_after_momentum=True, adapt_norms_and_biases=True)
    optimizer = OptimizerSettings(0.3, "lars", **keys).build(model.parameters())
    weights = [p.detach().numpy().copy() for p in model.parameters()]
    speeds = [np.zeros_like(w) for w in weights]
    for step in range(5):
        gradients(model, step)
        optimizer.found_inf = torch.tensor(float(step == 2))
        for w, speed, p in zip(weights, speeds, model.parameters(), strict=True):
            if step == 2:
                p.grad.fill_(torch.inf)
                continue
            size, slope = np.linalg.norm(w), np.linalg.norm(p.grad.numpy())
            speed[:] = 0.9 * speed + p.grad.numpy() + 0.1 * w
            w -= 0.3 * (0.02 * size / (slope + 0.1 * size) if size else 1) * speed
        optimizer.step()
    for w, p in zip(weights, model.parameters(), strict=True):
        np.testing.assert_allclose(p.detach(), w, atol=1e-6)


@pytest.mark.parametrize("kind", ["sgd", "adam", "adamw"])
def test_groups_clipping_and_a_changing_decay_equal_torchs(kind):
    model, twin = network(), network()
    keys = dict(betas=(0.8, 0.9), clip_norm=0.5, final_weight_decay=1, decay_norms_and_biases=False)
    own = ParameterGroup(model[2].parameters(), lr_scale=0.1, decay_scale=2)
    ours = OptimizerSettings(0.1, kind, **keys).build(model.parameters(), special=[own])
    make = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[kind]
    extra = {"momentum": 0.9} if kind == "sgd" else {"betas": (0.8, 0.9)}
    theirs = make([{"params": [p]} for p in twin.parameters()], **extra)
    for step in range(4):
        rate, decay = 0.1 / (step + 1), 0.2 * step
        set_rates(ours, rate), set_decay(ours, decay)
        scales = [(1, 1), (1, 0), (1, 0), (1, 0), (0.1, 2), (0.1, 0)]
        for group, (of_rate, of_decay) in zip(theirs.param_groups, scales, strict=True):
            group.update(lr=rate * of_rate, weight_decay=decay * of_decay)
        gradients(model, step), gradients(twin, step)
        assert nn.utils.clip_grad_norm_(twin.parameters(), 0.5) > 0.5
        ours.step(), theirs.step()
    torch.testing.assert_close(model.state_dict(), twin.state_dict())


@pytest.mark.parametrize("kind", ["lars", "adamw"])
def test_an_overflow_changes_no_weight(kind):
    model = network()
    settings = OptimizerSettings(0.1, kind, weight_decay=0.5, final_weight_decay=1, clip_norm=1)
    gradients(model, 0)
    model[0].weight.grad[0, 0] = math.inf
    LossScale(torch.device("cpu"), enabled=True).step(settings.build(model.parameters()))
    torch.testing.assert_close(model.state_dict(), network().state_dict(), rtol=0, atol=0)


def test_rate_decay_and_momentum_follow_the_step(monkeypatch):
    options = {"optimizer.lr": 0.01, "optimizer.weight_decay": 0.04, "optimizer.final_weight_decay": 0.4}
    options |= {"schedule": dict(warmup=0.25, by_step=True, first_factor=0.2, final_lr=0, knee=None)}
    loop, seen = Trial.of({"type": "byol", "momentum": 0.9}, "s2la", options=options).loop(), []
    group, call = loop.optimizer.param_groups[0], Step.__call__

    def watched(*given):
        seen.append([float(x) for x in (group["lr"], group["decay"], loop.learner.method.momentum.value)])
        call(*given)

    monkeypatch.setattr(Step, "__call__", watched)
    trained(loop)
    falling = (1 + np.cos(np.pi * np.arange(12) / 12)) / 2
    rates = [*np.linspace(0.002, 0.01, 4)[:3], *(0.005 * (1 + np.cos(np.pi * np.arange(9) / 9)))]
    np.testing.assert_allclose(
        seen, np.transpose([rates, 0.4 - 0.36 * falling, 1 - 0.1 * falling]), rtol=1e-5
    )


def test_layer_decay_of_a_vit():
    vit = small_vit(16, 4, 16, 3, 2)
    groups = Finetune(optimizer="adamw", layer_decay=0.5).layers(vit)
    scales = {name: group.lr_scale for (name, _), group in zip(vit.named_parameters(), groups, strict=True)}
    names = "pos_embed", "patch_embed.proj.weight", "blocks.0.norm1.bias", "blocks.2.mlp.fc1.weight"
    assert [scales[name] for name in names] == [1 / 16, 1 / 16, 1 / 8, 1 / 2]
