"""BatchNorm statistics for a network that has not been trained.

Its initial ones describe no images, so its features would be worse than random weights need to give.
"""

from contextlib import closing

import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.optim.swa_utils import update_bn

from ltssl.augment import Augment
from ltssl.data import Crop, ImageSet
from ltssl.device import Placement

_MOST_IMAGES = 10_000


def has_statistics(backbone: nn.Module) -> bool:
    return any(isinstance(layer, _BatchNorm) and layer.track_running_stats for layer in backbone.modules())


def settle(
    backbone: nn.Module, images: ImageSet, augment: Augment, batch_size: int, seed: int, at: Placement
) -> None:
    """Set the statistics to those of one training view of `images`. No weight changes."""
    torch.manual_seed(seed)
    order, augment = torch.randperm(len(images))[:_MOST_IMAGES], augment.to(at.device)
    batch_size = min(batch_size, len(order))
    order = order[: len(order) - len(order) % batch_size]
    with closing(images.source(Crop.of(augment), at.device, at.workers)) as source:
        update_bn((augment(batch, 1)[0] for batch, _ in source.batches(order, batch_size, seed)), backbone)
