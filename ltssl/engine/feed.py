"""An epoch's batches for this rank, and how long the run waited for them."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from ltssl.augment import Augment
from ltssl.contract import Method
from ltssl.data import Crop, ImageSet
from ltssl.device import Placement
from ltssl.errors import UserError
from ltssl.ops import local_part, rank, world_size
from ltssl.schedules import derive_seed

_STEPS_AHEAD = 2  # that the host may queue, each holding its batch on the device
Batches = Iterator[tuple[Tensor, ...]]  # the images, their index, and from disk the crops of each named group


def _mark() -> torch.cuda.Event:
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    return event


def epoch_order(images: int, batch_size: int, seed: int, epoch: int) -> Tensor:
    """The global batches [steps, batch_size]: one permutation, without its remainder."""
    order = torch.randperm(images, generator=torch.Generator().manual_seed(derive_seed(seed, epoch)))
    return order[: images - images % batch_size].view(-1, batch_size)


def _mark_augments(method: Method, main: list[Crop]) -> None:
    """An `Augment` that a method made for itself can only be handed the main crops."""
    groups = method.view_groups
    declared, cut = set(groups.modules()), {(crop.area, crop.aspect) for crop in main}
    for module in method.modules():
        if isinstance(module, Augment) and module not in declared:
            module.croppable = (module.crop_area, module.crop_aspect) in cut


class Feed:
    """Ranks take consecutive parts of each global batch, so their number does not change the batches."""

    def __init__(self, images: ImageSet, method: Method, batch_size: int, seed: int, at: Placement) -> None:
        self.dataset, self.batch_size, self.seed, self.device = images, batch_size, seed, at.device
        main, named = (
            [Crop.of(views.augment, views.count) for views in groups]
            for groups in (method.view_groups.main, method.view_groups.named)
        )
        main = main or [Crop.of(method.augment, method.num_views)]
        if not images.resident:
            _mark_augments(method, main)
        self._main, self._further = len(main) - 1, (*main[1:], *named)
        crop = replace(main[0], further=self._further, every_epoch=True)
        self.source = images.source(crop, at.device, at.workers)
        self.chosen = torch.arange(len(images))  # the index of the coming epoch's images
        self.waited = 0.0

    def __len__(self) -> int:
        return len(self.chosen) // self.batch_size

    def batches(self, epoch: int) -> Batches:
        order = local_part(self.chosen[epoch_order(len(self.chosen), self.batch_size, self.seed, epoch)], 1)
        seed = derive_seed(self.seed, epoch, rank(), 1)
        batches = self.source.batches(order.flatten(), self.batch_size // world_size(), seed)
        if self._further and not self.dataset.resident:
            batches = map(self._joined, batches)
        self.waited = 0.0
        return self._timed_on_gpu(batches) if self.device.type == "cuda" else self._timed(batches)

    def _joined(self, batch: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        """Join the crops of all main groups in one tensor."""
        images, index, *crops = batch
        if len(crops) != len(self._further):
            raise UserError(
                f"The method has several groups of views, and the source of {type(self.dataset).__name__} "
                "cuts only one. It must also yield a tensor for each of `crop.further`."
            )
        return (
            torch.cat([images, *crops[: self._main]]) if self._main else images,
            index,
            *crops[self._main :],
        )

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
