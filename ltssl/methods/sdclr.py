"""Self-damaging contrastive learning (Jiang et al., 2021)."""

import copy
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.utils.parametrize import register_parametrization

from ltssl.arguments import Added
from ltssl.contract import Epoch, MethodSetup, encode
from ltssl.errors import UserError
from ltssl.methods.simclr import SimCLR
from ltssl.registry import METHODS

_SLIVER = 0.25


class _Mask(nn.Module):
    keep: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.register_buffer("keep", torch.ones_like(weight), persistent=False)

    def forward(self, weight: Tensor) -> Tensor:
        return weight * self.keep


def _twin(network: nn.Module) -> nn.Module:
    """A copy that shares every parameter with `network`, except BatchNorm's."""
    shared = {
        id(parameter): parameter
        for module in network.modules()
        if not isinstance(module, _BatchNorm)
        for parameter in module.parameters(recurse=False)
    }
    return copy.deepcopy(network, shared)


@METHODS.register_module("sdclr")
class SDCLR(SimCLR):
    """SimCLR whose second view goes through a pruned twin of the network.

    The twin's convolutions are pruned, and with `prune_linear` also the backbone's linear layers.
    """

    def __init__(
        self,
        setup: MethodSetup,
        pruned: Annotated[float, Field(ge=0, lt=1)] = 0.9,
        prune_linear: Added[bool] = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(setup, **kwargs)
        self.pruned, self.prune_linear = pruned, prune_linear
        self.sparse_backbone, self.sparse_projector = _twin(self.backbone), _twin(self.projector)
        self.masks = []
        for layer in self._prunable(self.sparse_backbone):
            self.masks.append(_Mask(layer.weight))
            register_parametrization(layer, "weight", self.masks[-1])
        weights = sum(map(torch.numel, self.backbone.parameters()))
        share = sum(mask.keep.numel() for mask in self.masks) / weights
        if share < _SLIVER and not setup.resumed:
            kinds = "convolutions and linear layers" if prune_linear else "convolutions"
            raise UserError(
                f"SDCLR prunes {kinds}, and they hold {share:.1%} of this backbone's weights, so the run "
                "would be SimCLR's. Choose another backbone"
                + ("." if prune_linear else ", or prune its linear layers too with method.prune_linear=True.")
            )

    def _prunable(self, network: nn.Module) -> list[Any]:
        kinds = (nn.Conv2d, nn.Linear) if self.prune_linear else nn.Conv2d
        return [module for module in network.modules() if isinstance(module, kinds)]

    def begin_epoch(self, ctx: Epoch) -> None:
        sizes = [layer.weight.abs() for layer in self._prunable(self.backbone)]
        ranked = torch.cat([size.flatten() for size in sizes]).sort().values
        threshold = ranked[int(self.pruned * len(ranked))]
        for mask, size in zip(self.masks, sizes, strict=True):
            mask.keep.copy_(size >= threshold)

    def embed(self, views: Tensor) -> Tensor:
        dense = super().embed(views[:1])
        return torch.cat([dense, encode(views[1:], self.sparse_backbone, self.sparse_projector)])
