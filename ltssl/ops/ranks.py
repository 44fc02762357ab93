"""Moving tensors between ranks. With one process, each function returns its input."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dim: int) -> Tensor:
        ctx.dim = dim
        x = x.contiguous()
        parts = [torch.empty_like(x) for _ in range(world_size())]
        dist.all_gather(parts, x)
        return torch.cat(parts, dim)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        # Every rank's loss depends on this rank's part, so their gradients add up.
        return local_part(total(grad), ctx.dim), None


def gather(x: Tensor, dim: int = 0) -> Tensor:
    """Every rank's `x`, of equal shapes, joined along `dim`. Differentiable."""
    return x if world_size() == 1 else _Gather.apply(x, dim)


def local_part(x: Tensor, dim: int = 0) -> Tensor:
    """Return this rank's part of a gathered tensor."""
    size = x.shape[dim] // world_size()
    return x.narrow(dim, rank() * size, size)


def total(x: Tensor) -> Tensor:
    """The sum of `x` over ranks."""
    if world_size() > 1:
        x = x.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(x)
    return x


def anywhere(flag: bool) -> bool:
    """Whether `flag` is set on some rank. All ranks get the same answer."""
    return flag if world_size() == 1 else bool(total(torch.tensor([int(flag)])))
