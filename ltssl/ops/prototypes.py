"""Fixed classifiers: `count` unit columns in `dim` dimensions."""

import torch
import torch.nn.functional as F
from torch import Tensor


def random_prototypes(dim: int, count: int, generator: torch.Generator) -> Tensor:
    """Directions drawn uniformly from the sphere."""
    return F.normalize(torch.randn(dim, count, generator=generator), dim=0)


def simplex_etf(dim: int, count: int, generator: torch.Generator) -> Tensor:
    """A random simplex equiangular tight frame: every pair has cosine -1 / (count - 1)."""
    if not 2 <= count <= dim:
        raise ValueError(f"A simplex ETF needs 2 <= count <= dim, not count {count} and dim {dim}.")
    basis, _ = torch.linalg.qr(random_prototypes(dim, count, generator))
    return F.normalize(basis - basis.mean(1, keepdim=True), dim=0).contiguous()


@torch.enable_grad()
def learned_prototypes(
    dim: int, count: int, generator: torch.Generator, temperature: float = 0.1, steps: int = 1000
) -> Tensor:
    """Directions spread by gradient descent on log sum exp(cosine / temperature), summing to zero."""
    raw = random_prototypes(dim, count, generator).requires_grad_()
    optimizer = torch.optim.Adam([raw], lr=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    diagonal = torch.eye(count, dtype=torch.bool)
    for _ in range(steps):
        columns = F.normalize(raw, dim=0)
        # The diagonal is constant: without it the minimum is the same, and the gradient does not vanish.
        similarity = (columns.T @ columns / temperature).masked_fill(diagonal, -torch.inf)
        loss = similarity.logsumexp((0, 1)) + count * columns.mean(1).square().sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return F.normalize(raw.detach(), dim=0)
