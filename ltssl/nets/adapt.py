"""Training a backbone that starts from weights: only its last blocks, late and slowly."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Literal

import torch
from torch import nn

from ltssl.arguments import Added, Count, Fraction, Natural, Positive
from ltssl.device.recompute import blocks


@dataclass(frozen=True)
class Adapt:
    """How a backbone that starts from weights is trained. Times are fractions of the run."""

    blocks: Count | Literal["all"] = 4  # the last so many blocks train, with all that follows them
    lr: Positive = 2e-5  # their peak rate; `optimizer.lr` is the head's
    settle: Fraction = 0.15  # until then the head trains alone
    settle_steps: Added[Natural] = 0  # and for so many steps at least
    ramp: Fraction = 0.1  # the time that their rate then takes to rise

    def rate(self, progress: float, steps: int) -> float:
        """The backbone's rate in a run of `steps`, before the schedule lowers it."""
        since = progress - max(self.settle, self.settle_steps / steps)
        return 0.0 if since < 0 else self.lr * min(since / self.ramp if self.ramp else 1, 1)

    def freeze(self, backbone: nn.Module, size: int) -> None:
        """Take the gradient from all that runs before the trained blocks, and mark the norms' statistics."""
        for module in backbone.modules():
            if getattr(module, "running_mean", None) is not None:
                vars(module)["holds_statistics"] = True
        hold_statistics(backbone)
        order = _order_of_calls(backbone, size)
        units = set(blocks(backbone) or (m for m in order if list(m.parameters(recurse=False))))
        starts = [place for place, module in enumerate(order) if module in units]
        if self.blocks == "all" or len(starts) < self.blocks:
            return
        trained = {weight for module in order[starts[-self.blocks] :] for weight in module.parameters()}
        for weight in set(backbone.parameters()) - trained:
            weight.requires_grad_(False)


def hold_statistics(network: nn.Module) -> None:
    """Keep the norms of an adapted backbone, and of its copies, on their statistics after `train()`."""
    for module in network.modules():
        if getattr(module, "holds_statistics", False):
            module.training = False


def _order_of_calls(backbone: nn.Module, size: int) -> list[nn.Module]:
    called: dict[nn.Module, None] = {}
    device = next(backbone.parameters()).device
    with ExitStack() as stack, torch.no_grad():
        for module in backbone.modules():
            stack.callback(setattr, module, "training", module.training)
            stack.enter_context(module.register_forward_pre_hook(lambda module, _: called.setdefault(module)))
        backbone.eval()(torch.zeros(2, 3, size, size, device=device))
    return list(called)
