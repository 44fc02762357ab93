"""Self-labelling (Asano et al., 2020)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ltssl.arguments import Added, Count, Positive
from ltssl.contract import Batch, Epoch, Method, MethodSetup, Output, encode
from ltssl.ops import sinkhorn
from ltssl.registry import METHODS


def equal_partition(logits: Tensor, sharpness: float, iterations: int) -> Tensor:
    """Labels [N] that follow `logits` [N, K] as far as clusters of equal size allow."""
    uniform = logits.new_full(logits.shape[1:], 1 / logits.shape[1])
    return sinkhorn(sharpness * logits.log_softmax(1), uniform, iterations, tolerance=0.01).argmax(1)


@METHODS.register_module("sela")
class SeLa(Method):
    """Classify into clusters of equal size, which optimal transport keeps redrawing."""

    num_views = 1
    labels: Tensor

    def __init__(
        self,
        setup: MethodSetup,
        heads: Count = 10,
        clusters: Count = 128,
        sharpness: Positive = 10.0,
        relabellings: Count | None = None,
        iterations: Count = 1000,
        always_relabel: Added[bool] = False,
    ) -> None:
        super().__init__(setup)
        self.sharpness, self.relabellings, self.iterations = sharpness, relabellings, iterations
        self.always_relabel = always_relabel
        self.heads = nn.ModuleList(nn.Linear(setup.dim, clusters) for _ in range(heads))
        partitions = [torch.randperm(setup.num_samples) % clusters for _ in range(heads)]
        self.register_buffer("labels", torch.stack(partitions))

    def due(self, ctx: Epoch) -> list[int]:
        """The heads to relabel: one an epoch in turn, or all at `relabellings` quadratically spaced times.

        Until then a head's labels are random. With `always_relabel`, all are drawn before every epoch.
        """
        if self.always_relabel:
            return list(range(len(self.heads)))
        if ctx.number == 0:
            return []
        if self.relabellings is None:
            return [(ctx.number - 1) % len(self.heads)]
        times = {round(ctx.epochs * (n / self.relabellings) ** 2) for n in range(self.relabellings)}
        return list(range(len(self.heads))) if ctx.number in times else []

    def begin_epoch(self, ctx: Epoch) -> None:
        if due := self.due(ctx):
            rows = ctx.used(torch.ones_like(self.labels[0], dtype=torch.bool))
            features = ctx.features(self.backbone)[rows]
            for head in due:
                logits = self.heads[head](features)
                self.labels[head, rows] = equal_partition(logits, self.sharpness, self.iterations)

    def forward(self, batch: Batch) -> Output:
        features = encode(batch.views, self.backbone)
        logits = torch.stack([head(features[0]) for head in self.heads], dim=-1).float()
        loss = F.cross_entropy(logits, self.labels[:, batch.index].T, reduction="none")
        return Output(loss.mean(1), features)
