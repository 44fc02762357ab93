"""What the methods with teachers, prototypes or local crops have in common."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from ltssl.augment import ViewGroup
from ltssl.contract import Batch, Method, Scheduled, encode
from ltssl.logs import log
from ltssl.nets.patches import in_whole_patches
from ltssl.ops import unit
from ltssl.schedules import cosine

Changes = dict[str, Any] | None  # keys of `augment`, for some of the views


def declare_crops(
    method: Method,
    second: Changes,
    local_crops: int = 0,
    local: Changes = None,
    area: tuple[float, float] = (0.05, 0.14),
) -> None:
    """Declare two large views and the group `local`, whose crops by default have half the resolution."""
    if local and not local_crops:
        log.warning("`local_view` has no effect, because `local_crops` is 0.")
    small = {"size": method.augment.size // 2, "crop_area": area} | (local or {})
    if isinstance(small["size"], int):
        small["size"] = in_whole_patches(method.backbone, small["size"])
    pair = [ViewGroup(1), ViewGroup(1, **second)] if second else [ViewGroup(2)]
    method.declare_views(*pair, local=ViewGroup(local_crops, **small))


def encode_crops(batch: Batch, backbone: nn.Module, head: nn.Module) -> Tensor:
    """The embeddings [V, b, D] of the large views, and then of the local ones."""
    features = torch.cat([encode(views, backbone) for views in (batch.views, *batch.groups.values())])
    return head(features.flatten(0, 1)).unflatten(0, features.shape[:2])


def swapped_cross_entropy(targets: Tensor, logits: Tensor) -> Tensor:
    """[b]: how well each of the views [V, b, K] predicts the `targets` [T, b, K] of the first T others."""
    log_p = logits.log_softmax(-1)
    others = log_p.sum(0) - log_p[: len(targets)]
    return -(targets * others).sum(-1).mean(0) / (len(logits) - 1)


def rising_momentum(start: float, epochs: int) -> Scheduled:
    """A teacher's momentum, which goes from `start` to 1 along a cosine."""
    return Scheduled(lambda time: cosine(start, 1.0, time / epochs), by_step=True)


class Prototypes(nn.Module):
    """Cosine similarities with `count` learned directions, which get no gradient for `frozen` epochs."""

    def __init__(self, dim: int, count: int, frozen: float = 0) -> None:
        super().__init__()
        self.weight = nn.Parameter(unit(torch.randn(count, dim)))
        self.learning = Scheduled(lambda epoch: epoch >= math.ceil(round(frozen, 6)))

    def forward(self, z: Tensor) -> Tensor:
        with torch.autocast(z.device.type, enabled=False):
            weight = torch.where(self.learning.value > 0, self.weight, self.weight.detach())
            return unit(z) @ unit(weight).T
