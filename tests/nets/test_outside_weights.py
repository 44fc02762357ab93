"""Checkpoints as timm, DINO and lightly save them."""

import argparse
from pathlib import Path

import pytest
import timm
import tiny
import torch
import torchvision
from torch import nn

import ltssl
from ltssl.config import Overrides, load_config
from ltssl.config.weights import starting_from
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


def test_the_teacher_is_taken_unless_another_is_chosen(cli, dino):
    flags = ["evaluate", "dino.pth", "--config", tiny.write("tiny.py", SHORT)]
    assert "Taking the weights under teacher.backbone" in cli(*flags).err
    cli(*flags, "--cfg-options", "backbone.prefix=student")
    assert ltssl.load_results("work_dirs")["hashes.recipe"].nunique() == 2
    for prefix, role in ((None, "teacher"), ("student.", "student")):
        taken = build_backbone(TINY | {"checkpoint": "dino.pth", "prefix": prefix})
        assert torch.equal(taken.conv1.weight, dino[role]["backbone.conv1.weight"])
    said = cli(*flags, "--cfg-options", "backbone.prefix=teach", status=1).err
    assert "one of: student.backbone, teacher.backbone" in said
    assert argparse.Namespace not in torch.serialization.get_safe_globals()


def test_of_two_encoders_the_user_is_asked(tmp_path):
    nets = {name: build_backbone(TINY).state_dict() for name in ("encoder_q", "encoder_k")}
    torch.save(nets, tmp_path / "a.pth")
    with pytest.raises(UserError, match="several networks that fit.* backbone.prefix=encoder_q"):
        build_backbone(TINY | {"checkpoint": tmp_path / "a.pth"})


def test_training_from_weights_is_marked_unless_they_are_declared_label_free(dino):
    warm = SHORT | dict(backbone=TINY | {"checkpoint": "dino.pth"})
    marked = ltssl.train(warm, work_dir="a")
    declared = ltssl.train(warm, work_dir="b", cfg_options={"backbone.label_free": True})
    assert marked["uses_labels"] and not declared["uses_labels"] and marked["hashes"] == declared["hashes"]
    assert not ltssl.evaluate("a", label_free=True)["uses_labels"]
    assert not ltssl.load_results("a")["uses_labels"].any()


def test_an_export_gives_its_architecture_and_normalisation(cli):
    ltssl.train(SHORT, work_dir="a", cfg_options={"augment.mean": [0.1, 0.2, 0.3]})
    theirs = tiny.checkpoint(Path("a"))["config"]
    for weights in (ltssl.export("a", "own.safetensors"), "a/checkpoint.pth"):
        ours = load_config("simclr_folder", starting_from(weights, Overrides("images")))
        assert ours["augment"]["mean"] == [0.1, 0.2, 0.3]
        assert ours["backbone"] | {"checkpoint": None} == theirs["backbone"] | {"label_free": True}
    own = Overrides("images", options={"augment.mean": [0, 0, 0]})
    assert load_config("simclr_folder", starting_from(weights, own))["augment"]["mean"] == [0, 0, 0]


def vit(name="vit_small_patch14_dinov2", **options):
    shape = {"depth": 2, "embed_dim": 24, "img_size": 28, "num_classes": 0}
    return timm.create_model(name, **shape | options).eval()


def test_dinov2s_own_file_loads_at_another_size_with_its_registers_and_chunks(tmp_path):
    theirs = vit(img_size=56).state_dict() | {"mask_token": torch.zeros(1, 24)}
    theirs = {key.replace("blocks.", "blocks.0."): value for key, value in theirs.items()}
    torch.save(theirs | {"register_tokens": torch.randn(1, 4, 24)}, path := tmp_path / "a.pth")
    load_weights(ours := vit("vit_small_patch14_reg4_dinov2"), path)
    assert torch.equal(ours.reg_token, torch.load(path)["register_tokens"])
    assert torch.equal(ours.blocks[1].attn.qkv.weight, theirs["blocks.0.1.attn.qkv.weight"])
    with pytest.raises(UserError, match="unused .*reg"):
        load_weights(vit(), path)


def test_moco_v3s_twelve_heads_are_used(tmp_path):
    weights = vit("vit_small_patch16_224", img_size=32).state_dict()
    torch.save({"arch": "vit_small", "state_dict": {"module.base_encoder": weights}}, tmp_path / "a.pth")
    backbone = load_config("simclr_folder", starting_from(tmp_path / "a.pth", Overrides("images")))[
        "backbone"
    ]
    assert (backbone["name"], backbone["options"]) == ("vit_small_patch16_224", {"num_heads": 12})


def test_weights_for_grey_images_give_the_same_features(tmp_path):
    theirs = timm.create_model("test_resnet", in_chans=1, num_classes=0).eval()
    torch.save(theirs.state_dict(), tmp_path / "a.pth")
    ours = build_backbone({"type": "timm", "name": "test_resnet", "checkpoint": tmp_path / "a.pth"}).eval()
    grey = torch.randn(2, 1, 32, 32)
    torch.testing.assert_close(ours(grey.expand(-1, 3, -1, -1)), theirs(grey))
