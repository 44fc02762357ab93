"""Self-damaging contrastive learning (Jiang et al., 2021)."""

import copy
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.utils.parametrize import register_parametrization

from ltssl.contract import Epoch, MethodSetup, encode
from ltssl.errors import UserError
from ltssl.logs import log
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


def _convolutions(network: nn.Module) -> list[nn.Conv2d]:
    return [module for module in network.modules() if isinstance(module, nn.Conv2d)]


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
    """SimCLR whose second view goes through a pruned twin of the network."""

    def __init__(
        self, setup: MethodSetup, pruned: Annotated[float, Field(ge=0, lt=1)] = 0.9, **kwargs: Any
    ) -> None:
        super().__init__(setup, **kwargs)
        self.pruned = pruned
        self.sparse_backbone, self.sparse_projector = _twin(self.backbone), _twin(self.projector)
        self.masks = []
        for convolution in _convolutions(self.sparse_backbone):
            self.masks.append(_Mask(convolution.weight))
            register_parametrization(convolution, "weight", self.masks[-1])
        if not self.masks:
            raise UserError("SDCLR prunes convolutions, and this backbone has none. Choose another backbone.")
        share = sum(mask.keep.numel() for mask in self.masks) / sum(
            map(torch.numel, self.backbone.parameters())
        )
        if share < _SLIVER:
            log.warning(
                f"SDCLR prunes only convolutions, and they are {share:.1%} of this backbone's weights. The "
                "pruned twin is then almost the whole network, and the method almost SimCLR."
            )

    def begin_epoch(self, ctx: Epoch) -> None:
        sizes = [convolution.weight.abs() for convolution in _convolutions(self.backbone)]
        ranked = torch.cat([size.flatten() for size in sizes]).sort().values
        threshold = ranked[int(self.pruned * len(ranked))]
        for mask, size in zip(self.masks, sizes, strict=True):
            mask.keep.copy_(size >= threshold)

    def embed(self, views: Tensor) -> Tensor:
        dense = super().embed(views[:1])
        return torch.cat([dense, encode(views[1:], self.sparse_backbone, self.sparse_projector)])
