"""Self-supervised logit adjustment (S²LA), published as Geometric Harmonization (Zhou et al., 2023)."""

from functools import lru_cache
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from ltssl.arguments import Count, Fraction, NonNegative, Positive
from ltssl.contract import Batch, Epoch, Output, Plugin, SampleState, Scheduled, Setup, first_copies
from ltssl.errors import UserError
from ltssl.ops import gather, learned_prototypes, local_part, random_prototypes, simplex_etf, sinkhorn, unit
from ltssl.registry import PLUGINS

Classifier = Literal["auto", "etf", "learned", "random"]


@lru_cache(maxsize=8)  # Learning them takes seconds, and sweeps and checks ask for the same ones again.
def _prototypes(kind: Classifier, dim: int, bins: int, seed: int) -> Tensor:
    if kind == "auto":
        kind = "etf" if bins <= dim else "learned"
    if kind == "etf" and bins > dim:
        raise UserError(
            f"A simplex ETF of {bins} bins needs as many dimensions, and the embedding has {dim}. "
            "Use fewer `bins`, or classifier='learned'."
        )
    make = {"etf": simplex_etf, "learned": learned_prototypes, "random": random_prototypes}[kind]
    # Its own generator: adding the plug-in must not change the method's random draws.
    return make(dim, bins, torch.Generator().manual_seed(seed))


@PLUGINS.register_module("s2la")
class S2LA(Plugin):
    """Allocate each batch to fixed, equally spaced bins under an adjusted prior, and predict that."""

    prototypes: Tensor
    prior: Tensor
    log_counts: Tensor
    adjusted_prior: Tensor
    predicted: Tensor

    def __init__(
        self,
        setup: Setup,
        tau: float = 0.05,
        bins: Annotated[int, Field(ge=2)] = 100,
        classifier: Classifier = "auto",
        smoothing: NonNegative = 0.0,
        weight: NonNegative = 1.0,
        start: Fraction = 0.5,
        ramp: Fraction = 0.01,
        temperature: Positive = 0.1,
        epsilon: Positive = 0.05,
        iterations: Count = 40,
        momentum: tuple[Fraction, Fraction] = (0.9, 0.999),
    ) -> None:
        super().__init__(setup, weight, start, ramp)
        self.tau, self.bins, self.smoothing = tau, bins, smoothing
        self.temperature, self.epsilon, self.iterations = temperature, epsilon, iterations
        first = self.first_epoch
        self.momentum = Scheduled(lambda epoch: momentum[epoch >= first])
        self.memory = SampleState(setup.num_samples, bins)
        self.register_buffer("prototypes", _prototypes(classifier, setup.dim, bins, setup.seed).clone())
        self.register_buffer("predicted", torch.full((setup.num_samples,), -1))
        self.register_buffer("log_counts", torch.zeros(bins), persistent=False)
        for name in ("prior", "adjusted_prior"):
            self.register_buffer(name, torch.full((bins,), 1 / bins), persistent=False)

    def logits(self, z: Tensor) -> Tensor:
        with torch.autocast(z.device.type, enabled=False):
            return unit(z.float() @ self.prototypes)

    def begin_epoch(self, ctx: Epoch) -> None:
        logits = self.memory.value[ctx.used(self.memory.seen)]
        if len(logits):
            counts = logits.argmax(1).bincount(minlength=self.bins) + self.smoothing
            # An empty bin counts as one sample, which keeps the adjustment finite for any tau.
            self.log_counts.copy_(counts.clamp(min=1).log())
            adjusted = (logits + self.tau * self.log_counts).argmax(1).bincount(minlength=self.bins)
            adjusted = adjusted + self.smoothing
            self.prior.copy_(counts / counts.sum())
            self.adjusted_prior.copy_(adjusted / adjusted.sum())

    def targets(self, logits: Tensor, index: Tensor) -> Tensor:
        """The distribution over bins, [V, b, K], that each view must predict: the other's allocation."""
        scores = gather(logits.detach(), dim=1) / self.epsilon
        return local_part(sinkhorn(scores, self.adjusted_prior, self.iterations), dim=1).flip(0)

    def log_prediction(self, logits: Tensor) -> Tensor:
        return (logits / self.temperature).log_softmax(-1)

    def forward(self, batch: Batch, out: Output) -> Tensor:
        logits = self.logits(out.z)
        return -(self.targets(logits, batch.index) * self.log_prediction(logits)).sum((0, 2))

    def update(self, index: Tensor, out: Output) -> None:
        logits = self.logits(out.z)
        self.memory.update(index, logits[0], self.momentum.value)
        self.predicted.index_copy_(0, index, logits.mean(0).argmax(1)[first_copies(index)])

    def assignments(self) -> Tensor:
        # Not the memory's argmax: at momentum 0.999 that mostly recalls the network before the start.
        return self.predicted

    def report(self) -> dict[str, float | list[float]]:
        if not self.log_counts.any():  # the first epoch has nothing to count yet
            return {}
        prior, adjusted = self.prior.cpu(), self.adjusted_prior.cpu()
        return {
            "bins": int((adjusted > 0).sum()),
            "prior_imbalance": float(prior.max() / prior[prior > 0].min()),
            "adjusted_imbalance": float(adjusted.max() / adjusted[adjusted > 0].min()),
            "prior": prior.tolist(),
            "adjusted_prior": adjusted.tolist(),
        }
