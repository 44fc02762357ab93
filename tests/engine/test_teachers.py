"""The network that a method names is the one that is scored, exported and loaded."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import tiny
import torch
import trees
from safetensors.torch import load_file

import ltssl
from ltssl.checks import Trial
from ltssl.methods.byol import BYOL
from ltssl.nets import Teacher, build_backbone
from ltssl.runs import load_run

DINO = dict(type="dino", dim=8, hidden=8, prototypes=8, local_crops=2)


def test_dinos_teacher_is_evaluated_exported_and_started_from(cli):
    record = ltssl.train(tiny.CONFIG | dict(method=DINO, plugins=[], epochs=2), work_dir="run")
    saved = tiny.checkpoint("run")
    teacher, student = (
        saved["state_dict"][f"method.{name}.conv1.weight"] for name in ("teacher.0", "backbone")
    )
    assert not torch.equal(teacher, student)
    assert torch.equal(load_file(ltssl.export("run"))["conv1.weight"], teacher)
    assert ltssl.evaluate("run")["metrics"] == record["metrics"]
    warm = build_backbone(saved["config"]["backbone"] | {"checkpoint": "run/checkpoint.pth"})
    assert torch.equal(warm.conv1.weight, teacher)


def test_a_checkpoint_of_version_2_opens(tmp_path):
    shutil.copy(
        Path(__file__).parents[1] / "promises/stored/5e2394c/teacher.pth", tmp_path / "checkpoint.pth"
    )
    teacher = tiny.checkpoint(tmp_path)["state_dict"]["method.teacher.0.conv1.weight"]
    assert torch.equal(load_run(tmp_path)[1].conv1.weight, teacher)


def test_an_evaluated_network_with_a_head_is_refused(register):
    class Whole(BYOL):
        def evaluated_network(self):
            return self.teacher

    with pytest.raises(ltssl.UserError, match="without any head"):
        Trial.of(register(ltssl.METHODS, "whole", Whole), "s2la").loop()


def test_a_vit_trains_from_disk_fine_tunes_and_exports(cli):
    trees.folder("mine", counts=(12, 8, 6))
    vit = dict(type="small_vit", size=16, width=16, depth=1, heads=2)
    msn = dict(DINO, type="msn", local_view=dict(size=8))
    config = tiny.CONFIG | dict(method=msn, plugins=[], epochs=1, batch_size=8, backbone=vit)
    ltssl.train(config | dict(data=dict(type="folder", root="mine")), work_dir="run")
    settings = ltssl.evaluate("run", protocol="finetune")["evaluator"]["settings"]["finetune"]
    assert (settings["optimizer"], settings["layer_decay"]) == ("adamw", 0.75)
    keys = {"test_part": False, "train_part": "train"}
    moved = ltssl.evaluate("run", protocol="transfer", target="mine", target_options=keys)
    assert moved["evaluator"]["target"]["sizes"]["train"] == 21
    exported, x = ltssl.load_backbone(ltssl.export("run"))[0], torch.randn(2, 3, 16, 16)
    np.testing.assert_allclose(exported(x).detach(), load_run("run")[1].eval()(x).detach())


def test_a_wrapper_keeps_its_bases_crops_noise_and_teacher(register):
    class Wrapper(ltssl.Method):
        def __init__(self, setup, base: ltssl.Method):
            super().__init__(setup)
            self.base = base

        def forward(self, batch):
            return self.base(batch)

    method = {"type": register(ltssl.METHODS, "wrapper", Wrapper), "base": DINO | {"type": "msn"}}
    loop = Trial.of(method, {"type": "s2la", "bins": 8}).loop()
    batch = loop.learner.batch(*next(loop.feed.batches(0)))
    assert len(batch.groups["local"]) == 2 and batch.noise is not None
    assert loop.learner.backbone_name == "method.base.teacher.0"


def test_a_teacher_has_no_dropout():
    teacher = ltssl.Teacher(torch.nn.Dropout(0.5)).train()
    assert torch.equal(teacher(torch.ones(50)), torch.ones(50))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("test_resnet", {"drop_rate": 0.5, "drop_path_rate": 0.5, "zero_init_last": False}),
        ("test_efficientnet", {"drop_rate": 0.5}),
        ("test_vit", {"attn_drop_rate": 0.5, "patch_drop_rate": 0.5, "img_size": 32}),
    ],
)
def test_a_teacher_drops_nothing_and_still_uses_the_batchs_statistics(name, options):
    student, x = timm.create_model(name, num_classes=0, **options), torch.randn(4, 3, 32, 32)
    teacher = Teacher(student).eval().train()
    assert torch.equal(teacher(x), teacher(x)) and not torch.equal(student(x), student(x))
    assert all(count == 2 for key, count in teacher.state_dict().items() if key.endswith("batches_tracked"))
