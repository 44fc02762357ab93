"""Timing a few real steps of a config, on a few of its images."""

import gc
import time
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from ltssl.config import Config
from ltssl.config.plan import Plan
from ltssl.data import ImageSet, Splits
from ltssl.device import Placement, memory
from ltssl.device.cards import is_out_of_memory, release_memory
from ltssl.engine.building import build_learner
from ltssl.engine.loop import EpochLoop
from ltssl.engine.step import StepTooLarge

_EPOCHS = 5  # that are timed, from the run's first to its last, in which every plug-in is on
_WARM = 2  # epochs before those, which pay for page faults and tuning
_PILOT = 8  # images of a first step, which tells how many a CPU can take
_GPU_STEPS = 40  # in an epoch: enough that batches loaded ahead do not hide a slow loader
_MARGIN = 0.8  # the share of a CPU's memory that a trial may plan to use


@dataclass(frozen=True)
class Pace:
    """Seconds and bytes at the config's batch, from steps of `tried` images."""

    tried: int
    step: float
    epoch: float  # for the components to begin an epoch, beside what follows
    image: float  # for each training image, where they embed the images to begin an epoch
    preparing: float  # once, to compile and record
    peak: int
    capacity: int
    idle_epochs: int  # that a shared start can train for it
    placement: Placement


class _TimedLoop(EpochLoop):
    embedded = False

    def _features(self, backbone: nn.Module, part: str = "all") -> Tensor:
        self.embedded = True
        return super()._features(backbone, part)

    def timed(self, epoch: int) -> tuple[float, float, float]:
        """The seconds of a step, and those of the epoch's beginning: either fixed, or for each image."""
        self.epoch, self.embedded, started = epoch, False, time.perf_counter()
        self.begin_epoch()
        begun = time.perf_counter()
        for batch in self.feed.batches(epoch):
            self.step(*batch)
        self.step.averages()  # waits for the device
        step, beginning = (time.perf_counter() - begun) / len(self.feed), begun - started
        return (step, 0, beginning / len(self.splits.train)) if self.embedded else (step, beginning, 0)


def measure_pace(config: Config, splits: Splits, placement: Placement, seconds: float) -> Pace:
    """Take about `seconds` of steps, at the largest share of the batch that memory and that time allow."""
    if placement.device.type == "cuda":
        return _on_gpu(config, splits, placement)
    batch, share = config["batch_size"], seconds / (_WARM + _EPOCHS)
    gc.collect()
    memory.reset_peak(placement.device)
    idle = memory.peak(placement.device)
    pilot = _pace(config, splits, replace(placement, compile=False), min(_PILOT, batch), 1, epochs=1)
    size, per_image = batch, pilot.step / batch
    room = (_MARGIN * pilot.capacity - idle) / max(pilot.peak - idle, 1) * pilot.tried
    while size >= 2 * _PILOT and (size * per_image > share or size > room):
        size //= 2
    pace = _pace(config, splits, placement, size, max(int(share / (size * per_image)) // 2, 1))
    if size == pilot.tried:
        return replace(pace, peak=idle + (pace.peak - idle) * batch // size)
    growth = max(pace.peak - pilot.peak, 0) / (size - pilot.tried)
    return replace(pace, peak=round(pace.peak + growth * (batch - size)))


def _on_gpu(config: Config, splits: Splits, placement: Placement) -> Pace:
    size = batch = config["batch_size"]
    while True:
        try:
            pace = _pace(config, splits, placement, size, _GPU_STEPS)
            return replace(pace, peak=pace.peak * batch // size)
        except (StepTooLarge, RuntimeError) as error:
            if size < 4 or not (isinstance(error, StepTooLarge) or is_out_of_memory(error)):
                raise
        size //= 2
        release_memory()


def _pace(
    config: Config, splits: Splits, placement: Placement, size: int, steps: int, epochs: int = _EPOCHS
) -> Pace:
    """Time some steps at a batch of `size`. The times are scaled to the real batch, but `peak` is not."""
    pool = splits.pool() if splits.pool else None
    few = replace(
        splits,
        train=some_of(splits.train, size * steps),
        pool=None if pool is None else cache(lambda: some_of(pool, size * steps)),
    )
    config, scale, last = config | {"batch_size": size}, config["batch_size"] / size, config["epochs"] - 1
    memory.reset_peak(placement.device)
    learner = build_learner(config, few, placement)
    with closing(_TimedLoop(Plan.of(config), few, learner)) as loop, learner.placement.memory():
        times, preparing = [], 0.0
        spread = sorted(round(epoch) for epoch in np.linspace(last, 0, epochs))  # a single one is the last
        for epoch in [0] * min(_WARM, epochs) + spread:
            found = loop.timed(epoch)
            if loop.step.preparing:
                preparing += loop.step.preparing
                found = loop.timed(epoch)
            times.append(found)
        used = memory.peak(placement.device), memory.capacity(placement.device)
    step, beginning, image = np.mean(times[-epochs:], 0).tolist()
    idle = learner.idle_epochs(config["epochs"])
    return Pace(size, step * scale, beginning, image, preparing, *used, idle, learner.placement)


def some_of(images: ImageSet, count: int) -> ImageSet:
    """Take at most `count` of the images, from all over the set."""
    return images.subset(torch.linspace(0, len(images) - 1, min(count, len(images))).long())
