"""All four kinds of outside component at once, in a fresh process and in a sweep's workers."""

from pathlib import Path

import pytest
import tiny

import ltssl

SOURCE = """
import numpy as np
import torch
from torch import nn

import ltssl
from ltssl.data import ArraySet, Splits
from ltssl.methods.simclr import SimCLR

ltssl.METHODS.register_module("a_b & <i>", module=type("Mine", (SimCLR,), {}))


@ltssl.PLUGINS.register_module("align")
class Align(ltssl.Plugin):
    def __init__(self, setup: ltssl.Setup, power: float = 2.0, **kwargs) -> None:
        super().__init__(setup, **kwargs)
        self.power = power

    def forward(self, batch, out):
        return (out.z[0] - out.z[1]).abs().pow(self.power).mean(1)


@ltssl.BACKBONES.register_module("small")
def small(width: int = 8):
    return nn.Sequential(nn.Conv2d(3, width, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())


@ltssl.DATASETS.register_module("colours")
class Colours:
    def load(self):
        labels = np.arange(60) % 3
        images = torch.eye(3, dtype=torch.uint8)[labels].view(60, 3, 1, 1).expand(-1, -1, 16, 16) * 200
        part = ArraySet(images, labels)
        return Splits("colours", part, part, part, ["r", "g", "b"], {"many": [0], "medium": [1], "few": [2]})
"""


@pytest.mark.slow
def test_train_sweep_leaderboard_and_export(cli):
    Path("project").mkdir()
    Path("project/mine.py").write_text(SOURCE)
    parts = dict(method="a_b & <i>", plugins=dict(align=dict(weight=0.1)), backbone="small", data="colours")
    tiny.write("project/config.py", custom_imports=dict(imports=["mine"]), **parts)
    tiny.write("project/suite.py", dict(config="config.py", seeds=[1, 2]))
    script = (
        "from ltssl.cli import main\n"
        "assert main(['train', 'project/config.py', '--work-dir', 'work_dirs/run']) == 0\n"
        "assert main(['export', 'work_dirs/run']) == 0\n"
        "assert main(['sweep', 'project/suite.py', '--jobs', '2']) == 0\n"
    )
    tiny.finish(tiny.start("-c", script, command=tiny.COMMAND[:1]))
    frame = ltssl.load_results("work_dirs")
    assert sorted(frame["config.seed"]) == [0, 1, 2]
    assert set(frame["metrics.knn.avg"]) == {100}
    assert r"a\_b \&" in cli("leaderboard", "work_dirs", "--format", "latex").out
