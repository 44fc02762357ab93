"""Features of the views that a run trains on."""

from contextlib import closing

import torch
from torch import Tensor, nn

from ltssl.contract import encode
from ltssl.data import Crop, ImageSet
from ltssl.evaluation.features import Embedder, frozen


def view_features(backbone: nn.Module, images: ImageSet, embed: Embedder, count: int) -> Tensor:
    """Embed `count` random views of each image, giving [count, n, D]. Every run draws with the same seed."""
    at = embed.placement
    augment = embed.augment.to(at.device)
    source = images.source(Crop.of(augment, count), at.device, at.workers)
    with closing(source), frozen(backbone, at.device):
        torch.manual_seed(0)
        batches = source.batches(torch.arange(len(images)), max(embed.batch_size // count, 1), seed=0)
        return torch.cat([encode(augment(batch, count), backbone).cpu() for batch, _ in batches], dim=1)
