"""A way around oneDNN's fault in narrow, strided 1x1 convolutions, such as a small ResNet's shortcuts.

On channels-last input with fewer channels than a vector holds, the weight's gradient writes past its buffer.
The process then crashes, hangs or goes on with a wrong gradient.
See https://github.com/uxlfoundation/oneDNN/issues/6035.
"""

from types import MethodType
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from ltssl.device.intercepting import intercept

_VECTOR = 16  # fp32 values in a register of AVX-512; AVX2 has 8


def guard_narrow(network: nn.Module) -> None:
    """Let each such layer skip pixels first and convolve with no stride, which gives the same values."""
    for layer in network.modules():
        if not (isinstance(layer, nn.Conv2d) and _at_risk(layer)):
            continue
        kind = type(layer)
        if kind.forward is nn.Conv2d.forward and kind._conv_forward is nn.Conv2d._conv_forward:
            vars(layer)["_conv_forward"] = MethodType(_conv_forward, layer)
        else:  # like timm's StdConv2d
            intercept(layer, F.conv2d, _conv2d, always=True)


def _at_risk(layer: nn.Conv2d) -> bool:
    return (
        layer.kernel_size == (1, 1)
        and max(layer.stride) > 1
        and layer.padding in ((0, 0), "valid")
        and layer.in_channels // layer.groups < _VECTOR
    )


def _conv_forward(layer: nn.Conv2d, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Convolve safely. It keeps the replaced method's name, so a pickled layer loads as a plain one."""
    return F.conv2d(x[..., :: layer.stride[0], :: layer.stride[1]], weight, bias, groups=layer.groups)


def _conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    if weight.shape[2:] == (1, 1) and padding in (0, (0, 0), [0, 0], "valid"):
        steps = [stride] if isinstance(stride, int) else stride
        input, stride = input[..., :: steps[0], :: steps[-1]], 1
    return F.conv2d(input, weight, bias, stride, padding, dilation, groups)
