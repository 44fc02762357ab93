"""Attention as two plain products where it trains in bf16. torch's fused backward pass is slow on a CPU."""

from typing import Any

import torch
from timm.layers import Attention
from torch import Tensor, nn

_TOKENS = 300  # beyond, the attention matrices would take much of the memory


def unfuse_for_training(network: nn.Module) -> None:
    for module in network.modules():
        if type(module) is Attention and module.fused_attn and not module._forward_pre_hooks:
            module.register_forward_pre_hook(_choose)


def _choose(module: Any, given: tuple[Tensor, ...]) -> None:
    trains = bool(given) and given[0].requires_grad and torch.is_autocast_enabled("cpu")
    module.fused_attn = not (trains and given[0].shape[1] <= _TOKENS)
