"""Backbones: modules that map images [N, 3, H, W] to features [N, D]."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import timm
from timm.models import register_model
from timm.models.resnet import BasicBlock, ResNet
from torch import nn

from ltssl.arguments import Added, Count, not_taken
from ltssl.errors import UserError, unknown
from ltssl.nets.hub import WEIGHTS, folder_of
from ltssl.nets.timm_models import create_model, is_timm_name
from ltssl.nets.transformers_model import TransformersModel
from ltssl.nets.weights import load_weights
from ltssl.registry import BACKBONES, entries, lookup

Stages = tuple[Count, Count, Count, Count]


@dataclass(frozen=True)
class AnyBackbone:
    """The keys that every backbone takes, beside `checkpoint`. All are about its starting weights."""

    prefix: str | None = None  # chooses among the networks in `checkpoint`
    label_free: bool = False  # the weights were trained without labels
    digest: str | None = None  # of a named model's weights; it is filled in, and checked if given


def about_weights(section: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys of `AnyBackbone` that a resolved `backbone` section sets."""
    kind = entries(BACKBONES).get(section["type"])
    return not_taken(AnyBackbone, kind, section) if kind else {}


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
def timm_model(
    name: str,
    pretrained: bool = False,
    options: dict[str, Any] | None = None,
    pool: Added[str | None] = None,
    activation: Added[str | None] = None,
) -> nn.Module:
    """Any timm model, without its classifier. `options` go to `timm.create_model`.

    `pool` and `activation` are timm's `global_pool` and `act_layer`. Pretrained weights set them where their
    authors' differ from timm's, and None takes timm's.
    """
    if not is_timm_name(name):
        raise unknown("timm model", name, timm.list_models())
    published = {key: value for key, value in (("global_pool", pool), ("act_layer", activation)) if value}
    arguments = {"num_classes": 0, **published, **(options or {})}
    if (channels := arguments.pop("in_chans", 3)) not in (1, 3):  # grey weights are spread over three
        raise UserError(f"ltssl gives a backbone images of three channels, not {channels}.")
    try:
        net = create_model({"model_name": name, "pretrained": pretrained, **arguments})
    except Exception as error:  # each model checks its options its own way, and the Hub's client has its own
        raise UserError(f"timm cannot build {name!r}: {error!r}\nCheck the `backbone` section.") from None
    vars(net)["timm_call"] = {"model_name": name, **arguments}
    return net


@BACKBONES.register_module("cifar_resnet")
def cifar_resnet(
    layers: Stages = (2, 2, 2, 2),
    channels: Stages = (64, 128, 256, 512),
    stem_stride: Literal[1, 2] = 1,
    init: Added[Literal["uniform", "kaiming"]] = "uniform",
) -> nn.Module:
    """The ResNet for small images; ResNet-18 by default.

    Its convolutions start from torch's uniform weights, or from Kaiming-normal ones as in torchvision.
    """
    if channels[0] % 2:
        raise UserError(f"The first of `backbone.channels` must be even, not {channels[0]}.")
    options = {"layers": list(layers), "channels": list(channels), "stem_stride": stem_stride}
    net = timm_model("ltssl_cifar_resnet", options=options)
    for module in net.modules():
        if init == "kaiming" and isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")
    return net


@BACKBONES.register_module("resnet50")
def resnet50() -> nn.Module:
    """ResNet-50, with no zero-initialised BatchNorm."""
    return timm_model("resnet50", options={"zero_init_last": False})


@BACKBONES.register_module("small_vit")
def small_vit(
    size: Count = 32,
    patch: Count = 4,
    width: Count = 384,
    depth: Count = 12,
    heads: Count = 6,
    pool: Literal["token", "avg"] = "token",
) -> nn.Module:
    """The vision transformer for small images; ViT-S/4 by default."""
    if size % patch or width % heads:
        raise UserError("In small_vit, `patch` must divide `size`, and `heads` must divide `width`.")
    shape = {"img_size": size, "patch_size": patch, "embed_dim": width, "depth": depth, "num_heads": heads}
    options = shape | {"global_pool": pool, "fc_norm": False, "dynamic_img_size": True}
    return timm_model("vit_small_patch16_224", options=options)


def for_any_size(config: Mapping[str, Any], backbone: nn.Module) -> dict[str, Any] | None:
    """Return the section that builds `backbone` for any size, if timm built it for one and can lift that."""
    if config["type"] != "timm" or getattr(backbone, "dynamic_img_size", True):
        return None
    return {**config, "options": {**(config["options"] or {}), "dynamic_img_size": True}}


def build_backbone(config: Mapping[str, Any], weights: bool = True) -> nn.Module:
    """Build a resolved `backbone` section. Unless `weights` is False, load those that it names."""
    about = about_weights(config)
    arguments = {key: value for key, value in config.items() if key not in ("type", "checkpoint", *about)}
    if not weights and "pretrained" in arguments:
        arguments["pretrained"] = False
    backbone = lookup(BACKBONES, config["type"])(**arguments)
    if weights and config.get("checkpoint"):
        path = Path(config["checkpoint"])
        if isinstance(backbone, TransformersModel) and path.name in WEIGHTS and folder_of(path):
            backbone.load(path.parent)
        else:
            load_weights(backbone, path, about.get("prefix"))
    return backbone
