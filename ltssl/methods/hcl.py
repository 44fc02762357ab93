"""Contrastive learning with hard negatives (Robinson et al., 2021)."""

from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from ltssl.arguments import NonNegative
from ltssl.contract import MethodSetup
from ltssl.methods.simclr import SimCLR
from ltssl.methods.temperature import Temperature
from ltssl.ops import unit
from ltssl.ops.contrastive import negative_similarities
from ltssl.registry import METHODS


@METHODS.register_module("hcl")
class HCL(SimCLR):
    """SimCLR that weighs near negatives more, and discounts those that are likely of the same class."""

    def __init__(
        self,
        setup: MethodSetup,
        temperature: Temperature = 0.5,
        beta: NonNegative = 1.0,
        class_prior: Annotated[float, Field(ge=0, lt=1)] = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(setup, temperature=temperature, **kwargs)
        self.beta, self.class_prior = beta, class_prior

    def view_losses(self, z: Tensor) -> Tensor:
        (similarities, negative), temperature = negative_similarities(z), self.temperature.value
        count = negative.sum(-1)
        # Less the largest similarity there is, which cancels out and keeps the exponentials small.
        logits = (similarities - 1) / temperature
        log_positive = ((unit(z[0]) * unit(z[1])).sum(-1) - 1) / temperature
        weights = (self.beta * logits).masked_fill(~negative, -torch.inf).softmax(-1)
        debiased = ((weights * logits.exp()).sum(-1) - self.class_prior * log_positive.exp()) / (
            1 - self.class_prior
        )
        negatives = count * debiased.maximum((-2 / temperature).exp())
        return (log_positive.exp() + negatives).log() - log_positive
