"""Two gloo ranks against one process, with BatchNorm in training mode. The ranks run this file."""

import sys

import pytest
import tiny
import torch
import torch.distributed as dist
from timm.layers import BatchNormAct2d
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from ltssl import Batch, UserError
from ltssl.augment import Augment
from ltssl.checks import Trial
from ltssl.checks.ranks import comparable
from ltssl.checks.trial import differing
from ltssl.data import ArraySet
from ltssl.device import Placement
from ltssl.device.global_norm import synchronise_norms
from ltssl.evaluation import Embedder, View
from ltssl.ops import gather, local_part, world_size
from ltssl.ops.ranks import total


class Subclass(nn.BatchNorm2d):
    def forward(self, x):
        return super().forward(x).tanh()


class Functional(nn.BatchNorm1d):
    def forward(self, x):
        return nn.functional.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, True)


class StaysFrozen(nn.BatchNorm1d):
    def train(self, mode=True):
        return super().train(False)


LAYERS = {
    "a subclass": (lambda: Subclass(5), (8, 5, 3, 3)),
    "a subclass that calls the function": (lambda: Functional(5), (8, 5)),
    "2d": (lambda: nn.BatchNorm2d(5), (8, 5, 3, 3)),
    "1d, not affine": (lambda: nn.BatchNorm1d(5, affine=False), (8, 5)),
    "cumulative": (lambda: nn.BatchNorm1d(5, momentum=None), (8, 5, 2)),
    "untracked": (lambda: nn.BatchNorm2d(5, track_running_stats=False), (8, 5, 3, 3)),
    "with timm's activation": (lambda: BatchNormAct2d(5), (8, 5, 3, 3)),
}
COMPILED = ["bcl", "moco"]


class Collectives(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation.namespace == "c10d" or torch.Tag.data_dependent_output in operation.tags:
            self.names.append(operation.overloadpacket.__name__)
        return operation(*args, **(kwargs or {}))


def layer(name):
    torch.manual_seed(0)
    make, shape = LAYERS[name]
    model = nn.Sequential(make())
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    if world_size() > 1:
        synchronise_norms(model)
    x = local_part(
        torch.randn(shape) + 100
    ).requires_grad_()  # a variance from fp32 moments would be 0.1% off
    weights = local_part(torch.randn(shape))
    model(x * 2)
    with Collectives() as seen:
        y = model(x)
        (y * weights).sum().backward()
    state = {f"{key}.grad": total(p.grad) for key, p in model.named_parameters()} | model.state_dict()
    return state | {"y": gather(y.detach()), "x.grad": gather(x.grad)}, seen.names


def keys(key_batches):
    loop, sizes = Trial.of({"type": "moco", "key_batches": key_batches}, "s2la").loop(), []
    method = loop.learner.method
    method.key_encoder.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    views = local_part(torch.randn(2, 16, 3, 16, 16, generator=torch.Generator().manual_seed(0)), 1)
    return gather(method(Batch(views, torch.arange(views.shape[1]))).z.detach(), 1), sizes


def features(everywhere):
    torch.manual_seed(0)
    images = ArraySet(torch.randint(256, (600, 3, 8, 8), dtype=torch.uint8))
    backbone = nn.Sequential(nn.Flatten(), nn.Linear(192, 3))
    return Embedder(Augment(size=8), Placement())(backbone, images, View(pad=1), everywhere)


def stepped(method, backend=None, **placement):
    """With a `backend`, any graph break is an error."""
    trial, compile = Trial.of(method, {"type": "s2la", "iterations": 3}), torch.compile
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "compile", lambda call, **_: compile(call, backend=backend, fullgraph=True))
        found = comparable(trial, chosen := Placement(compile=bool(backend), **placement))
    assert not chosen.compile_failures
    return found


def quick(backend):
    return {
        "layers": {name: layer(name) for name in LAYERS},
        "keys": {count: keys(count) for count in (1, 3, 4)},
        "features": {everywhere: features(everywhere) for everywhere in (False, True)},
        "recomputed": stepped("bcl", activation_checkpointing=True),
        "compiled": {method: stepped(method, backend) for method in COMPILED},
    }


def on_second_rank(folder, job):
    tiny.finish(
        tiny.start(__file__, job, folder / "found.pt", command=tiny.TWO_RANKS[:-2], PYTHONPATH=tiny.HERE)
    )
    return torch.load(folder / "found.pt", weights_only=True)


@pytest.mark.slow
def test_two_ranks_equal_one_process(tmp_path):
    one, two = quick(backend=None), on_second_rank(tmp_path, "quick")
    for name, (state, collectives) in two["layers"].items():
        assert differing(one["layers"][name][0], state, 1e-4) == "", name
        assert collectives == ["allreduce_"] * 2, name
    for count, (z, sizes) in two["keys"].items():
        torch.testing.assert_close(z, one["keys"][count][0], rtol=1e-4, atol=1e-5)
        assert sizes == one["keys"][count][1][1::2]
    assert two["features"][False].shape == (0, 3)
    assert torch.equal(two["features"][True], one["features"][False])
    assert one["recomputed"]["method.backbone.bn1.num_batches_tracked"] == 4
    assert differing(one["recomputed"], two["recomputed"], 1e-3) == ""
    for method in COMPILED:
        assert differing(one["compiled"][method], two["compiled"][method], 1e-3) == "", method


@pytest.mark.long
def test_two_ranks_under_inductor(tmp_path):
    assert differing(stepped("bcl"), on_second_rank(tmp_path, "inductor"), 1e-3) == ""


def test_a_norm_that_computes_its_own_statistics_is_refused():
    class ByHand(nn.BatchNorm2d):
        def forward(self, x):
            return x - x.mean((0, 2, 3), keepdim=True)

    class Frozen(nn.BatchNorm2d):
        def forward(self, x):
            return x - self.running_mean[:, None, None]

    synchronise_norms(nn.Sequential(Frozen(3)))
    with pytest.raises(UserError, match="ByHand computes its batch statistics"):
        synchronise_norms(nn.Sequential(ByHand(3)))


def test_a_subclass_keeps_its_own_choice_of_mode():
    model = nn.Sequential(StaysFrozen(3))
    synchronise_norms(model)
    assert not model.train()[0].training


def test_a_subclass_compiles_whole():
    model, x = nn.Sequential(Subclass(5)), torch.randn(8, 5, 3, 3)
    expected = model(x)
    synchronise_norms(model)
    torch.testing.assert_close(torch.compile(model, backend="aot_eager", fullgraph=True)(x), expected)


if __name__ == "__main__":
    dist.init_process_group("gloo")
    found = quick("aot_eager") if sys.argv[1] == "quick" else stepped("bcl", "inductor")
    if dist.get_rank() == 1:
        torch.save(found, sys.argv[2])
    dist.destroy_process_group()
