"""Optimizers whose rate and decay are tensors filled in place, so that a CUDA graph sees each new one.

Every step ends in one of torch's fused kernels, which can skip itself after an overflow. Clipping, LARS and
a changing decay run just before it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.optim import Optimizer

from ltssl.arguments import Added, Fraction, NonNegative, Positive

Beta = Annotated[float, Field(ge=0, lt=1)]


@dataclass(frozen=True)
class ParameterGroup:
    """Parameters whose learning rate and weight decay are these multiples of the others'."""

    parameters: Iterable[nn.Parameter]
    lr_scale: float = 1.0
    decay_scale: float = 1.0


@dataclass(frozen=True)
class OptimizerSettings:
    """`lr` is the peak rate, which no batch size scales. Without `betas`, Adam's first is `momentum`."""

    lr: Positive
    type: Literal["sgd", "adam", "adamw", "lars"] = "sgd"
    momentum: Fraction = 0.9
    weight_decay: NonNegative = 0.0
    nesterov: bool = False
    betas: Added[tuple[Beta, Beta] | None] = None
    clip_norm: Added[Positive | None] = None  # the largest norm of the whole gradient
    decay_norms_and_biases: Added[bool] = True
    final_weight_decay: Added[NonNegative | None] = None  # reached along a cosine
    trust: Added[Positive] = 0.001  # LARS's trust coefficient
    trust_clip: Added[bool] = False  # divide LARS's factor by the rate, and cap it at 1
    trust_after_momentum: Added[bool] = False  # LARS's factor scales the momentum, not the gradient
    adapt_norms_and_biases: Added[bool] = False  # LARS gives them a factor too

    def build(self, *groups: Iterable[nn.Parameter], special: Sequence[ParameterGroup] = ()) -> Optimizer:
        """Build the optimizer. `set_rates` takes a rate for each of `groups`, some of which may be empty."""
        listed = self.parameter_groups(groups, special)
        device = next(parameter.device for group in listed for parameter in group["params"])
        built: Optimizer
        if self.type in ("adam", "adamw"):
            adam = torch.optim.AdamW if self.type == "adamw" else torch.optim.Adam
            betas = self.betas or (self.momentum, 0.999)
            built = adam(listed, betas=(betas[0], betas[1]), fused=True, capturable=device.type == "cuda")
            built._warned_capturable_if_run_uncaptured = True  # a graph's rehearsals are uncaptured
        else:
            momentum = 0 if self._keeps_momentum else self.momentum
            built = torch.optim.SGD(
                listed, momentum=momentum, nesterov=self.nesterov and momentum > 0, fused=True
            )
            # The fused kernel wants all buffers or none, and a plug-in's parameters may get gradients late.
            for group in listed if self.momentum else ():
                for parameter in group["params"]:
                    built.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
        if self.clip_norm is not None or self._decays_first:
            built.register_step_pre_hook(self.before_step)
        return built

    @property
    def _decays_first(self) -> bool:
        """The fused kernels take their decay as a constant, and LARS needs it before they run."""
        return self.type == "lars" or self.final_weight_decay is not None

    @property
    def _keeps_momentum(self) -> bool:
        """Whether `before_step` applies the momentum, because LARS comes between it and the kernel."""
        return self.type == "lars" and self.trust_after_momentum and self.momentum > 0

    def parameter_groups(
        self, groups: Sequence[Iterable[nn.Parameter]], special: Sequence[ParameterGroup] = ()
    ) -> list[dict[str, Any]]:
        """Make torch's parameter groups. Checkpoints know a parameter by its place among them."""
        scales: dict[nn.Parameter, tuple[float, float]] = defaultdict(lambda: (1.0, 1.0))
        for own in special:  # a parameter in several groups takes the product
            for parameter in own.parameters:
                scales[parameter] = (
                    scales[parameter][0] * own.lr_scale,
                    scales[parameter][1] * own.decay_scale,
                )
        divided: dict[tuple[int, float, float, bool], list[nn.Parameter]] = {}
        for role, group in enumerate(groups):
            for parameter in (parameter for parameter in group if parameter.requires_grad):
                (of_rate, of_decay), matrix = scales[parameter], parameter.dim() > 1
                of_decay *= matrix or self.decay_norms_and_biases
                key = role, of_rate, of_decay, self.type == "lars" and (matrix or self.adapt_norms_and_biases)
                divided.setdefault(key, []).append(parameter)
        return [
            {
                "params": parameters,
                "lr": torch.tensor(float(self.lr * lr_scale), device=parameters[0].device),
                "decay": torch.tensor(float(self.weight_decay * decay_scale), device=parameters[0].device),
                "weight_decay": 0.0 if self._decays_first else self.weight_decay * decay_scale,
                **{"role": role, "lr_scale": lr_scale, "decay_scale": decay_scale, "adapted": adapted},
            }
            for (role, lr_scale, decay_scale, adapted), parameters in divided.items()
        ]

    @torch.no_grad()
    def before_step(self, optimizer: Optimizer, *_: Any) -> None:
        """Clip, decay and adapt, in that order."""
        if self.clip_norm is not None:
            parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
            nn.utils.clip_grad_norm_(parameters, self.clip_norm)
        for group in optimizer.param_groups if self._decays_first else ():
            if not (weights := [weight for weight in group["params"] if weight.grad is not None]):
                continue
            gradients = [weight.grad for weight in weights]
            ratios = self._trust_ratios(weights, gradients, group) if group["adapted"] else None
            if group["decay_scale"] and self.type == "adamw":
                taken = 1 - getattr(optimizer, "found_inf", 0)
                torch._foreach_mul_(weights, 1 - taken * group["lr"] * group["decay"])
            elif group["decay_scale"]:
                torch._foreach_add_(gradients, torch._foreach_mul(weights, group["decay"]))
            if self._keeps_momentum:
                self._add_momentum(optimizer, weights, gradients)
            if ratios is not None:
                torch._foreach_mul_(gradients, list(ratios.unbind()))

    def _add_momentum(self, optimizer: Optimizer, weights: list[Tensor], gradients: list[Tensor]) -> None:
        speeds = [optimizer.state[weight]["momentum_buffer"] for weight in weights]
        new = torch._foreach_add(gradients, speeds, alpha=self.momentum)
        if (overflow := getattr(optimizer, "found_inf", None)) is not None:
            new = tuple(torch.where(overflow > 0, *pair) for pair in zip(speeds, new, strict=True))
        torch._foreach_copy_(speeds, new)
        if self.nesterov:
            torch._foreach_add_(gradients, speeds, alpha=self.momentum)
        else:
            torch._foreach_copy_(gradients, speeds)

    def _trust_ratios(self, weights: list[Tensor], gradients: list[Tensor], group: dict[str, Any]) -> Tensor:
        size, slope = (torch.stack(torch._foreach_norm(tensors)) for tensors in (weights, gradients))
        ratios = self.trust * size / (slope + group["decay"] * size + 1e-8)
        ratios = torch.where((size > 0) & (slope > 0), ratios, 1.0)
        return (ratios / group["lr"]).clamp(max=1) if self.trust_clip else ratios


def set_rates(optimizer: Optimizer, *rates: float) -> None:
    """Set the learning rate of each group that the optimizer was built from."""
    for group in optimizer.param_groups:
        group["lr"].fill_(rates[group["role"]] * group["lr_scale"])


def set_decay(optimizer: Optimizer, decay: float) -> None:
    """Set the weight decay of an optimizer that has a `final_weight_decay`."""
    for group in optimizer.param_groups:
        group["decay"].fill_(decay * group["decay_scale"])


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
