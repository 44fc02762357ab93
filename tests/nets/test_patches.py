"""No backbone is given images whose edges it would not see."""

from pathlib import Path

import pytest
import timm
import tiny
import torch

import ltssl
from ltssl.config import Overrides, load_config
from ltssl.engine import building
from ltssl.errors import UserError
from ltssl.nets import build_backbone
from ltssl.nets.patches import check_whole_patches

SMALL = {"depth": 1, "embed_dim": 12, "num_heads": 2}
VIT = {"type": "timm", "name": "vit_small_patch14_dinov2", "options": SMALL}
SHORT = tiny.CONFIG | {"epochs": 1, "backbone": VIT}


def share_seen(backbone, size):
    images = torch.randn(1, 3, size, size, requires_grad=True)
    backbone.eval()(images).pow(3).sum().backward()
    return (images.grad != 0).any(1).float().mean().item()


@pytest.mark.parametrize("size", [28, 30, 32, 57, 64])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("vit_small_patch14_dinov2", SMALL),
        ("vit_small_patch14_dinov2", SMALL | {"dynamic_img_size": True, "dynamic_img_pad": True}),
        ("test_resnet", None),
    ],
)
def test_a_size_is_refused_just_where_pixels_do_not_reach_the_features(name, options, size):
    torch.manual_seed(0)
    backbone = timm.create_model(name, num_classes=0, **(options | {"img_size": size} if options else {}))
    if (seen := share_seen(backbone, size)) > 0.95:
        check_whole_patches(backbone, size)
    else:
        with pytest.raises(UserError, match=f"would not see {1 - seen:.0%}"):
            check_whole_patches(backbone, size)


def test_a_recipes_size_is_rounded_up_to_whole_patches():
    config = load_config("simclr_cifar100_lt", Overrides(options={"backbone": VIT}))
    assert config["augment"]["size"] == 42 and load_config(config) == config
    assert share_seen(build_backbone(config["backbone"]), 42) == 1
    assert load_config("simclr_folder", Overrides(options={"backbone": VIT}))["augment"]["size"] == 224


@pytest.mark.parametrize(
    "backbone",
    [
        VIT | {"options": {"dynamic_img_pad": True}},
        {"type": "timm", "name": "convnext_atto", "options": {"patch_size": 3}},
    ],
)
def test_a_backbone_that_takes_any_size_keeps_the_recipes(backbone):
    assert (
        load_config("simclr_cifar100_lt", Overrides(options={"backbone": backbone}))["augment"]["size"] == 32
    )


def test_local_crops_need_exactly_whole_patches(cli):
    config = SHORT | {"method": {"type": "dino", "local_crops": 1}, "augment": {"size": 128}}
    with pytest.raises(UserError, match="augment.size=126"):
        ltssl.train(config)


def test_a_transformers_model_follows_the_same_rules(cli):
    transformers = pytest.importorskip("transformers")
    shape = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 14}
    transformers.Dinov2Model(transformers.Dinov2Config(**shape, image_size=56)).save_pretrained("net")
    transformers.ViTImageProcessor().save_pretrained("net")
    assert load_config("simclr_cifar100_lt", Overrides(options={"backbone": "net"}))["augment"]["size"] == 42
    with pytest.raises(UserError, match="to 28 or 42"):
        ltssl.evaluate("net", config=SHORT, cfg_options={"augment.size": 32})


def test_a_users_own_size_is_refused_before_any_work(cli):
    flags = "--cfg-options", "augment.size=32"
    config = tiny.write("short.py", SHORT)
    for command in ("train", config), ("evaluate", "untrained", "--config", config):
        assert "Set `augment.size` to 28 or 42" in cli(*command, *flags, status=1).err


def test_a_run_that_began_at_such_a_size_is_still_resumed_evaluated_and_exported(cli, monkeypatch):
    backbone = VIT | {"options": SMALL | {"img_size": 16}}
    torch.save(build_backbone(backbone).state_dict(), "start.pth")
    config = SHORT | {"backbone": backbone | {"checkpoint": "start.pth"}}
    with monkeypatch.context() as earlier:
        earlier.setattr(building, "check_whole_patches", lambda *_: None)
        record = ltssl.train(config, work_dir="run")
    assert record["config"]["augment"]["size"] == 16
    Path("run/result.json").unlink()
    assert ltssl.train(config, work_dir="run", resume=True)["metrics"] == record["metrics"]
    assert "Against the starting" in cli("evaluate", "run", "--protocol", "knn").out
    assert ltssl.evaluate(ltssl.export("run"), config=config)["metrics"]["knn"] == record["metrics"]["knn"]
