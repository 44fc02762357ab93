"""Separable filters: resized crops and Gaussian blur.

Each is one matrix per image and axis, so a batch with different boxes or sigmas is two batched products.
"""

import math
from typing import Literal

import torch
from torch import Tensor

from ltssl.augment.rows import needs_static_shapes

Interpolation = Literal["bilinear", "bicubic"]


def resized_crop(x: Tensor, box: Tensor, size: int, interpolation: Interpolation) -> Tensor:
    """Cut `box [N,4]` (top, left, height, width) out of `x` and resize it as Pillow does, antialiased."""
    top, left, height, width = box.unbind(1)
    down = _resampling(top, height, x.shape[-2], size, interpolation)
    across = _resampling(left, width, x.shape[-1], size, interpolation)
    return _filter(x, down, across)


def resize(x: Tensor, size: int, interpolation: Interpolation) -> Tensor:
    """The whole of each image at `size` x `size`; `x` itself if it has that size."""
    height, width = x.shape[-2:]
    if height == width == size:
        return x
    zero = x.new_zeros(1)
    return resized_crop(x, torch.stack([zero, zero, zero + height, zero + width], 1), size, interpolation)


def gaussian_blur(x: Tensor, sigma: Tensor, radius: int) -> Tensor:
    """Blur square images by `sigma [N]` pixels, cut off at `radius`, with the border reflected."""
    side = x.shape[-1]
    radius = min(radius, side - 1)
    offset = torch.arange(-radius, radius + 1, device=x.device)
    weight = (-0.5 * (offset / sigma[:, None, None]) ** 2).softmax(-1)
    source = torch.arange(side, device=x.device)[:, None] + offset
    source = side - 1 - (side - 1 - source.abs()).abs()
    shape = (x.shape[0], side, 2 * radius + 1)
    matrix = _dense(source.expand(shape), weight.expand(shape), side)
    return _filter(x, matrix, matrix)


def _resampling(start: Tensor, length: Tensor, side: int, size: int, interpolation: Interpolation) -> Tensor:
    """Matrices `[N,size,side]` that stretch `length` pixels from `start` over `size` pixels."""
    support, kernel = (1, _triangle) if interpolation == "bilinear" else (2, _cubic)
    taps = math.ceil(2 * support * max(1, side / size))
    start, length = start[:, None, None], length[:, None, None]
    stretch = (length / size).clamp(min=1)  # A wider kernel when shrinking is the antialiasing.
    centre = (torch.arange(size, device=start.device) + 0.5) * (length / size) - 0.5
    # Weighing every pixel is more arithmetic than weighing the taps, but one kernel in place of three.
    dense = needs_static_shapes(start)
    if dense:
        source = torch.arange(side, device=start.device)[:, None] - start
    else:
        source = (centre - support * stretch).floor() + torch.arange(1, taps + 1)[:, None]
    weight = kernel((source - centre).abs() / stretch) * ((source >= 0) & (source < length))
    weight = weight / weight.sum(1, keepdim=True)
    return weight.mT if dense else _dense((source + start).clamp(0, side - 1).long().mT, weight.mT, side)


def _triangle(distance: Tensor) -> Tensor:
    return (1 - distance).clamp(min=0)


def _cubic(distance: Tensor) -> Tensor:
    """Keys' kernel with a = -0.5, which is Pillow's; `grid_sample` has -0.75."""
    d = distance.clamp(max=2)
    return torch.where(d < 1, (1.5 * d - 2.5) * d * d + 1, -0.5 * (d - 1) * (d - 2) ** 2)


def _dense(source: Tensor, weight: Tensor, side: int) -> Tensor:
    return weight.new_zeros(*weight.shape[:2], side).scatter_add_(2, source, weight)


def _filter(x: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """Filter along the width, then the height, clipping after each as Pillow does."""
    with torch.autocast(x.device.type, enabled=False):
        x = (x.flatten(1, 2) @ across.mT).clamp_(0, 1).unflatten(1, x.shape[1:3])
        return (down[:, None] @ x).clamp_(0, 1)
