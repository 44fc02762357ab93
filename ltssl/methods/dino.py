"""Self-distillation with no labels (Caron et al., 2021)."""

import torch
from torch import Tensor, nn

from ltssl.arguments import Count, Fraction, Natural, Positive
from ltssl.contract import Batch, Method, MethodSetup, Output, Scheduled, encode
from ltssl.methods.distillation import (
    Changes,
    Prototypes,
    declare_crops,
    encode_crops,
    rising_momentum,
    swapped_cross_entropy,
)
from ltssl.nets import Teacher, mlp
from ltssl.ops import unit
from ltssl.registry import METHODS


@METHODS.register_module("dino")
class DINO(Method):
    """Every crop predicts the centred, sharpened output of a teacher that sees the large ones."""

    centre: Tensor

    def __init__(
        self,
        setup: MethodSetup,
        dim: Count = 256,
        hidden: Count = 2048,
        head_norm: bool = False,
        prototypes: Count = 4096,
        frozen: Fraction = 0.001,
        temperature: Positive = 0.1,
        teacher_temperature: tuple[Positive, Positive] = (0.04, 0.04),
        teacher_warmup: Fraction = 0.1,
        momentum: Fraction = 0.996,
        centre_momentum: Fraction = 0.9,
        second_view: Changes = None,
        local_crops: Natural = 0,
        local_view: Changes = None,
    ) -> None:
        super().__init__(setup)
        declare_crops(self, second_view, local_crops, local_view)
        self.temperature, self.centre_momentum = temperature, centre_momentum
        self.projector = mlp(setup.dim, hidden, hidden, dim, norm=head_norm, gelu=True)
        for layer in self.projector:
            if isinstance(layer, nn.Linear):  # torch's random biases would drown an untrained head's input
                nn.init.zeros_(layer.bias)
        self.prototypes = Prototypes(dim, prototypes, frozen * setup.epochs)
        self.teacher = Teacher(self.backbone, self.projector, self.prototypes)
        self.momentum = rising_momentum(momentum, setup.epochs)
        (first, last), rise = teacher_temperature, max(teacher_warmup * setup.epochs, 1)
        self.teacher_temperature = Scheduled(lambda epoch: first + (last - first) * min(epoch / rise, 1))
        self.register_buffer("centre", torch.zeros(prototypes))

    def forward(self, batch: Batch) -> Output:
        z = encode_crops(batch, self.backbone, self.projector)
        seen = encode(batch.views, self.teacher[0], self.teacher[1])
        targets = ((self.teacher[2](seen) - self.centre) / self.teacher_temperature.value).softmax(-1)
        loss = swapped_cross_entropy(targets, self.prototypes(z) / self.temperature)
        return Output(loss, z[:2], {"direction": unit(seen).mean(0)})

    def update(self, index: Tensor, out: Output) -> None:
        # The outputs are linear in the direction, which is far cheaper to gather from all ranks.
        directions = unit(self.teacher[2].get_parameter("weight"))
        self.centre.lerp_(directions @ out.extras["direction"].mean(0), 1 - self.centre_momentum)
        self.teacher.follow(self.momentum.value)

    def evaluated_network(self) -> nn.Module:
        return self.teacher[0]
