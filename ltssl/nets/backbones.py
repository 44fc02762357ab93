"""Backbones: modules that map images [N, 3, H, W] to features [N, D]."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import timm
from timm.models import register_model
from timm.models.resnet import BasicBlock, ResNet
from torch import nn

from ltssl.arguments import Count
from ltssl.errors import UserError, unknown
from ltssl.nets.weights import load_weights
from ltssl.registry import BACKBONES, lookup

Stages = tuple[Count, Count, Count, Count]


@register_model
def ltssl_cifar_resnet(
    pretrained: bool = False,
    layers: Sequence[int] = (2, 2, 2, 2),
    channels: Sequence[int] = (64, 128, 256, 512),
    stem_stride: int = 1,
    num_classes: int = 0,
    **_: Any,
) -> nn.Module:
    """A ResNet with one 3x3 stem convolution and no max-pool, as a timm model."""
    # Only timm's deep stem lets the first width differ from 64; its layers are replaced below.
    stem = {"stem_type": "deep", "stem_width": channels[0] // 2}
    net = ResNet(BasicBlock, layers, num_classes, channels=channels, zero_init_last=False, **stem)
    net.conv1 = nn.Conv2d(3, channels[0], 3, stride=stem_stride, padding=1, bias=False)
    net.maxpool = nn.Identity()
    for module in net.modules():
        if isinstance(module, nn.Conv2d):
            module.reset_parameters()
    return net


@BACKBONES.register_module("timm")
def timm_model(name: str, pretrained: bool = False, options: dict[str, Any] | None = None) -> nn.Module:
    """Any timm model, without its classifier. `options` go to `timm.create_model`."""
    if not timm.is_model(name):
        raise unknown("timm model", name, timm.list_models())
    arguments = {"num_classes": 0, **(options or {})}
    try:
        net = timm.create_model(name, pretrained=pretrained, **arguments)
    except (TypeError, ValueError, AssertionError, RuntimeError, OSError) as error:
        raise UserError(f"timm cannot build {name!r}: {error!r}\nCheck the `backbone` section.") from None
    net.timm_call = {"model_name": name, **arguments}
    return net


@BACKBONES.register_module("cifar_resnet")
def cifar_resnet(
    layers: Stages = (2, 2, 2, 2), channels: Stages = (64, 128, 256, 512), stem_stride: Literal[1, 2] = 1
) -> nn.Module:
    """The ResNet for small images; ResNet-18 by default."""
    if channels[0] % 2:
        raise UserError(f"The first of `backbone.channels` must be even, not {channels[0]}.")
    options = {"layers": list(layers), "channels": list(channels), "stem_stride": stem_stride}
    return timm_model("ltssl_cifar_resnet", options=options)


@BACKBONES.register_module("resnet50")
def resnet50() -> nn.Module:
    """ResNet-50, with no zero-initialised BatchNorm."""
    return timm_model("resnet50", options={"zero_init_last": False})


def build_backbone(config: Mapping[str, Any], weights: bool = True) -> nn.Module:
    """The backbone of a resolved `backbone` section, and unless `weights` is False, those that it names."""
    arguments = {key: value for key, value in config.items() if key not in ("type", "checkpoint")}
    if not weights and "pretrained" in arguments:
        arguments["pretrained"] = False
    backbone = lookup(BACKBONES, config["type"])(**arguments)
    if weights and config.get("checkpoint"):
        load_weights(backbone, Path(config["checkpoint"]))
    return backbone
