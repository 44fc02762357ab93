"""Stopping a network for ImageNet's sizes from taking the place of one for small images."""

from contextlib import ExitStack
from typing import Any

from timm.models.resnet import BasicBlock
from torch import Tensor, nn

from ltssl.config import Config
from ltssl.config.recipes import recipes_of
from ltssl.engine.trial_pass import feature_width
from ltssl.errors import UserError
from ltssl.formats.identity import starts_from_weights

FOR_IMAGENET = ("timm", "resnet50", "transformers")
SMALL = 64  # px, below which a stride of 16 or more leaves too little
_STRIDE = 16


def check_stem(config: Config, backbone: nn.Module) -> None:
    """Refuse a backbone that shrinks small images to almost nothing, if it replaces a recipe's small stem.

    Starting weights are exempt, since they fix the stem.
    """
    size = config["augment"]["size"]
    if size >= SMALL or config["backbone"]["type"] not in FOR_IMAGENET or starts_from_weights(config):
        return
    if _has_small_stem(config) and (side := _last_side(backbone, size)) * _STRIDE <= size:
        raise UserError(
            f"This backbone has a stem for large images, which leaves its last stage {side} x {side} of the "
            f"recipe's {size} px. {_small_stem(backbone)} To keep this stem, set `augment.size` to {SMALL} "
            "or more, or write a recipe that does not build on this one."
        )


def _has_small_stem(config: Config) -> bool:
    """Whether the built-in recipe that `config` comes from was written for `cifar_resnet`."""
    built_in = (recipe for recipe in recipes_of(config) if not recipe.own)
    return any(recipe.settings["backbone"]["type"] == "cifar_resnet" for recipe in built_in)


def _last_side(backbone: nn.Module, size: int) -> int:
    """The side of the smallest feature map. 1 x 1 convolutions do not count: some see pooled features."""
    sides = [size]

    def note(layer: nn.Module, inputs: Any, output: Tensor) -> None:
        sides.append(output.shape[-1])

    with ExitStack() as hooks:
        for layer in backbone.modules():
            if isinstance(layer, nn.Conv2d) and max(layer.kernel_size) > 1:
                hooks.enter_context(layer.register_forward_hook(note))
        feature_width(backbone, size)
    return min(sides)


def _small_stem(backbone: nn.Module) -> str:
    stages = [getattr(backbone, f"layer{number}", ()) for number in (1, 2, 3, 4)]
    if all(isinstance(stage, nn.Sequential) and isinstance(stage[0], BasicBlock) for stage in stages):
        layers = ",".join(str(len(stage)) for stage in stages)
        return (
            f"For this depth with the small stem, set backbone.type=cifar_resnet backbone.layers=[{layers}]."
        )
    return (
        "For a small stem, set backbone=cifar_resnet (`backbone.layers` is its depth) or backbone=small_vit."
    )
