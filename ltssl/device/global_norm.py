"""BatchNorm over the batch of all ranks.

Ranks have equal batches, so each layer needs one all-reduce in each direction and no value on the host.
torch's SyncBatchNorm allows unequal batches, waits for the host to count them, and does not compile.
"""

from typing import Any

import torch
from timm.layers import BatchNormAct2d, SyncBatchNormAct
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from ltssl.logs import warn_once
from ltssl.ops.ranks import total, world_size

_WITH_ACTIVATION = BatchNormAct2d.forward, SyncBatchNormAct.forward
_REPLACEABLE = _BatchNorm.forward, nn.SyncBatchNorm.forward, *_WITH_ACTIVATION


def _per_channel(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, *[1] * (like.dim() - 2))


def _other_axes(x: Tensor) -> list[int]:
    return [0, *range(2, x.dim())]


def _widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


class _Normalize(torch.autograd.Function):
    """`mean` and `inverse` are statistics of `x` over all ranks, and the gradient allows for that."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, mean: Tensor, inverse: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, mean, inverse, weight)
        centred = x - _per_channel(mean, x)
        return torch.addcmul(_per_channel(bias, x), centred, _per_channel(inverse * weight, x)).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, Tensor, Tensor]:
        x, mean, inverse, weight = ctx.saved_tensors
        gradient, normal = _widened(gradient), (x - _per_channel(mean, x)) * _per_channel(inverse, x)
        of_bias, of_weight = gradient.sum(_other_axes(x)), (gradient * normal).sum(_other_axes(x))
        count = x.numel() // x.shape[1] * world_size()
        shift, slope = total(torch.stack([of_bias, of_weight])) / count
        of_x = gradient - _per_channel(shift, x) - normal * _per_channel(slope, x)
        return (of_x * _per_channel(inverse * weight, x)).to(x.dtype), None, None, of_weight, of_bias


class GlobalBatchNorm(_BatchNorm):
    """Takes over the tensors of `norm` under the same names, and timm's activation if it has one."""

    def __init__(self, norm: _BatchNorm) -> None:
        super().__init__(norm.num_features, norm.eps, norm.momentum, norm.affine, norm.track_running_stats)
        for name, tensor in (*norm.named_parameters(recurse=False), *norm.named_buffers(recurse=False)):
            setattr(self, name, tensor)
        self.bias = norm.bias  # an affine layer may have none
        fused = type(norm).forward in _WITH_ACTIVATION
        self.drop: Any = norm.drop if fused else nn.Identity()
        self.act: Any = norm.act if fused else nn.Identity()
        self.train(norm.training)

    def _check_input_dim(self, x: Tensor) -> None:
        """It stands for BatchNorm of any number of axes."""

    def forward(self, x: Tensor) -> Tensor:
        return self.act(self.drop(self._over_ranks(x) if self.training else super().forward(x)))

    def _over_ranks(self, x: Tensor) -> Tensor:
        with torch.no_grad():
            variance, mean = torch.var_mean(_widened(x), _other_axes(x), correction=0)
            # In fp64, because the variance is a difference of the two moments.
            moments = torch.stack([mean.double(), variance.double() + mean.double().square()])
            first, second = total(moments) / world_size()
            mean, variance = first.to(mean.dtype), (second - first.square()).clamp(min=0).to(mean.dtype)
            self._track(mean, variance, x.numel() // x.shape[1] * world_size())
        weight = torch.ones_like(mean) if self.weight is None else self.weight
        bias = torch.zeros_like(mean) if self.bias is None else self.bias
        return _Normalize.apply(x, mean, (variance + self.eps).rsqrt(), weight, bias)

    def _track(self, mean: Tensor, variance: Tensor, count: int) -> None:
        if self.running_mean is None or self.running_var is None or self.num_batches_tracked is None:
            return
        self.num_batches_tracked.add_(1)
        momentum: Any = 1 / self.num_batches_tracked if self.momentum is None else self.momentum
        self.running_mean.lerp_(mean, momentum)
        self.running_var.lerp_(variance * (count / (count - 1)), momentum)


def trained_norms(model: nn.Module, frozen_too: bool = False) -> list[tuple[nn.Module, str, _BatchNorm]]:
    """Each BatchNorm with its parent and name, but none of a frozen network that sets no `global_batch`."""
    found = []
    for name, child in model._modules.items():
        if child is None:
            continue
        wanted, weights = frozen_too or getattr(child, "global_batch", False) is True, [*child.parameters()]
        if weights and not (wanted or any(weight.requires_grad for weight in weights)):
            continue
        found += [(model, name, child)] if isinstance(child, _BatchNorm) else trained_norms(child, wanted)
    return found


def synchronise_norms(model: nn.Module) -> None:
    """Make each trained BatchNorm a global one. One that is registered twice stays one module."""
    replaced: dict[nn.Module, nn.Module] = {}
    for parent, name, norm in trained_norms(model):
        if type(norm).forward in _REPLACEABLE:
            setattr(parent, name, replaced.setdefault(norm, GlobalBatchNorm(norm)))
        elif not isinstance(norm, GlobalBatchNorm):
            warn_once(
                f"{type(norm).__name__} has a forward of its own, so each rank keeps its own statistics."
            )
