"""Cutting the views of one image: all that a worker does after reading the file."""

import math

import numpy as np
import torch
from torch.nn.functional import interpolate

from ltssl.data.decode import Picture
from ltssl.data.image_set import Crop
from ltssl.ops.squares import border_colour, fitted, padded

DECODE = "Pillow RGB, upright, transparency on white; reduced-size JPEG decode; antialiased uint8 resize"
"""Goes into the protocol hash: reword it whenever this file or ../decode.py gives other pixels."""
_THIN = 100

Box = tuple[int, int, int, int]


def middle(width: int, height: int) -> Box:
    """All of an image, unless it is so thin that resizing it for its centre would take gigabytes."""
    longest = _THIN * min(width, height)
    left, top = (max(0, side - longest) // 2 for side in (width, height))
    return left, top, width - 2 * left, height - 2 * top


def cut_views(picture: Picture, crop: Crop, seed: int, index: int, *out: torch.Tensor) -> None:
    """Fill a uint8 tensor [views,3,S,S] for `crop` and for each further one, decoding once.

    The random draws depend on `seed` and `index` alone.
    """
    (width, height), crops = picture.size, (crop, *crop.further)
    rng = np.random.default_rng([seed % 2**64, index])
    boxes = [_boxes(width, height, each, rng) for each in crops]
    image = _decode(picture, min(_spare(picture.size, *pair) for pair in zip(crops, boxes, strict=True)))
    scale_y, scale_x = image.shape[2] / height, image.shape[3] / width
    for each, own, views in zip(crops, boxes, out, strict=True):
        if each.area is None and each.square == "crop":
            views[:] = _centre(image, picture.size, each)
        elif each.area is None:
            views[:] = _squared(image, image, picture.size, each)
        else:
            for view, (x, y, w, h) in enumerate(own):
                rows = slice(int(y * scale_y + 0.5), int((y + h) * scale_y + 0.5))
                columns = slice(int(x * scale_x + 0.5), int((x + w) * scale_x + 0.5))
                views[view] = _squared(image[..., rows, columns], image, picture.size, each)[0]


def _boxes(width: int, height: int, crop: Crop, rng: np.random.Generator) -> list[Box]:
    """Return the part of the image that each view shows.

    Unless `square` is "crop", the aspect counts relative to the image's own, so a box can cover all of it.
    """
    if crop.area is None:
        return [(0, 0, width, height)]
    own = 1 if crop.square == "crop" else width / height
    aspect = crop.aspect[0] * own, crop.aspect[1] * own
    return [random_box(width, height, crop.area, aspect, rng) for _ in range(crop.views)]


def _shape(full: tuple[int, int], crop: Crop) -> tuple[int, int]:
    """Return the height and width that a box is resized to."""
    return fitted(full[1], full[0], crop.size) if crop.square == "pad" else (crop.size, crop.size)


def _squared(part: torch.Tensor, image: torch.Tensor, full: tuple[int, int], crop: Crop) -> torch.Tensor:
    view = _resize(part, _shape(full, crop), crop.interpolation)
    return view if view.shape[-2] == view.shape[-1] else padded(view, border_colour(image))


def _spare(full: tuple[int, int], crop: Crop, boxes: list[Box]) -> float:
    """Return how many times the resolution that `crop` needs the image has."""
    if crop.area is None and crop.square == "crop":
        return 1 if any(middle(*full)[:2]) else min(full) / round(crop.size * 256 / 224)
    height, width = _shape(full, crop)
    return min(min(w / width, h / height) for _, _, w, h in boxes)


def _centre(image: torch.Tensor, full: tuple[int, int], crop: Crop) -> torch.Tensor:
    short, shorter = round(crop.size * 256 / 224), min(full)
    x, y, width, height = middle(*full)
    size = short * height // shorter, short * width // shorter
    top, left = (round((side - crop.size) / 2) for side in size)
    part = image[..., y : y + height, x : x + width] if x or y else image
    return _resize(part, size, crop.interpolation)[..., top : top + crop.size, left : left + crop.size]


def random_box(
    width: int, height: int, area: tuple[float, float], aspect: tuple[float, float], rng: np.random.Generator
) -> Box:
    """Return (left, top, width, height), distributed as torchvision's RandomResizedCrop."""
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
