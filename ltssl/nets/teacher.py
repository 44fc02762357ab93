"""A moving average of networks."""

import copy
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase


class Teacher(nn.Module):
    """Frozen copies of `networks`, applied one after another. `teacher[0]` is the copy of the first.

    Its BatchNorm layers keep their own statistics, over the batch of all ranks if `global_batch`.
    Dropout and stochastic depth are off, unless `noisy`.
    """

    def __init__(self, *networks: nn.Module, global_batch: bool = True, noisy: bool = False) -> None:
        super().__init__()
        self.global_batch, self.noisy = global_batch, noisy
        self._students = list(networks)  # a list, to stay out of the parameters and the checkpoint
        for number, network in enumerate(copy.deepcopy(self._students)):
            self.add_module(str(number), network.requires_grad_(False))
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in () if self.noisy else self.modules():
            # Any module may call a functional dropout, so only the norms stay in training mode.
            tracks = any(name.startswith("running_") for name in module._buffers)
            module.training = mode and (module is self or tracks or isinstance(module, _NormBase))
        return self

    def __getitem__(self, number: int) -> nn.Module:
        return list(self.children())[number]

    def forward(self, x: Tensor) -> Tensor:
        for network in self.children():
            x = network(x)
        return x

    @torch.no_grad()
    def follow(self, momentum: Tensor | float) -> None:
        """Keep the share `momentum` of each weight, and take the rest from the student. Call in `update`."""
        own: Any = list(self.parameters())
        trained: Any = list(dict.fromkeys(p for network in self._students for p in network.parameters()))
        if isinstance(momentum, Tensor):
            gaps = torch._foreach_sub(trained, own)
            torch._foreach_mul_(gaps, 1 - momentum)
            torch._foreach_add_(own, gaps)
        else:
            torch._foreach_lerp_(own, trained, 1 - momentum)
