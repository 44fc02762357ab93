"""Reweighted sharpness-aware minimisation (Liu et al., 2022)."""

import copy
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from ltssl.arguments import Fraction, NonNegative
from ltssl.contract import Batch, Epoch, Method, MethodSetup, Objective, Output
from ltssl.nets import load_weights
from ltssl.ops import kde_weights
from ltssl.registry import METHODS
from ltssl.schedules import epoch_at


@METHODS.register_module("rwsam")
class RwSAM(Method):
    """Any base method, steered to flat minima of the loss on its rarest samples."""

    weights: Tensor

    def __init__(
        self,
        setup: MethodSetup,
        base: Method,
        rho: NonNegative = 7.0,
        adaptive: bool = True,
        weighting: Literal["kde", "uniform"] = "kde",
        alpha: NonNegative = 1.2,
        start: Fraction | None = None,
        checkpoint: str | None = None,
    ) -> None:
        super().__init__(setup)
        self.base, self.num_views = base, base.num_views
        self.rho, self.adaptive, self.weighting, self.alpha = rho, adaptive, weighting, alpha
        if start is None:  # a first stage is needed only to find the weights
            start = 0.5 if weighting == "kde" and checkpoint is None else 0.0
        self.first_epoch, self.started = epoch_at(start, setup.epochs), False
        self.first_stage = []  # a list, to stay out of the parameters and the checkpoint
        if checkpoint is not None:
            self.first_stage.append(copy.deepcopy(self.backbone))
            load_weights(self.first_stage[0], Path(checkpoint))
        self.register_buffer("weights", torch.ones(setup.num_samples))

    @property
    def phase(self) -> Any:
        return self.started, self.base.phase

    def begin_epoch(self, ctx: Epoch) -> None:
        self.base.begin_epoch(ctx)
        self.started = ctx.number >= self.first_epoch
        if ctx.number == self.first_epoch and self.weighting == "kde":
            network = self.first_stage[0].to(self.weights.device) if self.first_stage else self.backbone
            rows = ctx.used(torch.ones_like(self.weights, dtype=torch.bool))
            self.weights[rows] = kde_weights(ctx.features(network)[rows], self.alpha).to(self.weights)

    def gradients(self, objective: Objective) -> None:
        if not self.started:
            return self.base.gradients(objective)
        (objective() * self.weights[objective.index]).mean().backward()
        parameters: list[Any] = [p for p in objective.model.parameters() if p.grad is not None]
        norms = [module for module in objective.model.modules() if isinstance(module, _BatchNorm)]
        statistics = [buffer for norm in norms for buffer in norm.buffers()]
        with torch.no_grad():
            saved = [tensor.clone() for tensor in parameters + statistics]
            torch._foreach_add_(parameters, self.ascent(parameters))
        objective.model.zero_grad()
        self.base.gradients(objective)
        with torch.no_grad():
            for tensor, before in zip(parameters + statistics, saved, strict=True):
                tensor.copy_(before)

    def ascent(self, parameters: list[Any]) -> Any:
        """The step of length rho that raises the weighted loss most, measured relative to each weight."""
        step: Any = [parameter.grad for parameter in parameters]
        if self.adaptive:
            step = torch._foreach_mul(step, parameters)
        length = torch.stack(torch._foreach_norm(step)).norm()
        step = torch._foreach_mul(step, self.rho / (length + 1e-12))
        return torch._foreach_mul(step, parameters) if self.adaptive else step

    def views(self, images: Tensor, index: Tensor) -> Tensor:
        return self.base.views(images, index)

    def forward(self, batch: Batch) -> Output:
        return self.base(batch)

    def update(self, index: Tensor, out: Output) -> None:
        self.base.update(index, out)

    def report(self) -> dict[str, float | list[float]]:
        return self.base.report()

    def assignments(self) -> Tensor | None:
        return self.base.assignments()

    def constant_lr_parameters(self) -> list[nn.Parameter]:
        return self.base.constant_lr_parameters()
