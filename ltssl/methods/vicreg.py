"""Variance-invariance-covariance regularisation (Bardes et al., 2022)."""

import torch

from ltssl.arguments import Count, NonNegative
from ltssl.contract import Batch, Method, MethodSetup, Output, encode
from ltssl.methods.distillation import Changes, declare_crops
from ltssl.nets import mlp
from ltssl.ops import gather
from ltssl.registry import METHODS


@METHODS.register_module("vicreg")
class VICReg(Method):
    """Pull the views together, while every coordinate keeps its variance and stays uncorrelated."""

    def __init__(
        self,
        setup: MethodSetup,
        dim: Count = 2048,
        invariance: NonNegative = 25.0,
        variance: NonNegative = 25.0,
        covariance: NonNegative = 1.0,
        second_view: Changes = None,
    ) -> None:
        super().__init__(setup)
        declare_crops(self, second_view)
        self.projector = mlp(setup.dim, dim, dim, dim, bias=False)
        self.invariance, self.variance, self.covariance = invariance, variance, covariance

    def forward(self, batch: Batch) -> Output:
        z = encode(batch.views, self.backbone, self.projector).float()
        with torch.autocast(z.device.type, enabled=False):
            everyone = gather(z, dim=1)
            centred = everyone - everyone.mean(1, keepdim=True)
            covariances = centred.mT @ centred / (everyone.shape[1] - 1)
            variances = everyone.var(1)
            flat = (1 - (variances + 1e-4).sqrt()).relu().mean(-1).sum()
            correlated = (covariances.square().sum() - variances.square().sum()) / z.shape[-1]
        apart = (z[0] - z[1]).square().mean(-1)
        return Output(self.invariance * apart + self.variance * flat + self.covariance * correlated, z)
