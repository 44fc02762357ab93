"""The row-picking route of the eager CPU against the static route of compilers and GPUs."""

from contextlib import nullcontext

import pytest
import torch
from augment.references import levels_apart
from torch.utils._python_dispatch import TorchDispatchMode

from ltssl.augment import Augment, RandOps, rows
from ltssl.augment.randops import operate

EVERY_STAGE = {"size": 16, "interpolation": "bicubic", "blur": 0.5, "rotate": 20, "shear": 5, "gamma": (1, 2)}
EVERY_STAGE |= {"square": "pad", "fill": "border", "stretch": 0.1, "object_contrast": (0.7, 1.3)}


def from_seed(function, *arguments):
    torch.manual_seed(5)
    return function(*arguments)


def bcl_arguments(count=150):
    return torch.rand(count, 3, 16, 16), torch.rand(count).sqrt(), torch.rand(count, 2)


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operators = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.operators.append(operator)
        return operator(*args, **(kwargs or {}))


@pytest.mark.parametrize("cropped", [False, True])
def test_both_routes_give_the_same_views(pictures, monkeypatch, cropped):
    images = pictures.repeat(4, 1, 1, 1)
    images = images[..., :16, :16].unflatten(0, (2, -1)) if cropped else images
    picked = from_seed(Augment(**EVERY_STAGE).distort, images)
    monkeypatch.setattr(rows, "needs_static_shapes", lambda x: True)
    assert levels_apart(from_seed(Augment(**EVERY_STAGE).distort, images), picked) < 0.001


def test_both_routes_give_the_same_operations(monkeypatch):
    arguments = bcl_arguments()
    picked = from_seed(RandOps(2), *arguments)
    monkeypatch.setattr(rows, "needs_static_shapes", lambda x: True)
    assert levels_apart(from_seed(RandOps(2), *arguments), picked) < 0.001


def test_views_and_operations_compile_as_one_graph_with_the_eager_pixels(pictures):
    augment, operations = Augment(**EVERY_STAGE), RandOps(1, "border")

    def step(images, probability, magnitude):
        return augment.normalize(operations(augment.distort(images).flatten(0, 1), probability, magnitude))

    arguments = pictures.repeat(2, 1, 1, 1)[..., :20], torch.ones(64), torch.rand(64, 1)
    compiled = torch.compile(step, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(from_seed(compiled, *arguments), from_seed(step, *arguments))


def test_a_device_sees_only_whole_draws_and_nothing_from_or_for_the_host(pictures, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *args, **kwargs: nullcontext())
    # The meta device holds no values, so reading one or making a shape depend on one raises.
    augment, images = Augment(**EVERY_STAGE).to("meta"), pictures.to("meta")
    arguments = [tensor.to("meta") for tensor in bcl_arguments()]
    for call, count in ((lambda: augment(images), 3), (lambda: RandOps(2, "border")(*arguments), 1)):
        with Recorder() as recorder:
            call()
        draws = [op for op in recorder.operators if torch.Tag.nondeterministic_seeded in op.tags]
        assert draws == [torch.ops.aten.rand.default] * count
        assert torch.ops.aten.lift_fresh.default not in recorder.operators


def test_autocast_does_not_change_the_pixels(pictures):
    augment, arguments = Augment(**EVERY_STAGE), bcl_arguments()
    expected = from_seed(augment, pictures), from_seed(RandOps(2), *arguments)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(from_seed(augment, pictures), expected[0])
        assert torch.equal(from_seed(RandOps(2), *arguments), expected[1])


@pytest.mark.gpu
def test_operations_on_a_gpu_match_the_cpu(pictures):
    x = pictures.repeat(15, 1, 1, 1) / 255
    drawn = torch.arange(15).repeat_interleave(len(pictures)), torch.rand(len(x)), torch.rand(len(x), 2)
    on_gpu = operate(x.cuda(), *(tensor.cuda() for tensor in drawn)).cpu()
    assert ((on_gpu - operate(x, *drawn)).abs() > 1e-4).float().mean() < 0.001
