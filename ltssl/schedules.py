"""What changes over a run, as stateless look-ups. Times are fractions of the run, so they rescale."""

import math
from dataclasses import dataclass

import numpy as np

from ltssl.arguments import Added, Fraction, NonNegative


def epoch_at(fraction: float, epochs: int) -> int:
    """The epoch that starts `fraction` into the run. Below 1 it is never past the last epoch."""
    return epochs if fraction >= 1 else min(round(fraction * epochs), epochs - 1)


def cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


def derive_seed(*parts: int) -> int:
    """One seed for each tuple of non-negative numbers."""
    return int(np.random.SeedSequence([len(parts), *parts]).generate_state(1)[0])


@dataclass(frozen=True)
class Schedule:
    """The learning rate by epoch: a linear warm-up, then a cosine, two cosines, or steps.

    With a `knee`, the first cosine ends there at `knee_factor` times the peak. With `milestones`,
    the rate instead stays flat and drops tenfold at each. If `by_step`, `epoch` also counts the part of
    the epoch that has passed. The warm-up rises from `first_factor` times the peak.
    """

    warmup: Fraction = 0.0
    final_lr: NonNegative = 1e-6
    knee: Fraction | None = None
    knee_factor: Fraction = 0.6
    milestones: tuple[Fraction, ...] = ()
    by_step: Added[bool] = False
    first_factor: Added[Fraction] = 0.0

    def rate(self, peak: float, epoch: float, epochs: int) -> float:
        warm = self.warmup * epochs if self.by_step else math.ceil(round(self.warmup * epochs, 6))
        if epoch < warm:
            first = peak * self.first_factor
            return first + (peak - first) * (epoch if self.by_step else epoch + 1) / warm
        if self.milestones:
            return peak * 0.1 ** sum(epoch >= round(at * epochs) for at in self.milestones)
        if self.knee is None:
            return cosine(peak, self.final_lr, (epoch - warm) / (epochs - warm))
        knee, middle = max(epoch_at(self.knee, epochs), warm), peak * self.knee_factor
        if epoch < knee:
            return cosine(peak, middle, (epoch - warm) / (knee - warm))
        return cosine(middle, self.final_lr, (epoch - knee) / (epochs - knee))
