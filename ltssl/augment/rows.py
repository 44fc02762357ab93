"""Applying an operation to some rows of a batch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

_forced = False


@contextmanager
def static_shapes() -> Iterator[None]:
    """Take a GPU's route on the CPU too."""
    global _forced
    before, _forced = _forced, True
    try:
        yield
    finally:
        _forced = before


def needs_static_shapes(x: Tensor) -> bool:
    """Whether picking rows out of `x` would stall a device or break a compiled graph."""
    return x.device.type != "cpu" or torch.compiler.is_compiling() or _forced


def on_rows(x: Tensor, chosen: Tensor, operation: Callable[..., Tensor], *arguments: Tensor) -> Tensor:
    """Apply `operation(x, *arguments)` to the rows of `x [N,C,H,W]` where `chosen [N]` is true.

    Each argument has one row per image. The caller gives `x` up: it may be overwritten.
    The eager CPU route computes only the chosen rows; every other route computes all and selects.
    """
    if needs_static_shapes(x):
        return torch.where(chosen[:, None, None, None], operation(x, *arguments), x)
    rows = chosen.nonzero()[:, 0]
    if len(rows):
        x[rows] = operation(*(tensor.index_select(0, rows) for tensor in (x, *arguments)))
    return x
