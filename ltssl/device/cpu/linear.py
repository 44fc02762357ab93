"""oneDNN for the fp32 linear layers of a pass without gradients. torch's own choice, MKL, is slow on AMD."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode


class OneDnnLinear(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is F.linear and not kwargs and len(args) == 3 and _suits(*args[:2]):
            return torch.ops.mkldnn._linear_pointwise(*args, "none", [], "")
        return func(*args, **(kwargs or {}))


def _suits(x: torch.Tensor, weight: torch.Tensor) -> bool:
    """Tokens are worth it, and one row for each image is not."""
    plain = x.is_cpu and x.dtype == weight.dtype == torch.float32 and weight.dim() == 2 and x.numel() > 0
    inference = not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
    return plain and inference and x.dim() > 2 and torch.backends.mkldnn.is_available()
