"""Colour adjustments of images `[N,3,H,W]` in [0, 1], each with one amount `[N]` per image."""

import torch
from torch import Tensor

from ltssl.augment.rows import on_rows


def grey(x: Tensor) -> Tensor:
    return _luma(x).expand_as(x)


def brightness(x: Tensor, factor: Tensor) -> Tensor:
    return (x * factor[:, None, None, None]).clamp_(0, 1)


def contrast(x: Tensor, factor: Tensor) -> Tensor:
    return _blend(x, _luma(x).mean((2, 3), keepdim=True), factor)


def saturation(x: Tensor, factor: Tensor) -> Tensor:
    return _blend(x, _luma(x), factor)


def sharpness(x: Tensor, factor: Tensor) -> Tensor:
    """Blend with Pillow's 3 x 3 SMOOTH filter, which leaves the outermost pixels alone."""
    rows = x[..., :-2, :] + x[..., 1:-1, :] + x[..., 2:, :]
    smooth = x.clone()
    smooth[..., 1:-1, 1:-1] = (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:] + 4 * x[..., 1:-1, 1:-1]) / 13
    return _blend(x, smooth, factor)


def hue(x: Tensor, turns: Tensor) -> Tensor:
    """Turn the HSV hue, without the round trip through HSV and its six cases."""
    red, green, blue = x.split(1, 1)
    low = red.minimum(green).minimum(blue)
    chroma = red.maximum(green).maximum(blue) - low
    # In sixths of a turn, a colour is 1 - r + g + b away from red once its channels span [0, 1].
    angle = (1 + ((green - low) + (blue - red)) / chroma.clamp(min=1e-12)).copysign(green - blue)
    angle = angle + 6 * turns[:, None, None, None]
    angle = angle - 6 * (angle / 6).round()
    # A channel is full within one sixth of its primary and empty beyond two.
    away = torch.cat([angle, angle - 2, angle + 2], 1).abs_()
    return away.sub_(3).abs_().sub_(1).clamp_(0, 1).mul_(chroma).add_(low).clamp_(max=1)


def gamma(x: Tensor, exponent: Tensor) -> Tensor:
    return x ** exponent[:, None, None, None]


def jitter(x: Tensor, chosen: Tensor, order: Tensor, amounts: Tensor) -> Tensor:
    """Adjust brightness (0), contrast (1), saturation (2) and hue (3) in the `chosen` rows.

    `order [N,4]` is each row's permutation of those numbers, and `amounts [N,4]` is indexed by them.
    `x` may be overwritten.
    """
    for step in order.unbind(1):
        for number, operation in enumerate((brightness, contrast, saturation, hue)):
            x = on_rows(x, chosen & (step == number), operation, amounts[:, number])
    return x


def _luma(x: Tensor) -> Tensor:
    red, green, blue = x.split(1, 1)
    return (0.299 * red).add_(green, alpha=0.587).add_(blue, alpha=0.114).clamp_(max=1)


def _blend(x: Tensor, other: Tensor, factor: Tensor) -> Tensor:
    factor = factor[:, None, None, None]
    return (x * factor).add_(other * (1 - factor)).clamp_(0, 1)
