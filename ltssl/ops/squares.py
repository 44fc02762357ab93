"""Making an image square without cutting it. These take any leading dimensions, and keep the dtype."""

from typing import Literal

import torch
from torch import Tensor

Square = Literal["crop", "pad", "squash"]


def border_colour(images: Tensor) -> Tensor:
    """The median `[...,3,1,1]` of the outermost pixels, which an object that touches an edge hardly moves."""
    edges = images[..., 0, :], images[..., -1, :], images[..., 0], images[..., -1]
    ranked = torch.cat(edges, -1).sort(-1).values
    return ranked[..., ranked.shape[-1] // 2, None, None]


def fitted(height: int, width: int, size: int) -> tuple[int, int]:
    """The height and width of an image whose longer side is scaled to `size`."""
    longer = max(height, width)
    return max(round(size * height / longer), 1), max(round(size * width / longer), 1)


def padded(images: Tensor, colour: Tensor) -> Tensor:
    """The images in the middle of the smallest square of `colour` that holds them."""
    height, width = images.shape[-2:]
    side = max(height, width)
    top, left = (side - height) // 2, (side - width) // 2
    square = colour.expand(*images.shape[:-2], side, side).clone()
    square[..., top : top + height, left : left + width] = images
    return square
