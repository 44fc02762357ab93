"""A backbone for ImageNet's sizes, in place of a recipe's backbone for small images."""

import re

import pytest
import tiny

import ltssl
from ltssl.config import Overrides, load_config
from ltssl.engine.stems import check_stem
from ltssl.nets import build_backbone


def check(name, **options):
    config = load_config(name, Overrides(options={k.replace("__", "."): v for k, v in options.items()}))
    check_stem(config, backbone := build_backbone(config["backbone"]))
    return backbone


@pytest.mark.parametrize(
    "backbone", ["resnet50", "test_efficientnet", "test_convnext", "vit_tiny_patch16_224"]
)
@pytest.mark.parametrize("recipe", ["cifar10_lt", "plankton_cpu"])
def test_a_stem_for_large_images_is_refused(recipe, backbone):
    with pytest.raises(ltssl.UserError, match="stem.*backbone=cifar_resnet.*backbone=small_vit"):
        check(f"simclr_{recipe}", backbone=backbone)


def test_the_keys_that_it_names_give_the_same_network_with_the_small_stem(tmp_path):
    with pytest.raises(ltssl.UserError, match="last stage 1 x 1") as error:
        ltssl.train("simclr_digits_lt", work_dir=tmp_path, cfg_options={"backbone": "resnet34"})
    layers = re.search(r"backbone.layers=\[(.*?)\]", str(error.value))[1].split(",")
    small = check("simclr_cifar100_lt", backbone__layers=list(map(int, layers)))
    usual = check("simclr_cifar100_lt", backbone="resnet34", augment__size=64)
    assert small.state_dict().keys() == usual.state_dict().keys()
    assert (small.conv1.stride, usual.conv1.stride) == ((1, 1), (2, 2))


def test_a_users_recipe_on_top_and_an_untrained_baseline_are_refused_too(tmp_path):
    recipe = tiny.write(tmp_path / "ours.py", dict(recipe="cifar100_lt", backbone="resnet10t"))
    with pytest.raises(ltssl.UserError, match="stem"):
        check(dict(recipe=str(recipe)))
    with pytest.raises(ltssl.UserError, match="stem"):
        ltssl.evaluate("untrained", config="simclr_digits_lt", cfg_options={"backbone": "resnet10t"})


def test_a_small_size_on_another_recipe_and_small_patches_are_the_users_choice():
    assert check("simclr_folder", backbone="resnet10t", augment__size=32).conv1
    patches = dict(patch_size=4, depth=1)
    assert check("simclr_cifar10_lt", backbone="vit_tiny_patch16_224", backbone__options=patches).blocks
