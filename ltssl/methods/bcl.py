"""Boosted contrastive learning (Zhou et al., 2022)."""

from typing import Any

import torch
from torch import Tensor

from ltssl.arguments import Count, Fraction
from ltssl.augment import RandOps
from ltssl.contract import Epoch, MethodSetup, Output, SampleState
from ltssl.methods.simclr import SimCLR
from ltssl.registry import METHODS


@METHODS.register_module("bcl")
class BCL(SimCLR):
    """SimCLR with stronger augmentation for samples whose loss stays high."""

    score: Tensor

    def __init__(
        self,
        setup: MethodSetup,
        momentum: Fraction = 0.97,
        operations: Count = 1,
        min_magnitude: Fraction = 1 / 3,
        random_magnitude: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(setup, **kwargs)
        self.momentum, self.operations = momentum, operations
        self.min_magnitude, self.random_magnitude = min_magnitude, random_magnitude
        self.boost = RandOps(operations, self.augment.fill)
        self.losses = SampleState(setup.num_samples)
        self.register_buffer("score", torch.zeros(setup.num_samples), persistent=False)

    def begin_epoch(self, ctx: Epoch) -> None:
        super().begin_epoch(ctx)
        seen = ctx.used(self.losses.seen)
        self.score.zero_()
        if seen.any():
            excess = (self.losses.value - self.losses.value[seen].mean()) * seen
            self.score.copy_(0.5 + 0.5 * excess / excess.abs().max().clamp(min=1e-12))

    def views(self, images: Tensor, index: Tensor) -> Tensor:
        views = self.augment.distort(images, self.num_views)
        score = self.score[index].repeat(self.num_views)
        strength = score[:, None].expand(-1, self.operations)
        if self.random_magnitude:
            strength = strength * torch.rand(strength.shape, device=score.device)
        magnitude = self.min_magnitude + (1 - self.min_magnitude) * strength
        boosted = self.boost(views.flatten(0, 1), score, magnitude)
        return self.augment.normalize(boosted.unflatten(0, views.shape[:2]))

    def update(self, index: Tensor, out: Output) -> None:
        self.losses.update(index, out.loss, self.momentum)
