"""Barlow Twins (Zbontar et al., 2021)."""

import torch

from ltssl.arguments import Count, NonNegative, Positive
from ltssl.contract import Batch, Method, MethodSetup, Output, encode
from ltssl.methods.distillation import Changes, declare_crops
from ltssl.nets import mlp
from ltssl.ops import gather
from ltssl.optim import ParameterGroup
from ltssl.registry import METHODS


@METHODS.register_module("barlow_twins")
class BarlowTwins(Method):
    """Make the correlation between the coordinates of the two views the identity matrix."""

    def __init__(
        self,
        setup: MethodSetup,
        dim: Count = 2048,
        redundancy: NonNegative = 0.0051,
        scale: Positive = 0.1,
        bias_lr_scale: NonNegative = 1.0,
        second_view: Changes = None,
    ) -> None:
        super().__init__(setup)
        declare_crops(self, second_view)
        self.projector = mlp(setup.dim, dim, dim, dim, bias=False)
        self.redundancy, self.scale, self.bias_lr_scale = redundancy, scale, bias_lr_scale

    def forward(self, batch: Batch) -> Output:
        z = encode(batch.views, self.backbone, self.projector).float()
        with torch.autocast(z.device.type, enabled=False):
            everyone = gather(z, dim=1)
            variance, mean = torch.var_mean(everyone, 1, correction=0, keepdim=True)
            first, second = (everyone - mean) * (variance + 1e-5).rsqrt()
            diagonal = (first * second).mean(0)
            off_diagonal = (first.T @ second / len(first)).square().sum() - diagonal.square().sum()
        loss = self.scale * ((1 - diagonal).square().sum() + self.redundancy * off_diagonal)
        return Output(loss.expand(z.shape[1]), z)  # it belongs to the batch, so each image has the same

    def parameter_groups(self) -> list[ParameterGroup]:
        return [ParameterGroup([p for p in self.parameters() if p.dim() == 1], lr_scale=self.bias_lr_scale)]
