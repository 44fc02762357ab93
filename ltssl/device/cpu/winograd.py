"""3x3 convolutions by Winograd's F(4x4, 3x3), which needs a quarter of the multiplications.

See Lavin and Gray, 2016. A 4x4 tile of the output is A [(G w G') * (B d B')] A', where d is the 6x6 patch
around it. The sum over channels is then 36 matrix products. oneDNN has no such algorithm for a CPU.
"""

from types import MethodType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd.forward_ad import unpack_dual
from torch.nn.grad import conv2d_input, conv2d_weight

_TILE, _PATCH = 4, 6
_B = torch.tensor(
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_G = torch.tensor([[6.0, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_A = torch.tensor([[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])

# With fewer channels, or fewer tiles in a batch, the transforms cost more than they save.
# AVX-512 doubles the speed of multiplying and not that of memory, so there the gain starts later.
_MIN_CHANNELS, _MIN_TILES = 128 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 64, 64
_CHUNK = 128  # tiles transformed at once by each thread, so that the patches stay in its cache


def set_winograd(network: nn.Module, enabled: bool) -> None:
    """Let each convolution use the algorithm where it gains. Parameters, hooks and state do not change."""
    for layer in network.modules():
        if not isinstance(layer, nn.Conv2d):
            continue
        method = getattr(layer._conv_forward, "__func__", None)
        if enabled and method is nn.Conv2d._conv_forward:
            vars(layer)["_conv_forward"] = MethodType(_conv_forward, layer)
        elif not enabled and method is _conv_forward:
            del layer._conv_forward


def _conv_forward(layer: nn.Conv2d, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Convolve by Winograd. It keeps the replaced method's name, so a pickled layer loads as a plain one."""
    if _suits(layer) and not _transforming(x, weight) and _fits(x, weight):
        return convolve(x, weight, bias)
    return nn.Conv2d._conv_forward(layer, x, weight, bias)


def _suits(layer: nn.Conv2d) -> bool:
    return (
        layer.stride == layer.dilation == layer.padding == (1, 1)
        and (layer.groups, layer.padding_mode) == (1, "zeros")
        and min(layer.in_channels, layer.out_channels) >= _MIN_CHANNELS
    )


def _transforming(*tensors: Tensor) -> bool:
    """Whether torch is rewriting operations, which it can do only for its own."""
    return (
        torch.is_autocast_enabled("cpu")
        or torch.jit.is_tracing()
        or torch._C._are_functorch_transforms_active()
        or any(
            type(x) not in (Tensor, nn.Parameter)
            or torch._C._functorch.is_legacy_batchedtensor(x)
            or unpack_dual(x).tangent is not None
            for x in tensors
        )
    )


def _fits(x: Tensor, weight: Tensor) -> bool:
    return (
        weight.shape[2:] == (3, 3)
        and x.is_cpu
        and x.dtype == torch.float32
        and x.dim() == 4
        and x.shape[2] % _TILE == x.shape[3] % _TILE == 0
        and len(x) * x.shape[2] * x.shape[3] >= _MIN_TILES * _TILE**2
    )


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Compute `F.conv2d(x, weight, bias, padding=1)` for fp32 maps on the CPU whose sides divide by 4."""
    y = _Convolution.apply(x, weight)
    return y if bias is None else y + bias[:, None, None]


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _convolved(x, weight)[0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        if torch.is_grad_enabled() or _transforming(gradient):  # the first means `create_graph`
            return (
                conv2d_input(x.shape, weight, gradient, padding=1),
                conv2d_weight(x, weight.shape, gradient, padding=1),
            )
        # The gradient of `x` is a convolution too, and its patches also give that of the weight.
        of_x, of_flipped = _convolved(gradient, _flipped(weight), against=x)
        assert of_flipped is not None
        return of_x, _flipped(of_flipped)


def _flipped(weight: Tensor) -> Tensor:
    return weight.flip(2, 3).transpose(0, 1)


def _convolved(x: Tensor, weight: Tensor, against: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
    """The convolution y, and if asked, the gradient of `(y * against).sum()` with respect to `weight`."""
    kernels = _transformed(_G, weight.permute(2, 3, 1, 0)).flatten(0, 1)  # [36, in, out]
    y = torch.empty(len(x), len(weight), *x.shape[2:], dtype=x.dtype, memory_format=torch.channels_last)
    sums = None if against is None else torch.zeros_like(kernels)
    images = max(1, _CHUNK * torch.get_num_threads() * _TILE**2 // x[0, 0].numel())
    for first in range(0, len(x), images):
        chunk = slice(first, first + images)
        patches = _stacked(_transformed(_B, _windows(F.pad(x[chunk], (1, 1, 1, 1)), _PATCH)))
        tiles = _windows(y[chunk], _TILE)
        tiles.copy_(_transformed(_A, (patches @ kernels).view(_PATCH, _PATCH, *tiles.shape[2:])))
        if sums is not None and against is not None:
            sums.baddbmm_(patches.mT, _stacked(_transformed(_A.T, _windows(against[chunk], _TILE))))
    if sums is None:
        return y, None
    return y, _transformed(_G.T, sums.unflatten(0, (_PATCH, _PATCH))).permute(3, 2, 0, 1)


def _windows(x: Tensor, side: int) -> Tensor:
    """A view [side, side, N, rows, columns, C] of `x` [N, C, H, W], with one window for each tile."""
    return x.unfold(2, side, _TILE).unfold(3, side, _TILE).permute(4, 5, 0, 2, 3, 1)


def _stacked(windows: Tensor) -> Tensor:
    """Reshape the windows to [36, tiles, C]."""
    return windows.view(_PATCH**2, -1, windows.shape[-1])


def _transformed(matrix: Tensor, x: Tensor) -> Tensor:
    """Compute `matrix @ x @ matrix.T` over the first two axes of `x`."""
    rows, columns = matrix.shape
    half = (matrix @ x.reshape(columns, -1)).view(rows, columns, -1)
    return torch.bmm(matrix.expand(rows, -1, -1), half).view(rows, rows, *x.shape[2:])
