"""Contrastive losses, per sample."""

import torch
from torch import Tensor

from ltssl.ops.ranks import gather, local_part


def unit(x: Tensor) -> Tensor:
    """Scale `x` to length 1 along its last axis, in fp32. A zero vector stays zero."""
    x = x.float()
    length = torch.linalg.vector_norm(x, dim=-1, keepdim=True)
    # Dividing by a tiny floor instead would scale a zero vector's gradient beyond half precision.
    return x / torch.where(length > 1e-8, length, 1.0)


def nt_xent(z: Tensor, temperature: Tensor | float) -> Tensor:
    """-log p of each view's positive, [2, b], among all other views of the global batch. `z` is [2, b, D]."""
    with torch.autocast(z.device.type, enabled=False):
        z = unit(z)
        bank = gather(z, dim=1).flatten(0, 1)
        columns = torch.arange(len(bank), device=z.device)
        own = local_part(columns.view(2, -1), dim=1)
        logits = (z @ bank.T / temperature).masked_fill(own[..., None] == columns, -torch.inf)
        return logits.logsumexp(-1) - (z[0] * z[1]).sum(-1) / temperature


def info_nce(queries: Tensor, keys: Tensor, negatives: Tensor, temperature: Tensor | float) -> Tensor:
    """-log p of each query's key, [b], against the unit vectors `negatives` [Q, D]."""
    with torch.autocast(queries.device.type, enabled=False):
        queries = unit(queries)
        positive = (queries * unit(keys)).sum(-1) / temperature
        return torch.logaddexp(positive, (queries @ negatives.T / temperature).logsumexp(-1)) - positive


def negative_similarities(z: Tensor) -> tuple[Tensor, Tensor]:
    """Each view's cosines [2, b, 2B] with the global batch, and a mask [b, 2B] of other images' views."""
    with torch.autocast(z.device.type, enabled=False):
        z = unit(z)
        everyone = gather(z, dim=1)
        images = torch.arange(everyone.shape[1], device=z.device)
        return z @ everyone.flatten(0, 1).T, local_part(images)[:, None] != images.repeat(2)
