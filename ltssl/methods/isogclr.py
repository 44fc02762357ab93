"""Contrastive learning with a temperature for each image (Qiu et al., 2023)."""

import math

import torch
from torch import Tensor

from ltssl.arguments import Added, Count, Fraction, NonNegative, Positive
from ltssl.contract import Batch, Method, MethodSetup, Output, SampleState, encode
from ltssl.nets import mlp, projector
from ltssl.ops import unit
from ltssl.ops.contrastive import negative_similarities
from ltssl.registry import METHODS


@METHODS.register_module("isogclr")
class ISogCLR(Method):
    """Each image tracks its mean over negatives, and learns its temperature. `eta=0` gives SogCLR."""

    def __init__(
        self,
        setup: MethodSetup,
        temperature: Positive = 0.1,
        limits: tuple[Positive, Positive] = (0.05, 1.0),
        gamma: Fraction = 0.8,
        rho: NonNegative = 0.4,
        beta: Fraction = 0.5,
        eta: NonNegative = 0.03,
        dim: Count = 128,
        hidden: tuple[Count, ...] | None = None,
        last_norm: Added[bool] = True,  # end the projector with BatchNorm
    ) -> None:
        super().__init__(setup)
        widths = setup.dim, *(hidden or [setup.dim]), dim
        self.projector = projector(*widths) if last_norm else mlp(*widths, bias=False)
        self.limits, self.gamma, self.rho, self.beta, self.eta = limits, gamma, rho, beta, eta
        self.log_mean, self.slope, self.temperature = (SampleState(setup.num_samples) for _ in range(3))
        self.temperature.value.fill_(temperature)

    def forward(self, batch: Batch) -> Output:
        z = encode(batch.views, self.backbone, self.projector)
        similarities, negative = negative_similarities(z)
        count, temperature = negative.sum(-1), self.temperature.value[batch.index]
        with torch.no_grad():  # in logarithms, because a low temperature overflows the exponential
            logits = (similarities / temperature[:, None]).masked_fill(~negative, -torch.inf)
            gamma = torch.where(self.log_mean.seen[batch.index], self.gamma, 1.0)
            earlier = self.log_mean.value[batch.index] + (1 - gamma).log()
            log_mean = torch.logaddexp(earlier, logits.logsumexp(-1) + (gamma / count).log())
        weighted = ((logits - log_mean[..., None]).exp() * similarities).sum(-1) / count
        loss = weighted.sum(0) - 2 * (unit(z[0]) * unit(z[1])).sum(-1)
        extras = {
            "log_mean": log_mean.logsumexp(0) - math.log(2),
            "slope": (log_mean + self.rho - weighted / temperature).mean(0).clamp(-3, 3),
        }
        return Output(loss, z, extras, {"temperature": temperature.mean()})

    def update(self, index: Tensor, out: Output) -> None:
        slope = torch.lerp(self.slope.value[index], out.extras["slope"], self.beta)
        temperature = self.temperature.value[index]
        if self.eta:
            temperature = (temperature - self.eta * slope).clamp(*self.limits)
        self.log_mean.update(index, out.extras["log_mean"], 0)
        self.slope.update(index, slope, 0)
        self.temperature.update(index, temperature, 0)
