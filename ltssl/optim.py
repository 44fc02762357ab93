"""Optimizers whose learning rate is a tensor filled in place, so that a CUDA graph sees each new one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ltssl.arguments import Fraction, NonNegative, Positive


@dataclass(frozen=True)
class OptimizerSettings:
    """`lr` is the peak rate, which no batch size scales. Adam's first beta is `momentum`."""

    lr: Positive
    type: Literal["sgd", "adam", "adamw"] = "sgd"
    momentum: Fraction = 0.9
    weight_decay: NonNegative = 0.0
    nesterov: bool = False

    def build(self, *groups: Iterable[nn.Parameter]) -> Optimizer:
        """One parameter group for each of `groups`, in order. Some may be empty."""
        trained = [[parameter for parameter in group if parameter.requires_grad] for group in groups]
        device = next(parameter.device for group in trained for parameter in group)
        listed = [{"params": group, "lr": torch.tensor(float(self.lr), device=device)} for group in trained]
        if self.type != "sgd":
            adam = torch.optim.AdamW if self.type == "adamw" else torch.optim.Adam
            betas, on_gpu = (self.momentum, 0.999), device.type == "cuda"
            built = adam(listed, betas=betas, weight_decay=self.weight_decay, fused=True, capturable=on_gpu)
            built._warned_capturable_if_run_uncaptured = True  # a graph's rehearsals are uncaptured
            return built
        nesterov = self.nesterov and self.momentum > 0
        sgd = torch.optim.SGD(
            listed, momentum=self.momentum, weight_decay=self.weight_decay, nesterov=nesterov, fused=True
        )
        # The fused kernel wants all buffers or none, and a plug-in's parameters may get gradients late.
        for group in trained if self.momentum else ():
            for parameter in group:
                sgd.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
        return sgd


def set_rates(optimizer: Optimizer, *rates: float) -> None:
    """Set each parameter group's learning rate."""
    for group, rate in zip(optimizer.param_groups, rates, strict=True):
        group["lr"].fill_(rate)


def trained_state(model: nn.Module, optimizer: Optimizer) -> Iterator[Tensor]:
    """Every tensor that a training step may write."""
    yield from model.parameters()
    yield from model.buffers()
    for state in optimizer.state.values():
        yield from state.values()


def load_state(optimizer: Optimizer, state: dict[int, dict[str, Tensor]]) -> None:
    """Load `optimizer.state_dict()["state"]`. The groups, and so the rate tensors, stay the same objects."""
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    for index, saved in state.items():
        parameter = parameters[index]
        optimizer.state[parameter] = {
            key: value.to(parameter.device) if key == "step" else torch.empty_like(parameter).copy_(value)
            for key, value in saved.items()
        }
