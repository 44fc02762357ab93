import copy
import io
import itertools
import pickle

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint

from ltssl.checks import Trial
from ltssl.device import Placement, place
from ltssl.device.cpu import winograd
from ltssl.device.cpu.winograd import convolve, set_winograd


@pytest.fixture
def calls(monkeypatch):
    """The shape of each input that went through the algorithm, forward or backward."""
    seen, convolved = [], winograd._convolved

    def spy(x, *args, **kwargs):
        seen.append(x.shape)
        return convolved(x, *args, **kwargs)

    monkeypatch.setattr(winograd, "_convolved", spy)
    torch.manual_seed(0)
    return seen


def naive(x, weight, bias):
    padded, (height, width) = F.pad(x, (1, 1, 1, 1)), x.shape[2:]
    return bias[:, None, None] + sum(
        torch.einsum("nchw,kc->nkhw", padded[..., i : i + height, j : j + width], weight[..., i, j])
        for i, j in itertools.product(range(3), repeat=2)
    )


def error(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


@pytest.mark.parametrize("seed", range(8))
def test_values_and_gradients_equal_a_naive_sum_in_fp64(calls, monkeypatch, seed):
    torch.manual_seed(seed)
    rows, columns = (4 * torch.randint(1, 4, (2,))).tolist()
    inputs, outputs = torch.randint(1, 40, (2,)).tolist()
    monkeypatch.setattr(winograd, "_CHUNK", 5 * rows * columns // 16)  # 67 images end in a part of one
    layout = [torch.contiguous_format, torch.channels_last][seed % 2]
    x, weight = torch.randn(67, inputs, rows, columns), torch.randn(outputs, inputs, 3, 3)
    given = [
        x.contiguous(memory_format=layout),
        weight.contiguous(memory_format=layout),
        torch.randn(outputs),
    ]
    gradient, results = torch.randn(67, outputs, rows, columns), []
    for function, kind in ((convolve, torch.float32), (naive, torch.float64)):
        leaves = [tensor.to(kind).requires_grad_() for tensor in map(torch.detach, given)]
        y = function(*leaves)
        results.append([y, *torch.autograd.grad(y, leaves, gradient.to(kind))])
    assert len(calls) == 2
    assert max(map(error, *results)) < 1e-5


@pytest.mark.parametrize(
    ("arguments", "shape"),
    [
        ({"stride": 2}, (64, 128, 4, 4)),
        ({"padding": 0}, (64, 128, 4, 4)),
        ({"dilation": 2}, (64, 128, 4, 4)),
        ({"kernel_size": 1}, (64, 128, 4, 4)),
        ({"groups": 2}, (64, 128, 4, 4)),
        ({"padding_mode": "reflect"}, (64, 128, 4, 4)),
        ({"out_channels": 32}, (64, 128, 4, 4)),
        ({}, (32, 128, 7, 7)),
        ({}, (2, 128, 4, 4)),
        ({}, (128, 4, 4)),
    ],
)
def test_other_layers_and_inputs_give_torchs_result(calls, arguments, shape):
    layer = nn.Conv2d(**{"in_channels": 128, "out_channels": 128, "kernel_size": 3, "padding": 1} | arguments)
    expected = layer(x := torch.randn(shape))
    set_winograd(layer, True)
    assert torch.equal(layer(x), expected) and not calls


def test_a_copy_follows_its_own_settings_as_they_change(calls):
    set_winograd(layer := nn.Conv2d(128, 128, 3, padding=1), True)
    twin, x = copy.deepcopy(layer), torch.randn(64, 128, 4, 4)
    assert torch.equal(twin(x), layer(x)) and len(calls) == 2
    twin.dilation = twin.padding = (2, 2)
    assert torch.equal(twin(x), F.conv2d(x, twin.weight, twin.bias, padding=2, dilation=2))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_saved_layer_is_a_plain_one(calls):
    layer, x = nn.Conv2d(128, 128, 3, padding=1), torch.randn(64, 128, 4, 4)
    expected = layer(x)
    set_winograd(layer, True)
    pickled = pickle.dumps(layer)
    assert b"ltssl" not in pickled
    traced = torch.jit.trace(layer, x, check_trace=False)
    torch.jit.save(traced, io.BytesIO())
    for loaded in (pickle.loads(pickled), traced, torch.jit.script(layer), torch.fx.symbolic_trace(layer)):
        assert torch.equal(loaded(x), expected)


def penalty(layer, x):
    (slope,) = torch.autograd.grad(layer(x).tanh().sum(), x, create_graph=True)
    return slope.square().sum()


def in_bf16(layer, x):
    with torch.autocast("cpu", torch.bfloat16):
        return layer(x).float().square().sum()


def along_itself(layer, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(layer(forward_ad.make_dual(x, x.sin()))).tangent.square().sum()


def batched_slopes(layer, x):
    y = layer(x)
    (slopes,) = torch.autograd.grad(y, x, torch.ones(2, *y.shape), retain_graph=True, is_grads_batched=True)
    return (y * slopes[1]).sum()


def slope_under_autocast(layer, x):
    y = layer(x)
    with torch.autocast("cpu", torch.bfloat16):
        (slope,) = torch.autograd.grad(y, x, y.detach(), retain_graph=True)
    return (y * slope).sum()


USES = {
    "forward mode": along_itself,
    "batched gradients": batched_slopes,
    "backward under autocast": slope_under_autocast,
    "in place": lambda layer, x: layer(x).mul_(2).square().sum(),
    "broadcast gradient": lambda layer, x: layer(x).sum(),
    "second order": penalty,
    "checkpointed": lambda layer, x: checkpoint(layer, x, use_reentrant=False).square().sum(),
    "vmap": lambda layer, x: torch.func.vmap(layer)(x[None]).square().sum(),
    "bf16": in_bf16,
}


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("use", USES)
def test_a_method_may_use_the_layer_as_any_other(calls, use):
    plain, x = nn.Conv2d(128, 128, 3, padding=1, bias=False), torch.randn(64, 128, 4, 4, requires_grad=True)
    set_winograd(fast := copy.deepcopy(plain), True)
    gradients = [torch.autograd.grad(USES[use](layer, x), (x, layer.weight)) for layer in (fast, plain)]
    assert max(map(error, *gradients)) < 1e-4
    assert bool(calls) == (use not in ("vmap", "bf16", "forward mode"))


@pytest.mark.parametrize("method", ["simclr", "sdclr"])
def test_a_step_equals_the_plain_one_and_evaluation_is_plain(calls, method):
    trial, loops, gradients = Trial.of(method, "s2la"), [], []
    backbone = trial.config["backbone"] | {"channels": (8, 128, 16, 16)}
    for enabled in (False, True):
        loops.append(loop := trial.loop(Placement(winograd=enabled), backbone=backbone))
        loop.begin_epoch()
        loop.step(*next(loop.feed.batches(0)))
        gradients.append(torch.cat([p.grad.flatten() for p in loop.learner.backbone.parameters()]))
        assert bool(calls) == enabled
    assert loops[1].step.loss.item() == pytest.approx(loops[0].step.loss.item(), rel=1e-5)
    assert error(*gradients) < 1e-2  # rounding flips a few ReLUs
    assert list(loops[1].learner.state_dict()) == list(loops[0].learner.state_dict())

    calls.clear()
    place(trial.config["runtime"] | {"device": "cpu"}, training=False).move(loops[1].learner.backbone)
    loops[1].learner.backbone(torch.zeros(32, 3, 16, 16))
    assert not calls


@pytest.mark.parametrize(
    ("keys", "used"), [({}, True), ({"winograd": False}, False), ({"precision": "bf16"}, False)]
)
def test_it_serves_fp32_on_a_cpu_and_the_log_says_so(calls, keys, used):
    runtime = Trial.of("simclr", "s2la").config["runtime"] | {"device": "cpu", "precision": "fp32"}
    chosen = place(runtime | keys)
    chosen.move(layer := nn.Conv2d(128, 128, 3, padding=1))
    layer(torch.zeros(64, 128, 4, 4))
    assert bool(calls) == ("Winograd" in chosen.describe()) == used
