"""An epoch's batches for this rank, and how long the run waited for them."""

import time
from collections import deque
from collections.abc import Iterator

import torch
from torch import Tensor

from ltssl.contract import Method
from ltssl.data import Crop, ImageSet
from ltssl.device import Placement
from ltssl.ops import local_part, rank, world_size
from ltssl.schedules import derive_seed

_STEPS_AHEAD = 2


def epoch_order(images: int, batch_size: int, seed: int, epoch: int) -> Tensor:
    """The global batches [steps, batch_size]: one permutation, without its remainder."""
    order = torch.randperm(images, generator=torch.Generator().manual_seed(derive_seed(seed, epoch)))
    return order[: images - images % batch_size].view(-1, batch_size)


class Feed:
    """Ranks take consecutive parts of each global batch, so their number does not change the batches."""

    def __init__(self, images: ImageSet, method: Method, batch_size: int, seed: int, at: Placement) -> None:
        self.dataset, self.batch_size, self.seed, self.device = images, batch_size, seed, at.device
        augment = method.augment
        crop = Crop(
            augment.size, method.num_views, augment.crop_area, augment.crop_aspect, augment.interpolation
        )
        self.source = images.source(crop, at.device, at.workers)
        self.waited = 0.0

    def __len__(self) -> int:
        return len(self.dataset) // self.batch_size

    def batches(self, epoch: int) -> Iterator[tuple[Tensor, Tensor]]:
        order = local_part(epoch_order(len(self.dataset), self.batch_size, self.seed, epoch), 1)
        seed = derive_seed(self.seed, epoch, rank(), 1)
        queued: deque[torch.cuda.Event] = deque()
        self.waited, asked = 0.0, time.perf_counter()
        for batch in self.source.batches(order.flatten(), self.batch_size // world_size(), seed):
            self.waited += time.perf_counter() - asked
            yield batch
            if self.device.type == "cuda":
                # Left to run ahead of a busy GPU, the host would count its own lead as waiting for data.
                queued.append(torch.cuda.current_stream().record_event())
                if len(queued) > _STEPS_AHEAD:
                    queued.popleft().synchronize()
            asked = time.perf_counter()

    def close(self) -> None:
        self.source.close()
