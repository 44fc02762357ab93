"""Convolutions as matrix products, where oneDNN's bf16 kernels spend most of their time on nothing.

A strided 1x1 convolution skips three pixels in four. On a map of 2x2 pixels, five of a 3x3 kernel's nine taps
lie in the padding.
"""

from types import MethodType

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_SIDE = 2  # of the largest output that gains from one product a pixel


def multiply_small_maps(network: nn.Module) -> None:
    """Let each plain convolution multiply where that gains. Parameters, hooks and state do not change."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and _suits(layer):
            vars(layer)["_conv_forward"] = MethodType(_conv_forward, layer)


def _suits(layer: nn.Conv2d) -> bool:
    return (
        getattr(layer._conv_forward, "__func__", None) is nn.Conv2d._conv_forward
        and (layer.groups, layer.dilation, layer.padding_mode) == (1, (1, 1), "zeros")
        and layer.padding == tuple(size // 2 for size in layer.kernel_size)
        and all(size % 2 for size in layer.kernel_size)
    )


def _conv_forward(layer: nn.Conv2d, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Convolve small maps. It keeps the replaced method's name, so a pickled layer loads as a plain one."""
    if x.is_cpu and x.dim() == 4 and torch.is_autocast_enabled("cpu"):
        down, across = layer.stride
        if layer.kernel_size == (1, 1) and max(down, across) > 1:
            pixels = x.permute(0, 2, 3, 1)[:, ::down, ::across].contiguous()
            return F.linear(pixels, weight.flatten(1), bias).permute(0, 3, 1, 2)
        if x.shape[2] <= _SIDE * down and x.shape[3] <= _SIDE * across:
            return _by_pixel(x, weight, bias, layer.stride)
    return nn.Conv2d._conv_forward(layer, x, weight, bias)


def _by_pixel(x: Tensor, weight: Tensor, bias: Tensor | None, stride: tuple[int, ...]) -> Tensor:
    """Multiply each output pixel's window by the taps that lie inside the map."""
    precision = torch.get_autocast_dtype("cpu")
    pixels, taps = (tensor.to(precision).permute(0, 2, 3, 1) for tensor in (x, weight))
    rows, columns = (_windows(x.shape[2 + axis], weight.shape[2 + axis], stride[axis]) for axis in (0, 1))
    outputs = [
        F.linear(pixels[:, row, column].flatten(1), taps[:, tap_row, tap_column].flatten(1), bias)
        for row, tap_row in rows
        for column, tap_column in columns
    ]
    return torch.stack(outputs, 1).unflatten(1, (len(rows), len(columns))).permute(0, 3, 1, 2)


def _windows(side: int, kernel: int, stride: int) -> list[tuple[slice, slice]]:
    """Return, for each output along one axis, the pixels that it sees and the taps that meet them."""
    windows = []
    for centre in range(0, side, stride):
        first = centre - kernel // 2
        start, stop = max(first, 0), min(first + kernel, side)
        windows.append((slice(start, stop), slice(start - first, stop - first)))
    return windows
