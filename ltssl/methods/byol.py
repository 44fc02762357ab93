"""Bootstrap your own latent (Grill et al., 2020)."""

from torch import Tensor

from ltssl.arguments import Count, Fraction
from ltssl.contract import Batch, Method, MethodSetup, Output, encode
from ltssl.methods.distillation import Changes, declare_crops, rising_momentum
from ltssl.nets import Teacher, mlp
from ltssl.ops import unit
from ltssl.registry import METHODS


@METHODS.register_module("byol")
class BYOL(Method):
    """Each view predicts the embedding that a slowly moving copy of the network gives the other."""

    def __init__(
        self,
        setup: MethodSetup,
        dim: Count = 256,
        hidden: Count = 4096,
        momentum: Fraction = 0.99,
        second_view: Changes = None,
    ) -> None:
        super().__init__(setup)
        declare_crops(self, second_view)
        self.projector, self.predictor = mlp(setup.dim, hidden, dim), mlp(dim, hidden, dim)
        self.teacher = Teacher(self.backbone, self.projector)
        self.momentum = rising_momentum(momentum, setup.epochs)

    def forward(self, batch: Batch) -> Output:
        z = encode(batch.views, self.backbone, self.projector)
        prediction = self.predictor(z.flatten(0, 1)).view_as(z)
        target = encode(batch.views, self.teacher).flip(0)
        return Output((2 - 2 * (unit(prediction) * unit(target)).sum(-1)).sum(0), z)

    def update(self, index: Tensor, out: Output) -> None:
        self.teacher.follow(self.momentum.value)
