"""Activation checkpointing: a block keeps only its input, and runs again in the backward pass."""

from contextlib import nullcontext
from types import MethodType
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

_CONTAINERS = nn.Sequential, nn.ModuleList


def checkpoint_blocks(network: nn.Module) -> bool:
    """Let each block be recomputed, and say if there is one. Parameters, names and hooks do not change."""
    for block in blocks(network):
        vars(block).setdefault("forward", MethodType(forward, block))
    return is_recomputing(network)


def is_recomputing(network: nn.Module) -> bool:
    return any(getattr(block.forward, "__func__", None) is forward for block in network.modules())


def blocks(network: nn.Module) -> list[nn.Module]:
    """The innermost repeated groups of two or more layers. A norm counts as one only if nothing else does."""
    return _groups(network, 2) or _groups(network, 0)


def _groups(network: nn.Module, dimensions: int) -> list[nn.Module]:
    """Find the blocks of `network`, counting only layers whose weight has that many `dimensions`."""
    found, kinds = [], [type(child) for child in network.children()]
    for child in network.children():
        layers = sum(
            any(p.dim() >= dimensions for p in it.parameters(recurse=False)) for it in child.modules()
        )
        repeated = isinstance(network, _CONTAINERS) or kinds.count(type(child)) > 1
        listed = repeated and layers > 1 and not isinstance(child, nn.ModuleList | nn.ModuleDict)
        found += _groups(child, dimensions) or ([child] if listed else [])
    return found


def forward(block: nn.Module, *args: Any, **kwargs: Any) -> Any:
    """Run a block with recomputing. It keeps the name `forward`, so a pickled block loads as a plain one."""

    def run(*given: Any) -> Any:
        return type(block).forward(block, *given, **kwargs)

    if not (block.training and torch.is_grad_enabled()):
        return run(*args)
    if torch.compiler.is_compiling():  # the compiler writes each buffer once by itself
        return checkpoint(run, *args, use_reentrant=False)
    return checkpoint(
        run, *args, use_reentrant=False, context_fn=lambda: (nullcontext(), _ScratchBuffers(block))
    )


class _ScratchBuffers:
    """Gives a block copies of its buffers, so that a second pass leaves BatchNorm's statistics alone."""

    def __init__(self, block: nn.Module) -> None:
        self.layers = list(block.modules())

    def __enter__(self) -> None:
        self.kept = [dict(layer.named_buffers(recurse=False)) for layer in self.layers]
        for layer, buffers in zip(self.layers, self.kept, strict=True):
            layer._buffers.update({name: buffer.clone() for name, buffer in buffers.items()})

    def __exit__(self, *_: Any) -> None:
        for layer, buffers in zip(self.layers, self.kept, strict=True):
            layer._buffers.update(buffers)
