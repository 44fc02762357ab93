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

_STEPS_AHEAD = 2  # that the host may queue, each holding its batch on the device
Batches = Iterator[tuple[Tensor, Tensor]]


def _mark() -> torch.cuda.Event:
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    return event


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

    def batches(self, epoch: int) -> Batches:
        order = local_part(epoch_order(len(self.dataset), self.batch_size, self.seed, epoch), 1)
        seed = derive_seed(self.seed, epoch, rank(), 1)
        batches = self.source.batches(order.flatten(), self.batch_size // world_size(), seed)
        self.waited = 0.0
        return self._timed_on_gpu(batches) if self.device.type == "cuda" else self._timed(batches)

    def _timed(self, batches: Batches) -> Batches:
        asked = time.perf_counter()
        for batch in batches:
            self.waited += time.perf_counter() - asked
            yield batch
            asked = time.perf_counter()

    def _timed_on_gpu(self, batches: Batches) -> Batches:
        """The host always waits for the next batch. What counts is how long the GPU idles between steps."""
        gaps: deque[tuple[torch.cuda.Event, torch.cuda.Event]] = deque()

        def settle(until: int) -> None:
            while len(gaps) > until:
                idle, busy = gaps.popleft()
                busy.synchronize()
                self.waited += idle.elapsed_time(busy) / 1000

        idle = _mark()
        for batch in batches:
            gaps.append((idle, _mark()))
            yield batch
            idle = _mark()
            settle(_STEPS_AHEAD)
        settle(0)

    def close(self) -> None:
        self.source.close()
