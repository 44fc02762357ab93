"""Checkpoints as timm, DINO and lightly save them."""

import argparse
import json
from pathlib import Path

import pytest
import timm
import tiny
import torch
import torchvision
from safetensors.torch import save_file
from torch import nn

import ltssl
from ltssl.errors import UserError
from ltssl.nets import build_backbone, load_weights
from ltssl.nets.weights import find_copies

TINY = {"type": "cifar_resnet", **tiny.CONFIG["backbone"], "layers": (1, 1, 1, 1)}
SHORT = tiny.CONFIG | dict(epochs=1, backbone=TINY)
FAMILIES = ["convnext_atto", "regnetx_002", "deit_tiny_distilled_patch16_224", "levit_128s", "mobilevit_xxs"]


@pytest.mark.parametrize("name", [*FAMILIES, "caformer_s18"])
def test_timms_checkpoints_load_with_their_heads(name):
    with torch.device("meta"):
        stored, backbone = timm.create_model(name).state_dict(), timm.create_model(name, num_classes=0)
    assert list(find_copies(backbone, stored)[0]) == [""] and len(stored) > len(backbone.state_dict())


def test_a_sequential_of_a_resnets_children(tmp_path):
    theirs = nn.Sequential(*list(torchvision.models.resnet18().children())[:-1]).eval()
    torch.save({"state_dict": nn.ModuleDict({"backbone": theirs}).state_dict()}, tmp_path / "a.ckpt")
    ours = build_backbone({"type": "timm", "name": "resnet18", "checkpoint": tmp_path / "a.ckpt"}).eval()
    images = torch.randn(2, 3, 32, 32)
    torch.testing.assert_close(ours(images), theirs(images).flatten(1))
    with pytest.raises(UserError, match=r"holds 120 tensors: state_dict.backbone.0.weight \[64, 3, 7, 7\]"):
        load_weights(timm.create_model("resnet34", num_classes=0), tmp_path / "a.ckpt")


@pytest.fixture
def dino(cli):
    nets = {
        role: nn.ModuleDict({"backbone": build_backbone(TINY)}).state_dict()
        for role in ("student", "teacher")
    }
    torch.save(nets | {"args": argparse.Namespace(lr=0.1, out=Path("runs"))}, "dino.pth")
    return nets


def test_the_network_that_is_taken_is_said_and_can_be_chosen(cli, dino):
    flags = ["evaluate", "dino.pth", "--config", tiny.write("tiny.py", SHORT)]
    assert "Taking student.backbone, and not teacher.backbone" in cli(*flags).err
    assert "Warning" not in cli(*flags, "--cfg-options", "backbone.prefix=teacher").err
    first, second = ltssl.load_results("work_dirs").to_dict("records")
    assert (
        first["hashes.protocol"] == second["hashes.protocol"]
        and first["hashes.recipe"] != second["hashes.recipe"]
    )
    assert "#teacher)" in cli("leaderboard", "work_dirs").out
    taken = build_backbone(TINY | {"checkpoint": "dino.pth", "prefix": "teacher."})
    assert torch.equal(taken.conv1.weight, dino["teacher"]["backbone.conv1.weight"])
    said = cli(*flags, "--cfg-options", "backbone.prefix=teach", status=1).err
    assert "fit are under: student.backbone, teacher.backbone" in said
    assert argparse.Namespace not in torch.serialization.get_safe_globals()


def test_training_from_weights_is_marked_unless_they_are_declared_label_free(dino):
    warm = SHORT | dict(backbone=TINY | {"checkpoint": "dino.pth"})
    marked = ltssl.train(warm, work_dir="a")
    declared = ltssl.train(warm, work_dir="b", cfg_options={"backbone.label_free": True})
    assert marked["uses_labels"] and not declared["uses_labels"] and marked["hashes"] == declared["hashes"]
    assert not ltssl.evaluate("a", label_free=True)["uses_labels"]
    assert not ltssl.load_results("a")["uses_labels"].any()


def test_another_normalisation_than_the_weights_own_is_warned_of(cli, finished):
    flags = ["evaluate", ltssl.export(finished, "own.safetensors"), "--config", tiny.write("tiny.py")]
    assert "normalised" not in cli(*flags).err
    for weights in ("own.safetensors", finished / "checkpoint.pth"):
        options = ["--cfg-options", f"backbone.checkpoint={weights}", "augment.mean=[0,0,0]"]
        said = cli("train", "tiny.py", "--epochs", 1, "--work-dir", Path(weights).stem, *options).err
        assert f"augment.mean=[{tiny.checkpoint(finished)['config']['augment']['mean'][0]:g}," in said


def test_a_name_on_the_hub(cli, monkeypatch):
    theirs, options = timm.create_model("test_resnet"), {"mean": [0.25] * 3, "std": [0.5] * 3}
    save_file(theirs.state_dict(), "model.safetensors")
    about = {"architecture": "test_resnet", "pretrained_cfg": theirs.pretrained_cfg | options}
    Path("config.json").write_text(json.dumps(about))

    def download(repo_id, filename, **_):
        if repo_id != "someone/net":
            raise ConnectionError("no such repository")
        return filename

    monkeypatch.setattr("timm.models._hub.hf_hub_download", download)
    record = ltssl.evaluate("hf-hub:someone/net", config=SHORT)
    assert record["config"]["augment"]["mean"] == options["mean"] and record["uses_labels"]
    section = {"type": "hf-hub:someone/net", "pretrained": True}
    assert "augment.mean=[0.25,0.25,0.25]" in cli("train", tiny.write("a.py", SHORT, backbone=section)).err
    ours = build_backbone({"type": "timm", "name": section["type"], "pretrained": True})
    assert torch.equal(ours.layer1[0].conv1.weight, theirs.layer1[0].conv1.weight)
    assert "no such repository" in cli("evaluate", "hf-hub:someone/typo", "--config", "a.py", status=1).err
