"""Pillow's look-up-table operations. Each rounds its images `[N,3,H,W]` in [0, 1] to 8 bits first."""

import torch
from torch import Tensor


def autocontrast(x: Tensor) -> Tensor:
    level = _levels(x)
    low = level.amin((2, 3), keepdim=True)
    span = level.amax((2, 3), keepdim=True) - low
    flat = span == 0
    return (level - low.masked_fill(flat, 0)).div_(span.masked_fill(flat, 255)).clamp_(max=1)


def equalize(x: Tensor) -> Tensor:
    level = _levels(x).flatten(2).long()
    counts = x.new_zeros(*x.shape[:2], 256).scatter_add_(2, level, x.new_ones(1).expand(level.shape)).int()
    below = counts.cumsum(2) - counts
    step = (below * (counts > 0)).amax(2, keepdim=True) // 255  # Pixels below the brightest level in use.
    table = ((below + step // 2) // step.clamp(min=1)).clamp(max=255)
    table = torch.where(step > 0, table, torch.arange(256, device=x.device))
    return (table / 255).gather(2, level).view(x.shape)


def invert(x: Tensor) -> Tensor:
    return (255 - _levels(x)).div_(255)


def solarize(x: Tensor, threshold: Tensor) -> Tensor:
    """Invert the levels from `threshold [N]`, on the scale of 0 to 255, upwards."""
    level = _levels(x)
    return torch.where(level < threshold[:, None, None, None], level, 255 - level).div_(255)


def posterize(x: Tensor, bits: Tensor) -> Tensor:
    """Keep the highest `bits [N]` bits."""
    kept = -(256 >> bits.int())
    return (_levels(x).int() & kept[:, None, None, None]) / 255


def _levels(x: Tensor) -> Tensor:
    return (x * 255).round_().clamp_(0, 255)
