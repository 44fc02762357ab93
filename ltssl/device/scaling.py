"""Loss scaling for fp16, which never waits for the device and which a method does not see."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

_START, _LOWEST, _HIGHEST = 2.0**16, 2.0**-8, 2.0**24
_GROWTH_INTERVAL = 2000  # steps with no overflow, after which the scale doubles


class LossScale(nn.Module):
    """Halves at each overflow, and that step is skipped. Unless `enabled`, it changes nothing."""

    scale: Tensor
    streak: Tensor

    def __init__(self, device: torch.device, enabled: bool) -> None:
        super().__init__()
        self.enabled = enabled
        self.register_buffer("scale", torch.tensor(_START, device=device))
        self.register_buffer("streak", torch.zeros((), device=device))

    def forward(self, loss: Tensor) -> Tensor:
        """Return `loss` unchanged. A backward pass through it is scaled on the way to the weights.

        The scale is taken off again wherever the gradient reaches a parameter. So whoever calls `backward`
        finds true gradients, and may clip them or add a loss of their own.
        """
        if self.enabled and loss.grad_fn is not None:
            for node, slots in _nodes_before_leaves(loss.grad_fn):
                node.register_hook(partial(self._unscaled, slots))
            loss = loss.clone()
            loss.register_hook(lambda gradient: gradient * self.scale)
        return loss

    def _unscaled(self, slots: list[int], gradients: Any, _: Any) -> tuple[Tensor | None, ...]:
        return tuple(
            gradient / self.scale if slot in slots and gradient is not None else gradient
            for slot, gradient in enumerate(gradients)
        )

    @torch.no_grad()
    def step(self, optimizer: Optimizer) -> None:
        """Step the optimizer, which must be a fused one, unless a gradient overflowed."""
        if not self.enabled:
            optimizer.step()
            return
        gradients = [p.grad for group in optimizer.param_groups for p in group["params"]]
        norm = nn.utils.get_total_norm([gradient for gradient in gradients if gradient is not None])
        # If no scale helps, the step goes ahead, so that the run is seen to diverge.
        overflow = ~norm.isfinite() & (self.scale > _LOWEST)
        optimizer.found_inf = overflow.float()  # type: ignore[attr-defined]
        optimizer.step()
        del optimizer.found_inf  # type: ignore[attr-defined]
        self.streak.add_(1).mul_(~overflow)
        grow = self.streak >= _GROWTH_INTERVAL
        self.streak.mul_(~grow)
        self.scale.mul_(1 + grow.float() - overflow / 2).clamp_(max=_HIGHEST)


def _nodes_before_leaves(root: Any) -> Iterator[tuple[Any, list[int]]]:
    """Each node of an autograd graph that hands gradients to parameters, and which of its results do."""
    seen, waiting = {root}, [root]
    while waiting:
        node = waiting.pop()
        following = [after for after, _ in node.next_functions]
        if slots := [slot for slot, after in enumerate(following) if hasattr(after, "variable")]:
            yield node, slots
        new = {after for after in following if after is not None} - seen
        seen |= new
        waiting += new
