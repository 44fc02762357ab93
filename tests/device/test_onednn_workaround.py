import copy
import os
import pickle
import subprocess
import sys

import pytest
import torch
from timm.layers import Conv2dSame, ScaledStdConv2d, StdConv2d, StdConv2dSame
from torch import nn

from ltssl.checks.trial import Trial
from ltssl.device import Placement


def gradients(layer, x):
    y = layer(x := x.detach().requires_grad_())
    return [y, *torch.autograd.grad(y.square().sum(), (x, *layer.parameters()))]


@pytest.mark.parametrize(
    "arguments",
    [
        *({"in_channels": channels} for channels in (2, 4, 7, 8, 12, 16)),
        {"stride": (1, 3)},
        {"padding": "valid"},
        {"padding": 1},
        {"kernel_size": 3},
        {"in_channels": 16, "groups": 4},
    ],
    ids=str,
)
@pytest.mark.parametrize("side", [31, 32])
def test_values_and_gradients_equal_those_in_double_precision(arguments, side):
    torch.manual_seed(0)
    layer = nn.Conv2d(**{"in_channels": 4, "out_channels": 8, "kernel_size": 1, "stride": 2} | arguments)
    x = torch.randn(32, layer.in_channels, side, side)
    expected = gradients(copy.deepcopy(layer).double(), x.double())  # oneDNN takes no doubles
    Placement().move(layer)
    actual = gradients(layer, x.contiguous(memory_format=torch.channels_last))
    for found, wanted in zip(actual, expected, strict=True):
        assert found.shape == wanted.shape and (found - wanted).norm() < 1e-4 * wanted.norm()


@pytest.mark.slow
def test_they_do_so_on_the_instructions_that_show_the_fault():
    test = f"{__file__}::{test_values_and_gradients_equal_those_in_double_precision.__name__}"
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    done = subprocess.run([sys.executable, "-m", "pytest", test], env=environment, timeout=300, check=False)
    assert done.returncode == 0


@pytest.mark.parametrize("kind", [StdConv2d, StdConv2dSame, ScaledStdConv2d, Conv2dSame])
def test_a_subclass_with_its_own_forward_skips_pixels_first_too(kind):
    torch.manual_seed(0)
    layer, x = kind(4, 32, 1, stride=2), torch.randn(32, 4, 15, 16)
    expected = gradients(copy.deepcopy(layer).double(), x.double())
    Placement().move(layer)
    with torch.profiler.profile(record_shapes=True) as profile:
        actual = gradients(copy.deepcopy(layer), x.contiguous(memory_format=torch.channels_last))
    strides = [e.concrete_inputs[4] for e in profile.events() if e.name == "aten::convolution_backward"]
    assert strides == [[1, 1]] and b"ltssl" not in pickle.dumps(layer)
    for found, wanted in zip(actual, expected, strict=True):
        assert (found - wanted).norm() < 1e-3 * wanted.norm()
    if kind is StdConv2d:
        torch.testing.assert_close(torch.compile(layer, backend="eager", fullgraph=True)(x), actual[0])


def test_no_narrow_shortcut_of_a_run_reaches_onednn_with_a_stride():
    trial = Trial.of("sdclr", "s2la")
    loop = trial.loop(backbone=trial.config["backbone"] | {"channels": (4, 12, 16, 16)})
    loop.begin_epoch()
    with torch.profiler.profile(record_shapes=True) as profile:
        loop.step(*next(loop.feed.batches(0)))
    calls = [event for event in profile.events() if event.name == "aten::convolution_backward"]
    strides = {
        (call.input_shapes[2][1], call.concrete_inputs[4][0])
        for call in calls
        if call.input_shapes[2][2:] == [1, 1]
    }
    assert strides == {(4, 1), (12, 1), (16, 2)}


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_saved_layer_is_a_plain_one():
    layer, x = nn.Conv2d(4, 8, 1, stride=2), torch.randn(2, 4, 8, 8)
    expected = layer(x)
    Placement().move(layer)
    pickled = pickle.dumps(layer)
    assert b"ltssl" not in pickled
    for loaded in (pickle.loads(pickled), torch.jit.script(layer), torch.fx.symbolic_trace(layer)):
        torch.testing.assert_close(loaded(x), expected)
