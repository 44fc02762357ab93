"""Contrastive learning with out-of-distribution data for long tails (Bai et al., 2023), and its controls."""

from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from ltssl.arguments import Added, Before, Count, Fraction, NonNegative, Positive
from ltssl.contract import Batch, Epoch, Output, Plugin, SampleState, Setup
from ltssl.ops import gather, local_part, rank, unit
from ltssl.ops.clusters import cluster_centres
from ltssl.ops.ranks import total
from ltssl.registry import PLUGINS
from ltssl.schedules import derive_seed

Seeding = Literal["kmeans++", "random"]


def budgets(scores: Tensor, budget: int, temperature: float) -> list[int]:
    """Clusters with low `scores` get more of the `budget`, and the last takes what rounding leaves."""
    standard = ((scores.double() - scores.mean()) / scores.std().clamp(min=1e-12)).nan_to_num()
    shares = (budget * (-standard / temperature).softmax(0)).floor().long().tolist()
    return [*shares[:-1], budget - sum(shares[:-1])]


def claim(centres: Tensor, shares: list[int], pool: Tensor) -> Tensor:
    """A mask of the pool: each cluster in turn takes the free images that are nearest to its centre."""
    taken = torch.zeros(len(pool), dtype=torch.bool)
    for centre, share in zip(unit(centres), shares, strict=True):
        nearness = (pool @ centre).masked_fill(taken, -torch.inf)
        taken[nearness.argsort(descending=True, stable=True)[:share]] = True
    return taken


@PLUGINS.register_module("colt")
class COLT(Plugin):
    """Add the pool's images that lie near the tail, and keep the two domains apart in the embedding."""

    uses_pool = True
    chosen: Tensor

    def __init__(
        self,
        setup: Setup,
        budget: Count = 10_000,
        weight: NonNegative = 0.2,
        start: Fraction = 0.05,
        interval: Fraction = 0.0125,
        clusters: Annotated[int, Field(ge=2)] = 10,
        cluster_temperature: Positive = 1.0,
        temperature: Positive = 0.2,
        negatives: Count = 10,
        momentum: Fraction = 0.97,
        seeding: Annotated[Seeding, Before("random")] = "kmeans++",  # of its k-means
    ) -> None:
        super().__init__(setup, weight, max(start, 1 / setup.epochs))
        self.own, self.seed = setup.num_samples - setup.num_pool, setup.seed
        self.budget = min(budget, setup.num_pool or budget)
        self.interval = max(round(interval * setup.epochs), 1)
        self.clusters, self.cluster_temperature = min(clusters, self.own), cluster_temperature
        self.temperature, self.negatives, self.momentum = temperature, negatives, momentum
        self.spread = seeding == "kmeans++"
        self.crowding = SampleState(setup.num_samples)
        self.register_buffer("chosen", torch.zeros(self.budget, dtype=torch.long))

    def epoch_images(self, ctx: Epoch, images: Tensor) -> Tensor:
        if ctx.number < self.first_epoch:
            return images
        if (ctx.number - self.first_epoch) % self.interval == 0:
            self.chosen.copy_(total(self.select(ctx) * (rank() == 0)))  # ranks must agree, however they round
        return torch.cat([images, self.chosen.cpu()])

    def select(self, ctx: Epoch) -> Tensor:
        """The index of `budget` images to add."""
        centres, members = cluster_centres(unit(ctx.embedding("train")), self.clusters, self.spread)
        seen, crowding = self.crowding.seen[: self.own].cpu(), self.crowding.value[: self.own].cpu()
        scores = torch.stack([crowding[seen & (members == c)].mean() for c in range(self.clusters)])
        shares = budgets(scores.nan_to_num(float(scores.nanmean())), self.budget, self.cluster_temperature)
        return self.own + claim(centres, shares, unit(ctx.embedding("pool")).cpu()).nonzero()[:, 0]

    def log_probabilities(self, z: Tensor, everyone: Tensor, own: Tensor) -> Tensor:
        """[V, b, V B]: NT-Xent's, of each view in `z` over all other views. `own` is its place among them."""
        logits = unit(z) @ unit(everyone).flatten(0, 1).T / self.temperature
        columns = torch.arange(logits.shape[-1], device=z.device)
        return logits.masked_fill(own[..., None] == columns, -1e4).log_softmax(-1)

    def forward(self, batch: Batch, out: Output) -> Tensor:
        everyone, pooled = gather(out.z, dim=1), gather(batch.index) >= self.own
        columns = torch.arange(len(out.z) * len(pooled), device=pooled.device)
        own = local_part(columns.view(len(out.z), -1), dim=1)
        alike = (local_part(pooled)[:, None] == pooled.repeat(len(out.z))) & (own[..., None] != columns)
        log_p = self.log_probabilities(out.z, everyone, own)
        return (-(log_p * alike).sum(-1) / alike.sum(-1).clamp(min=1)).mean(0) * pooled.any()

    def update(self, index: Tensor, out: Output) -> None:
        views, images = out.z.shape[:2]
        columns = torch.arange(views * images, device=index.device)
        p = self.log_probabilities(out.z, out.z, columns.view(views, -1)).exp().mean(0)
        p = p.masked_fill(columns[:images, None] == columns % images, 0)
        nearest = p.topk(min(self.negatives, views * images)).values
        self.crowding.update(index, nearest.sum(1), self.momentum)  # low where an image has few neighbours


class Control(COLT):
    """It takes COLT's arguments and clusters nothing, so `seeding` stays out of its records."""

    def __init__(self, setup: Setup, seeding: Added[Seeding] = "random", **kwargs: Any) -> None:
        super().__init__(setup, **kwargs)

    def generator(self, ctx: Epoch) -> torch.Generator:
        return torch.Generator().manual_seed(derive_seed(self.seed, ctx.number, 0, 3))


@PLUGINS.register_module("colt_random")
class RandomPool(Control):
    """COLT with a random selection from the pool."""

    def select(self, ctx: Epoch) -> Tensor:
        pool = len(self.crowding.seen) - self.own
        return self.own + torch.randperm(pool, generator=self.generator(ctx))[: self.budget]


@PLUGINS.register_module("equal_steps")
class EqualSteps(Control):
    """As many steps as COLT takes, on repeats of the training images and with no further loss."""

    uses_pool = False

    def select(self, ctx: Epoch) -> Tensor:
        order = torch.randperm(self.own, generator=self.generator(ctx))
        return order[torch.arange(self.budget) % self.own]

    def forward(self, batch: Batch, out: Output) -> Tensor:
        return torch.zeros_like(out.loss)

    def update(self, index: Tensor, out: Output) -> None:
        """Do nothing, since it needs no scores."""
