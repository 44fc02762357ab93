"""Swapping assignments between views (Caron et al., 2020)."""

import torch
from torch import Tensor

from ltssl.arguments import Count, Fraction, Natural, Positive
from ltssl.contract import Batch, Epoch, Method, MethodSetup, Output
from ltssl.methods.distillation import (
    Changes,
    Prototypes,
    declare_crops,
    encode_crops,
    swapped_cross_entropy,
)
from ltssl.nets import mlp
from ltssl.ops import equipartition, gather, local_part
from ltssl.registry import METHODS
from ltssl.schedules import epoch_at


@METHODS.register_module("swav")
class SwAV(Method):
    """Each view predicts the other's share of prototypes, which the batch must use equally."""

    queue: Tensor

    def __init__(
        self,
        setup: MethodSetup,
        dim: Count = 128,
        hidden: Count = 2048,
        prototypes: Count = 3000,
        frozen: Fraction = 0.002,
        temperature: Positive = 0.1,
        epsilon: Positive = 0.05,
        iterations: Count = 3,
        queue_size: Natural = 3840,
        queue_start: Fraction = 0.05,
        local_crops: Natural = 0,
        local_view: Changes = None,
    ) -> None:
        super().__init__(setup)
        declare_crops(self, None, local_crops, local_view)
        self.temperature, self.epsilon, self.iterations = temperature, epsilon, iterations
        self.projector = mlp(setup.dim, hidden, dim)
        self.prototypes = Prototypes(dim, prototypes, frozen * setup.epochs)
        self.register_buffer("queue", torch.zeros(2, min(queue_size, setup.num_samples), dim))
        self.queue_epoch, self.queued = max(epoch_at(queue_start, setup.epochs), 1), False

    @property
    def phase(self) -> bool:
        return self.queued

    def begin_epoch(self, ctx: Epoch) -> None:
        self.queued = self.queue.shape[1] > 0 and ctx.number >= self.queue_epoch

    @torch.no_grad()
    def codes(self, z: Tensor) -> Tensor:
        """The queue of earlier embeddings makes the batch large enough to share out many prototypes."""
        everyone = gather(z.float(), dim=1)
        scores = self.prototypes(torch.cat([everyone, self.queue], 1) if self.queued else everyone)
        codes = equipartition(scores / self.epsilon, self.iterations)
        return local_part(codes[:, : everyone.shape[1]], dim=1)

    def forward(self, batch: Batch) -> Output:
        z = encode_crops(batch, self.backbone, self.projector)
        loss = swapped_cross_entropy(self.codes(z[:2]), self.prototypes(z) / self.temperature)
        return Output(loss, z[:2])

    def update(self, index: Tensor, out: Output) -> None:
        self.queue.copy_(torch.cat([out.z, self.queue], 1)[:, : self.queue.shape[1]])
