"""One training step, which never waits for the device."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim import Optimizer

from ltssl.contract import Batch, Output
from ltssl.device.cards import release_memory
from ltssl.device.fitting import Fitting, TooLarge
from ltssl.device.scaling import LossScale
from ltssl.engine.learner import Learner, Pass
from ltssl.errors import UserError
from ltssl.ops import gather, unit, world_size
from ltssl.ops.ranks import total
from ltssl.optim import trained_state


class StepTooLarge(UserError):
    """The batch does not fit in the GPU's memory."""


@dataclass
class _Objective:
    model: nn.Module
    index: Tensor
    network: nn.Module
    batch: Batch
    scale: LossScale
    first: Pass | None = None

    def __call__(self) -> Tensor:
        loss, seen = self.network(replace(self.batch))
        self.first = self.first or seen
        return self.scale(loss)


def _across_ranks(learner: Learner) -> nn.Module:
    if world_size() == 1:
        return learner
    late = any(parameter.requires_grad for parameter in learner.plugins.parameters())
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # the flag's heir needs 2.14
        return DistributedDataParallel(learner, broadcast_buffers=False, find_unused_parameters=late)


class Step:
    """Views, gradients, the optimizer's update, and then the components' own."""

    def __init__(self, learner: Learner, optimizer: Optimizer) -> None:
        self.learner, self.optimizer = learner, optimizer
        self.network = _across_ranks(learner)
        self.loss = torch.zeros((), device=learner.placement.device)
        self.scale = learner.placement.loss_scale()
        self._sums: dict[str, Tensor] = {}
        self._count = 0
        self._phase: Any = None
        self._cold = False
        self.preparing = 0.0  # seconds of this epoch that went to compiling and recording
        self.replay = Fitting(self._run, self._state, learner.placement.graph, learner, self._abandon)

    def begin_epoch(self) -> None:
        if self._phase != self.learner.phase:
            self._phase = self.learner.phase
            self.release()
            self._sums.clear()
            self._cold = self.learner.placement.compile or self.learner.placement.graph
        for value in self._sums.values():
            value.zero_()
        self._count, self.preparing = 0, 0.0

    def release(self) -> None:
        """Drop the recorded step, and the gradients, which lie in its memory pool and would keep it."""
        self.replay.forget()
        self.optimizer.zero_grad()

    def __call__(self, images: Tensor, index: Tensor, *crops: Tensor) -> None:
        started = time.perf_counter()
        try:
            self.replay(images, index, *crops)
        except TooLarge:
            raise StepTooLarge(self._too_large(images, index, crops)) from None
        self._count += 1
        if self._cold:
            self._cold, self.preparing = False, time.perf_counter() - started

    def _abandon(self) -> None:
        """Clear what a step that broke off has left half done."""
        for state in self.optimizer.state.values():
            if "step" in state and "exp_avg_sq" not in state:
                state.clear()
        if world_size() > 1:
            self.network = self.learner  # the wrapper would wait for that step's gradients
            release_memory()
            self.network = _across_ranks(self.learner)

    def _too_large(self, images: Tensor, index: Tensor, crops: tuple[Tensor, ...]) -> str:
        """Tries ever smaller parts of the batch, to say how many GPUs would do."""

        def fits(size: int) -> bool:
            first, *others = (x.narrow(-4, 0, size) for x in (images, *crops))
            return self.replay.fits(first, index[:size], *others)

        batch = len(index) * world_size()
        with torch.compiler.set_stance("force_eager"):
            sizes = (size for size in range(len(index) - 1, 1, -1) if batch % size == 0)
            size = next(filter(fits, sizes), None)
        if size is None:
            remedy = "Not even two images fit. Choose a smaller backbone or `augment.size`."
        else:
            remedy = (
                f"{size} of the batch's {batch} images fit, so {batch // size} such GPUs would do: start "
                f"with `torchrun --nproc-per-node {batch // size} -m ltssl`. A lower --batch-size changes "
                "the recipe."
            )
        return (
            f"The GPU ran out of memory, even with runtime.activation_checkpointing=True. {remedy} "
            "`nvidia-smi` shows whether other processes are using it."
        )

    def averages(self) -> dict[str, float]:
        """Average each logged scalar over the ranks and this epoch's steps."""
        sums = total(torch.stack(list(self._sums.values())))
        return dict(zip(self._sums, (sums / (self._count * world_size())).tolist(), strict=True))

    def _state(self) -> Iterator[Tensor]:
        yield from trained_state(self.learner, self.optimizer)
        yield from self.scale.buffers()
        yield from self._sums.values()

    def _run(self, images: Tensor, index: Tensor, *crops: Tensor) -> None:
        batch = self.learner.batch(images, index, *crops)
        objective = _Objective(self.learner, index, self.network, batch, self.scale)
        self.optimizer.zero_grad()
        self.learner.method.gradients(objective)
        self.scale.step(self.optimizer)
        assert objective.first is not None, "`gradients` must call the objective"
        self._remember(index, objective.first)

    @torch.no_grad()
    def _remember(self, index: Tensor, seen: Pass) -> None:
        extras = {name: gather(value) for name, value in seen.out.extras.items()}
        index, out = gather(index), Output(gather(seen.out.loss), gather(seen.out.z, 1), extras, seen.out.log)
        for component in self.learner.components.values():
            component.update(index, out)
        # About 1 for directions spread over the sphere, and 0 when all images get the same one.
        spread = unit(out.z[0]).std(0).mean() * out.z.shape[-1] ** 0.5
        for name, value in (seen.scalars | {"spread": spread}).items():
            if name not in self._sums:
                self._sums[name] = torch.zeros_like(self.loss)
            self._sums[name] += value
        self.loss.copy_(seen.scalars["loss"])
