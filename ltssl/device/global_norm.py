"""BatchNorm over the batch of all ranks.

Ranks have equal batches, so each layer needs one all-reduce in each direction and no value on the host.
torch's SyncBatchNorm allows unequal batches, waits for the host to count them, and does not compile.
"""

import copy
from contextlib import suppress
from typing import Any

import torch
import torch.nn.functional as F
from timm.layers import BatchNormAct2d, SyncBatchNormAct
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from ltssl.device.intercepting import Replacing, intercept
from ltssl.errors import UserError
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
        """Accept any number of axes."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return self.act(self.drop(super().forward(x)))
        momentum: Any = self.momentum
        if self.num_batches_tracked is not None:
            self.num_batches_tracked.add_(1)
            momentum = 1 / self.num_batches_tracked if momentum is None else momentum
        x = _over_ranks(x, self.running_mean, self.running_var, self.weight, self.bias, momentum, self.eps)
        return self.act(self.drop(x))


def _over_ranks(
    x: Tensor, means: Any, variances: Any, weight: Any, bias: Any, momentum: Any, eps: float
) -> Tensor:
    """Normalise by the batch of all ranks, and update the running `means` and `variances`, if any."""
    with torch.no_grad():
        variance, mean = torch.var_mean(_widened(x), _other_axes(x), correction=0)
        # In fp64, because the variance is a difference of the two moments.
        moments = torch.stack([mean.double(), variance.double() + mean.double().square()])
        first, second = total(moments) / world_size()
        mean, variance = first.to(mean.dtype), (second - first.square()).clamp(min=0).to(mean.dtype)
        if means is not None and variances is not None:
            count = x.numel() // x.shape[1] * world_size()
            means.lerp_(mean, momentum)
            variances.lerp_(variance * (count / (count - 1)), momentum)
    weight = torch.ones_like(mean) if weight is None else weight
    bias = torch.zeros_like(mean) if bias is None else bias
    return _Normalize.apply(x, mean, (variance + eps).rsqrt(), weight, bias)


def _batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Compute `F.batch_norm` over all ranks."""
    if training:
        return _over_ranks(input, running_mean, running_var, weight, bias, momentum, eps)
    return F.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)


def _computes_statistics_itself(norm: _BatchNorm) -> bool:
    """Whether one image's output depends on the others even when `F.batch_norm` does nothing."""
    layer = copy.deepcopy(norm).train()
    for axes in (2, 0, 1, 3):  # the first that it takes
        x = torch.linspace(-1, 1, 8 * norm.num_features * 2**axes).view(8, -1, *[2] * axes)
        outputs = []
        with suppress(Exception), torch.no_grad(), Replacing(F.batch_norm, lambda x, *_, **__: x.clone()):
            for batch in (x, torch.cat([x[:1], 2 - x[1:]])):
                with torch.random.fork_rng([]):
                    outputs.append(copy.deepcopy(layer)(batch)[0])
            return not torch.allclose(*outputs)
    return False


def trained_norms(model: nn.Module, frozen_too: bool = False) -> list[tuple[nn.Module, str, _BatchNorm]]:
    """Each BatchNorm with its parent and name, but none of a frozen network that sets no `global_batch`."""
    found = []
    for name, child in model._modules.items():
        if child is None or getattr(child, "holds_statistics", False):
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
        if type(norm).forward in _REPLACEABLE and type(norm).train is nn.Module.train:
            setattr(parent, name, replaced.setdefault(norm, GlobalBatchNorm(norm)))
        elif not isinstance(norm, GlobalBatchNorm):
            if _computes_statistics_itself(norm):
                raise UserError(
                    f"{type(norm).__name__} computes its batch statistics itself, so they cannot be shared "
                    "between ranks. Let it call its parent's `forward` or `F.batch_norm`, or use one process."
                )
            intercept(norm, F.batch_norm, _batch_norm)
