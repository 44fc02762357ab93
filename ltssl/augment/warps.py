"""Affine warps with one matrix per image. What an image leaves bare takes `fill [N,3,1,1]`, or is black.

A matrix `[N,6]` is Pillow's (a, b, c, d, e, f): the output at (x, y) comes from the input at
(ax + by + c, dx + ey + f), with the origin at the top-left corner and pixel centres at halves.
"""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

Fill = Literal["black", "border"]


def warp_nearest(x: Tensor, matrix: Tensor, fill: Tensor | None = None) -> Tensor:
    height, width = x.shape[-2:]
    column, row = (position.floor() for position in _sources(matrix, height, width))
    near_column, near_row = column.clamp(0, width - 1), row.clamp(0, height - 1)
    inside = (column == near_column) & (row == near_row)
    index = (near_row.long() * width + near_column.long()).flatten(1)[:, None].expand(-1, x.shape[1], -1)
    warped = x.flatten(2).gather(2, index).view(x.shape)
    return torch.where(inside[:, None], warped, 0.0 if fill is None else fill)


def warp_bilinear(x: Tensor, matrix: Tensor, fill: Tensor | None = None) -> Tensor:
    height, width = x.shape[-2:]
    column, row = _sources(matrix, height, width)
    grid = torch.stack([column * (2 / width) - 1, row * (2 / height) - 1], -1)
    if fill is None:
        return F.grid_sample(x, grid, align_corners=False).clamp_(0, 1)
    return F.grid_sample(x - fill, grid, align_corners=False).add_(fill).clamp_(0, 1)


def centred_matrix(side: int, angle: Tensor, shift: Tensor, scale: Tensor, shear: Tensor) -> Tensor:
    """The matrix that shears along x, turns clockwise and scales about the centre, then shifts.

    Angles are in degrees and `shift [N,2]` is (x, y) in pixels, as in torchvision's `affine`.
    """
    cos, sin, tan = angle.deg2rad().cos() / scale, angle.deg2rad().sin() / scale, shear.deg2rad().tan()
    a, b, d, e = cos - sin * tan, sin + cos * tan, -sin, cos
    centre = side / 2
    x, y = (shift + centre).unbind(1)
    return torch.stack([a, b, centre - a * x - b * y, d, e, centre - d * x - e * y], 1)


def stretched(matrix: Tensor, side: int, aspect: Tensor) -> Tensor:
    """Stretch `matrix`, so that the image's width over its height grows by `aspect [N]`. Its area stays."""
    a, b, c, d, e, f = matrix.unbind(1)
    centre, root = side / 2, aspect.sqrt()
    x = a / root, b / root, (c - centre) / root + centre
    y = d * root, e * root, (f - centre) * root + centre
    return torch.stack([*x, *y], 1)


def _sources(matrix: Tensor, height: int, width: int) -> tuple[Tensor, Tensor]:
    a, b, c, d, e, f = matrix[:, :, None, None].unbind(1)
    x = torch.arange(width, device=matrix.device) + 0.5
    y = torch.arange(height, device=matrix.device)[:, None] + 0.5
    return a * x + (b * y + c), d * x + (e * y + f)
