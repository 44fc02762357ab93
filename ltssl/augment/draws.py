"""Turning uniform noise in [0, 1) into the parameters of an augmentation."""

import math

import torch
from torch import Tensor


def uniform(noise: Tensor, low: float, high: float) -> Tensor:
    return low + noise * (high - low)


def log_uniform(noise: Tensor, low: float, high: float) -> Tensor:
    return uniform(noise, math.log(low), math.log(high)).exp()


def integer(noise: Tensor, count: int | Tensor) -> Tensor:
    """One of 0 ... count - 1, as int64."""
    return (noise * count).long()


CROP_TRIES = 10
CROP_DRAWS = 2 * CROP_TRIES + 2


def crop_box(
    noise: Tensor, height: int, width: int, area: tuple[float, float], aspect: tuple[float, float]
) -> Tensor:
    """Whole-pixel boxes `[N,4]` (top, left, height, width) from `noise [N,CROP_DRAWS]`.

    As in torchvision, the first of ten proposals that fits is placed uniformly. If none fits, the box
    is the largest central one with an allowed aspect.
    """
    pixels = uniform(noise[:, :CROP_TRIES], *area) * (height * width)
    ratio = log_uniform(noise[:, CROP_TRIES:-2], *aspect)
    heights, widths = (pixels / ratio).sqrt().round(), (pixels * ratio).sqrt().round()
    fits = (heights >= 1) & (heights <= height) & (widths >= 1) & (widths <= width)
    first = fits & (fits.cumsum(1) == 1)
    found = fits.any(1)
    h = torch.where(found, (heights * first).sum(1), max(1, round(min(height, width / aspect[0]))))
    w = torch.where(found, (widths * first).sum(1), max(1, round(min(width, height * aspect[1]))))
    top = torch.where(found, integer(noise[:, -2], height - h + 1), (height - h) // 2)
    left = torch.where(found, integer(noise[:, -1], width - w + 1), (width - w) // 2)
    return torch.stack([top, left, h, w], 1)
