"""Cutting the views of one image: all that a worker does after reading the file."""

import math

import numpy as np
import torch
from torch.nn.functional import interpolate

from ltssl.data.decode import Picture
from ltssl.data.image_set import Crop

DECODE = "Pillow RGB, upright, transparency on white; reduced-size JPEG decode; antialiased uint8 resize"
"""Goes into the protocol hash: reword it whenever this file or ../decode.py gives other pixels."""
_THIN = 100

Box = tuple[int, int, int, int]


def middle(width: int, height: int) -> Box:
    """All of an image, unless it is so thin that resizing it for its centre would take gigabytes."""
    longest = _THIN * min(width, height)
    left, top = (max(0, side - longest) // 2 for side in (width, height))
    return left, top, width - 2 * left, height - 2 * top


def cut_views(picture: Picture, crop: Crop, seed: int, index: int, out: torch.Tensor) -> None:
    """Fill `out`, uint8 [views,3,S,S]. The random draws depend on `seed` and `index` alone."""
    width, height = picture.size
    if crop.area is None:
        short, shorter = round(crop.size * 256 / 224), min(width, height)
        x, y, width, height = middle(width, height)
        size = short * height // shorter, short * width // shorter
        top, left = (round((side - crop.size) / 2) for side in size)
        if x or y:
            image = _decode(picture, 1)[..., y : y + height, x : x + width]
        else:
            image = _decode(picture, shorter / short)
        resized = _resize(image, size, crop.interpolation)
        out[:] = resized[..., top : top + crop.size, left : left + crop.size]
        return
    rng = np.random.default_rng([seed % 2**64, index])
    boxes = [random_box(width, height, crop.area, crop.aspect, rng) for _ in range(crop.views)]
    image = _decode(picture, min(min(w, h) for _, _, w, h in boxes) / crop.size)
    scale_y, scale_x = image.shape[2] / height, image.shape[3] / width
    for view, (x, y, w, h) in enumerate(boxes):
        rows = slice(int(y * scale_y + 0.5), int((y + h) * scale_y + 0.5))
        columns = slice(int(x * scale_x + 0.5), int((x + w) * scale_x + 0.5))
        out[view] = _resize(image[..., rows, columns], (crop.size, crop.size), crop.interpolation)[0]


def random_box(
    width: int, height: int, area: tuple[float, float], aspect: tuple[float, float], rng: np.random.Generator
) -> Box:
    """(left, top, width, height), distributed as torchvision's RandomResizedCrop."""
    for _ in range(10):
        pixels = width * height * rng.uniform(*area)
        ratio = math.exp(rng.uniform(math.log(aspect[0]), math.log(aspect[1])))
        w, h = round(math.sqrt(pixels * ratio)), round(math.sqrt(pixels / ratio))
        if 0 < w <= width and 0 < h <= height:
            return int(rng.integers(width - w + 1)), int(rng.integers(height - h + 1)), w, h
    w = max(1, min(width, round(height * aspect[1])))
    h = max(1, min(height, round(width / aspect[0])))
    return (width - w) // 2, (height - h) // 2, w, h


def _decode(picture: Picture, spare: float) -> torch.Tensor:
    return torch.from_numpy(picture.pixels(spare)).permute(2, 0, 1)[None]


def _resize(image: torch.Tensor, size: tuple[int, int], mode: str) -> torch.Tensor:
    # Pillow's filters, but vectorised for uint8.
    return interpolate(image, size, mode=mode, antialias=True)
