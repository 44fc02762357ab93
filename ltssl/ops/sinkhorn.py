"""Entropic optimal transport of samples to bins."""

import torch
from torch import Tensor


@torch.no_grad()
def sinkhorn(scores: Tensor, prior: Tensor, iterations: int, tolerance: float | None = None) -> Tensor:
    """Scale exp(`scores`) [..., N, K] so that rows sum to 1 and the column means are `prior` [K].

    Works in the log domain, so any finite scores and empty bins are safe. With a `tolerance`, it stops
    once no column's mass is off by that factor; the test waits for the device, so keep it out of a step.
    """
    scores = scores.float()
    log_mass = (prior.float() * scores.shape[-2]).log()
    shift = torch.zeros_like(scores[..., :1, :])
    for _ in range(iterations):
        rows = (scores + shift).logsumexp(-1, keepdim=True)
        previous, shift = shift, log_mass - (scores - rows).logsumexp(-2, keepdim=True)
        if tolerance is not None and (shift - previous).nan_to_num(0).abs().max() < tolerance:
            break
    return (scores + shift).softmax(-1)


@torch.no_grad()
def equipartition(scores: Tensor, iterations: int) -> Tensor:
    """SwAV's form of `sinkhorn`: equal columns, which it scales before the rows."""
    scores = scores.float()
    for _ in range(iterations):
        scores = scores.log_softmax(-2).log_softmax(-1)
    return scores.exp()
