"""Masked Siamese networks (Assran et al., 2022), and their power-law prior, PMSN (Assran et al., 2023)."""

from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from ltssl.arguments import Added, Count, Fraction, Natural, NonNegative, Positive
from ltssl.contract import Batch, Method, MethodSetup, Output, encode
from ltssl.methods.distillation import Changes, Prototypes, declare_crops, rising_momentum
from ltssl.nets import Teacher, mlp
from ltssl.nets.patches import can_drop_patches, encode_patches, patch_side, require_vit
from ltssl.ops import equipartition, gather, local_part
from ltssl.optim import ParameterGroup
from ltssl.registry import METHODS


@METHODS.register_module("msn")
class MSN(Method):
    """Masked views predict a teacher's prototypes, and a prior says how much each prototype is used."""

    log_prior: Tensor

    def __init__(
        self,
        setup: MethodSetup,
        dim: Count = 256,
        hidden: Count = 2048,
        prototypes: Count = 1024,
        temperature: Positive = 0.1,
        sharpening: Positive = 4.0,
        drop: Annotated[float, Field(ge=0, lt=1)] = 0.15,
        momentum: Fraction = 0.996,
        power: NonNegative = 0.0,
        prior_weight: NonNegative = 1.0,
        reverse_kl: bool = False,
        iterations: Natural | None = None,
        local_crops: Natural = 0,
        local_view: Changes = None,
        any_backbone: Added[bool] = False,  # one that cannot drop patches sees whole views
    ) -> None:
        super().__init__(setup)
        if any_backbone and not can_drop_patches(self.backbone):
            drop = 0
        if drop:
            require_vit(self.backbone, "MSN drops patches", ", or method.drop=0")
        declare_crops(self, None, local_crops, local_view, area=(0.05, 0.3))
        self.temperature, self.sharpening, self.drop = temperature, sharpening, drop
        self.prior_weight, self.reverse_kl = prior_weight, reverse_kl
        # Equal shares in the targets would work against a prior that is not uniform.
        self.iterations = iterations if iterations is not None else 0 if power else 3
        self.projector = mlp(setup.dim, hidden, hidden, dim, gelu=True)
        self.prototypes = Prototypes(dim, prototypes)
        self.teacher = Teacher(self.backbone, self.projector)
        self.momentum = rising_momentum(momentum, setup.epochs)
        log_prior = (-power * torch.arange(1, prototypes + 1).log()).log_softmax(0)
        self.register_buffer("log_prior", log_prior, persistent=False)
        self.noise_shape = ((self.augment.size // patch_side(self.backbone)) ** 2,) if drop else None

    def masked_features(self, batch: Batch) -> Tensor:
        """[1, b, D], of the first large view. The patches with the highest noise are dropped."""
        if not self.drop:
            return encode(batch.views[:1], self.backbone)
        assert batch.noise is not None
        vit: Any = self.backbone
        kept = batch.noise.argsort(1)[:, : max(int(batch.noise.shape[1] * (1 - self.drop)), 1)]
        return vit.forward_head(encode_patches(vit, batch.views[0], kept))[None]

    @torch.no_grad()
    def targets(self, z: Tensor) -> Tensor:
        scores = self.prototypes(z) * (self.sharpening / self.temperature)
        if not self.iterations:
            return scores.softmax(-1)
        return local_part(equipartition(gather(scores).log_softmax(-1), self.iterations))

    def forward(self, batch: Batch) -> Output:
        small = [encode(views, self.backbone) for views in batch.groups.values()]
        features = torch.cat([self.masked_features(batch), *small])
        z = self.projector(features.flatten(0, 1)).unflatten(0, features.shape[:2])
        seen = encode(batch.views[1:], self.teacher)
        log_p = (self.prototypes(z) / self.temperature).log_softmax(-1)
        log_use = gather(log_p.exp().mean((0, 1))[None]).mean(0).clamp(min=1e-30).log()
        first, second = (self.log_prior, log_use) if self.reverse_kl else (log_use, self.log_prior)
        divergence = (first.exp() * (first - second)).sum()
        loss = -(self.targets(seen[0]) * log_p).sum(-1).mean(0) + self.prior_weight * divergence
        return Output(loss, torch.cat([z[:1], seen]), log={"divergence": divergence})

    def update(self, index: Tensor, out: Output) -> None:
        self.teacher.follow(self.momentum.value)

    def parameter_groups(self) -> list[ParameterGroup]:
        return [ParameterGroup(self.prototypes.parameters(), decay_scale=0)]

    def evaluated_network(self) -> nn.Module:
        return self.teacher[0]
