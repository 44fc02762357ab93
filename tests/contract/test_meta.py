"""The meta device finds planted faults, and none in the paths that the contract checks leave out."""

import pytest
import torch

from ltssl.augment import Augment
from ltssl.checks import Trial
from ltssl.checks.meta import META, HostUse, as_on_a_gpu, step_on_meta
from ltssl.device import Placement
from ltssl.evaluation.features import PLAIN, View, Viewer

FAULTS = {
    "a literal": lambda x: x + torch.tensor([1.0, 2.0], device=x.device),
    "new_tensor": lambda x: x.new_tensor(3.0),
    "a host index": lambda x: x[torch.arange(3)],
    "a list index": lambda x: x[:, [1, 0]],
    "writing at a list index": lambda x: x.__setitem__([0, 1], x[:2]),
    "a mask": lambda x: x[x < 1],
    "nonzero": lambda x: x.nonzero(),
    "item": lambda x: x.max().item(),
    "tolist": lambda x: x.tolist(),
    "a branch": lambda x: x if x.mean() > 0 else -x,
    "a copy to the device": lambda x: torch.zeros(()).to(x.device),
    "a copy to the host": lambda x: x.cpu(),
    "a host mask": lambda x: x.masked_fill(torch.ones(5, 2, dtype=torch.bool), 0),
    "a host draw": lambda x: x + torch.randn(()),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught_at_its_line(fault):
    x = torch.empty(5, 2, device=META)
    line = FAULTS[fault].__code__.co_firstlineno
    with pytest.raises(HostUse, match=f"test_meta.py, line {line}:"), as_on_a_gpu():
        FAULTS[fault](x)


def test_sound_code_passes_and_autocast_is_put_back():
    x, begin = torch.empty(5, 2, device=META), torch.autocast.__init__
    with as_on_a_gpu(), torch.autocast("meta", enabled=False):
        y = torch.where(x > 0, x * torch.rand_like(x), torch.tensor(2.0))[torch.arange(3, device=META)]
    assert y.shape == (3, 2)
    assert torch.autocast.__init__ is begin


@pytest.mark.parametrize("shape", [(8, 3, 20, 20), (2, 8, 3, 16, 16)], ids=["resident", "streamed"])
def test_a_step_with_every_stage_of_augmentation(shape):
    trial = Trial.of("bcl", {"type": "s2la", "iterations": 2, "start": 0})
    stages = dict(crop_area=(0.2, 1), interpolation="bicubic", flip=0.5, jitter=0.8, grey=0.2, blur=0.5)
    loop = trial.loop(augment=trial.config["augment"] | stages)
    loop.begin_epoch()
    step_on_meta(loop.learner, torch.empty(shape, dtype=torch.uint8))
    assert loop.learner.backbone.conv1.weight.grad.is_meta


@pytest.mark.parametrize("view", [PLAIN, View(), View(crop_area=(0.3, 1))])
@pytest.mark.parametrize("shape", [(4, 3, 48, 48), (1, 4, 3, 32, 32)], ids=["resident", "streamed"])
def test_the_views_of_evaluation(view, shape):
    viewer, images = (
        Viewer(view, Augment(), Placement(META)),
        torch.empty(shape, dtype=torch.uint8, device=META),
    )
    with as_on_a_gpu():
        assert viewer(images).shape == (4, 3, 32, 32)
