"""MoCo v2 (Chen et al., 2020)."""

import torch
from torch import Tensor

from ltssl.arguments import Count, Fraction
from ltssl.contract import Batch, Method, MethodSetup, Output, encode
from ltssl.methods.temperature import Temperature, scheduled_temperature
from ltssl.nets import Teacher, mlp
from ltssl.ops import gather, info_nce, local_part, rank, unit, world_size
from ltssl.ops.ranks import total
from ltssl.registry import METHODS


@METHODS.register_module("moco")
class MoCo(Method):
    """Contrast against a queue of keys from a slowly moving copy of the network."""

    queue: Tensor
    pointer: Tensor

    def __init__(
        self,
        setup: MethodSetup,
        temperature: Temperature = 0.2,
        dim: Count = 128,
        queue_size: Count = 4096,
        momentum: Fraction = 0.99,
        key_batches: Count = 8,
    ) -> None:
        super().__init__(setup)
        self.momentum, self.key_batches = momentum, key_batches
        self.temperature = scheduled_temperature(temperature, setup.epochs)
        self.projector = mlp(setup.dim, setup.dim, dim, norm=False)
        self.key_encoder = Teacher(self.backbone, self.projector, global_batch=False, noisy=True)
        self.register_buffer("queue", unit(torch.randn(queue_size, dim)))
        self.register_buffer("pointer", torch.tensor(0))

    @torch.no_grad()
    def keys(self, view: Tensor, like: Tensor) -> Tensor:
        """Encode in sub-batches, so that a key and its query never share BatchNorm statistics.

        The sub-batches are cut from the global batch and dealt among the ranks, so that their number
        changes no key. The batch is in random order, so every n-th image is a random subset.
        """
        view = gather(view, dim=1)
        parts = max(min(self.key_batches, view.shape[1] // 2), 1)
        keys = like.new_zeros(*view.shape[:2], like.shape[2])
        for part in range(rank(), parts, world_size()):
            keys[:, part::parts] = encode(view[:, part::parts], self.key_encoder)
        return local_part(total(keys), dim=1)

    def forward(self, batch: Batch) -> Output:
        queries = encode(batch.views[:1], self.backbone, self.projector)
        keys = self.keys(batch.views[1:], queries)
        loss = info_nce(queries[0], keys[0], self.queue, self.temperature.value)
        return Output(loss, torch.cat([queries, keys]))

    def update(self, index: Tensor, out: Output) -> None:
        self.key_encoder.follow(self.momentum)
        keys = unit(out.z[1, -len(self.queue) :])
        slots = (self.pointer + torch.arange(len(keys), device=keys.device)) % len(self.queue)
        self.queue.index_copy_(0, slots, keys)
        self.pointer.add_(len(keys)).remainder_(len(self.queue))
