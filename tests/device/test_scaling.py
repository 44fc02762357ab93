"""fp16 and its loss scale, on the CPU."""

import copy
import shutil

import pytest
import tiny
import torch
from torch import nn

import ltssl
from ltssl.augment.rows import static_shapes
from ltssl.checks import Trial
from ltssl.checks.recorder import TapeRecorder
from ltssl.checks.trial import differing, stored, trained
from ltssl.device import Placement, scaling
from ltssl.optim import OptimizerSettings, trained_state

FP16 = Placement(fp16=True)


def half_loss(network, x, factor=1.0):
    with FP16.autocast():
        return network(x).float().square().mean() * factor


@pytest.fixture
def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 2))


@pytest.mark.parametrize("kind", ["sgd", "adamw"])
def test_steps_and_scale_equal_torchs_grad_scaler(network, monkeypatch, kind):
    monkeypatch.setattr(scaling, "_GROWTH_INTERVAL", 3)
    other, scale, reference = (
        copy.deepcopy(network),
        FP16.loss_scale(),
        torch.amp.GradScaler("cpu", growth_interval=3),
    )
    ours = OptimizerSettings(0.05, kind, weight_decay=0.1).build(network.parameters())
    theirs = OptimizerSettings(0.05, kind, weight_decay=0.1).build(other.parameters())
    scales = []
    for factor in [1, 1, 1, 1, 1e4, 1, 1e4, 1e4, 1, 1, 1, 1]:
        x = torch.randn(16, 6)
        ours.zero_grad(), theirs.zero_grad()
        scale(half_loss(network, x, factor)).backward()
        scale.step(ours)
        reference.scale(half_loss(other, x, factor)).backward()
        reference.step(theirs)
        reference.update()
        scales.append(float(scale.scale))
        assert scales[-1] == reference.get_scale()
        torch.testing.assert_close(network.state_dict(), other.state_dict())
    assert min(scales) < 2**16 < max(scales)


def test_an_overflowing_step_changes_nothing(network):
    scale, optimizer = FP16.loss_scale(), OptimizerSettings(0.1, weight_decay=0.1).build(network.parameters())
    before = [tensor.clone() for tensor in trained_state(network, optimizer)]
    scale(half_loss(network, torch.randn(16, 6), 1e6)).backward()
    scale.step(optimizer)
    assert all(map(torch.equal, before, trained_state(network, optimizer)))
    assert scale.scale == 2**15


def test_a_method_sees_true_gradients_that_fp16_alone_would_lose(network):
    x, weight = torch.randn(16, 6), network[0].weight

    def gradient(loss):
        return torch.autograd.grad(loss + 1e-9 * weight.square().sum(), weight)[0]

    expected = gradient(network(x).square().mean() * 1e-7)
    assert (
        gradient(FP16.loss_scale()(half_loss(network, x, 1e-7))) - expected
    ).norm() < 0.01 * expected.norm()
    assert (gradient(half_loss(network, x, 1e-7)) - expected).norm() > 0.5 * expected.norm()


def test_a_gradient_that_no_scale_mends_is_not_skipped_for_ever(network):
    scale, optimizer = FP16.loss_scale(), OptimizerSettings(0.1).build(network.parameters())
    for _ in range(30):
        scale(half_loss(network, torch.randn(16, 6), torch.nan)).backward()
        scale.step(optimizer)
    assert network[0].weight.isnan().all()


@pytest.mark.parametrize("method", ["bcl", {"type": "rwsam", "start": 0, "rho": 0.5}], ids=str)
def test_fp16_replays_and_resumes(method):
    trial = Trial.of(method, "s2la")
    half, graphed, resumed = (
        trial.loop(FP16),
        trial.loop(Placement(fp16=True, graph=True)),
        trial.loop(FP16),
    )
    graphed.step.replay.recorder = recorder = TapeRecorder()
    with static_shapes():
        trained(half, 2)
        resumed.load_state_dict(stored(half.state_dict()))
        assert resumed.step.scale.scale == half.history[-1]["loss_scale"] < 2**16
        expected = trained(half)
        assert differing(expected, trained(resumed)) == differing(expected, trained(graphed)) == ""
        assert recorder.waiting == []


def test_a_step_in_fp16_follows_fp32():
    trial, found = Trial.of("bcl", {"type": "s2la", "start": 0}), []
    for loop in (trial.loop(), trial.loop(FP16)):
        loop.step.scale.scale.fill_(64)  # so that the step does not overflow
        loop.begin_epoch()
        loop.step(*next(loop.feed.batches(0)))
        found.append((loop.step.loss, torch.cat([p.grad.flatten() for p in loop.learner.parameters()])))
    (loss, gradient), (half_loss, half_gradient) = found
    assert 0 < abs(half_loss / loss - 1) < 0.005
    assert (half_gradient - gradient).norm() < 0.15 * gradient.norm()


def test_a_run_in_fp16_fine_tunes_and_goes_on_in_another_precision(tmp_path):
    half = {"runtime.precision": "fp16"}
    record = ltssl.train(tiny.CONFIG, work_dir=tmp_path / "run", epochs=2, cfg_options=half)
    saved = tiny.checkpoint(tmp_path / "run")
    assert record["environment"]["precision"] == "fp16"
    assert saved["loss_scale"]["scale"] == saved["history"][-1]["loss_scale"]
    assert (
        ltssl.evaluate(tmp_path / "run", protocol="finetune", cfg_options=half)["metrics"]["finetune"]["avg"]
        > 0
    )
    shutil.copytree(tmp_path / "run", tmp_path / "copy", ignore=shutil.ignore_patterns("result.json"))
    assert (
        ltssl.train(tiny.CONFIG, work_dir=tmp_path / "copy", epochs=2, resume=True)["metrics"]
        == record["metrics"]
    )
