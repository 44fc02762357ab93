"""Colour adjustments of images `[N,3,H,W]` in [0, 1], each with one amount `[N]` per image."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ltssl.augment.rows import needs_static_shapes, on_rows


def grey(x: Tensor) -> Tensor:
    return _luma(x).expand_as(x)


def brightness(x: Tensor, factor: Tensor) -> Tensor:
    return (x * factor[:, None, None, None]).clamp_(0, 1)


def contrast(x: Tensor, factor: Tensor) -> Tensor:
    return _blend(x, _luma(x).mean((2, 3), keepdim=True), factor)


def object_contrast(x: Tensor, background: Tensor, factor: Tensor) -> Tensor:
    """Scale each pixel's difference from the colour `background [N,3,1,1]`, which stays as it is."""
    return _blend(x, background, factor)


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
    return torch.cat(_turned(x.split(1, 1), turns), 1)


def _turned(channels: Sequence[Tensor], turns: Tensor) -> list[Tensor]:
    red, green, blue = channels
    low = red.minimum(green).minimum(blue)
    chroma = red.maximum(green).maximum(blue) - low
    # In sixths of a turn, a colour is 1 - r + g + b away from red once its channels span [0, 1].
    angle = (1 + ((green - low) + (blue - red)) / chroma.clamp(min=1e-12)).copysign(green - blue)
    angle = angle + 6 * turns[:, None, None, None]
    angle = angle - 6 * (angle / 6).round()
    # A channel is full within one sixth of its primary and empty beyond two.
    return [
        away.abs().sub_(3).abs_().sub_(1).clamp_(0, 1).mul_(chroma).add_(low).clamp_(max=1)
        for away in (angle, angle - 2, angle + 2)
    ]


def gamma(x: Tensor, exponent: Tensor) -> Tensor:
    return x ** exponent[:, None, None, None]


def solarise(x: Tensor) -> Tensor:
    """Invert the levels from 128 up."""
    return x.minimum(1 - x)


def jitter(x: Tensor, chosen: Tensor, order: Tensor, amounts: Tensor) -> Tensor:
    """Adjust brightness (0), contrast (1), saturation (2) and hue (3) in the `chosen` rows.

    `order [N,4]` is each row's permutation of those numbers, and `amounts [N,4]` is indexed by them.
    `x` may be overwritten.
    """
    if needs_static_shapes(x):
        return _jitter_all_rows(x, chosen, order, amounts)
    for step in order.unbind(1):
        for number, operation in enumerate((brightness, contrast, saturation, hue)):
            x = on_rows(x, chosen & (step == number), operation, amounts[:, number])
    return x


def _jitter_all_rows(x: Tensor, chosen: Tensor, order: Tensor, amounts: Tensor) -> Tensor:
    """Apply `jitter` in few kernels. The channels stay apart, so no step waits for a whole image's copy.

    Brightness, contrast and saturation are one blend: with black, the mean luma or the pixel's luma.
    """
    channels: Sequence[Tensor] = x.split(1, 1)
    for step in order.unbind(1):
        is_brightness, is_contrast, is_saturation, is_hue = (chosen & (step == n) for n in range(4))
        factor = torch.where(is_saturation, amounts[:, 2], 1)
        factor = torch.where(is_brightness, amounts[:, 0], torch.where(is_contrast, amounts[:, 1], factor))
        luma = _weighted(*channels)
        other = luma.mean((2, 3), keepdim=True) * is_contrast[:, None, None, None]
        other = torch.where(is_saturation[:, None, None, None], luma, other)
        channels = [
            torch.where(is_hue[:, None, None, None], turned, _blend(channel, other, factor))
            for channel, turned in zip(channels, _turned(channels, amounts[:, 3]), strict=True)
        ]
    return torch.cat(list(channels), 1)


def _luma(x: Tensor) -> Tensor:
    return _weighted(*x.split(1, 1))


def _weighted(red: Tensor, green: Tensor, blue: Tensor) -> Tensor:
    return (0.299 * red).add_(green, alpha=0.587).add_(blue, alpha=0.114).clamp_(max=1)


def _blend(x: Tensor, other: Tensor, factor: Tensor) -> Tensor:
    factor = factor[:, None, None, None]
    return (x * factor).add_(other * (1 - factor)).clamp_(0, 1)
