"""SimSiam (Chen and He, 2021)."""

from torch import nn

from ltssl.arguments import Count
from ltssl.contract import Batch, Method, MethodSetup, Output, encode
from ltssl.nets import mlp, projector
from ltssl.ops import unit
from ltssl.registry import METHODS


@METHODS.register_module("simsiam")
class SimSiam(Method):
    """Each view predicts the other's embedding, with no negatives."""

    def __init__(
        self,
        setup: MethodSetup,
        dim: Count = 2048,
        layers: Count = 2,
        predictor_dim: Count = 512,
        constant_predictor_lr: bool = False,
    ) -> None:
        super().__init__(setup)
        self.projector = projector(setup.dim, *[dim] * layers, affine=False)
        self.predictor = mlp(dim, predictor_dim, dim)
        self.constant_predictor_lr = constant_predictor_lr

    def forward(self, batch: Batch) -> Output:
        z = encode(batch.views, self.backbone, self.projector)
        prediction = self.predictor(z.flatten(0, 1)).view_as(z)
        return Output(-(unit(prediction) * unit(z.detach().flip(0))).sum(-1).mean(0), z)

    def constant_lr_parameters(self) -> list[nn.Parameter]:
        return list(self.predictor.parameters()) if self.constant_predictor_lr else []
