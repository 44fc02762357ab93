"""The training loop. Each epoch depends only on the seed, its number and the state before it."""

import math
import time
from dataclasses import replace
from typing import Any

import torch
from mmengine.runner import BaseLoop, Runner, set_random_seed
from torch import Tensor, nn

from ltssl.config.plan import Plan
from ltssl.contract import Epoch, Scheduled
from ltssl.data import Splits
from ltssl.data.pool import joined
from ltssl.engine.building import pool_of
from ltssl.engine.feed import Feed
from ltssl.engine.learner import Learner
from ltssl.engine.step import Step
from ltssl.errors import UserError, unknown
from ltssl.evaluation import Embedder
from ltssl.ops import rank
from ltssl.ops.ranks import anywhere
from ltssl.optim import load_state, set_decay, set_rates
from ltssl.schedules import cosine, derive_seed

_NARROW_RANGE = " If an activation outgrew fp16, --resume with --cfg-options runtime.precision=fp32."


class EpochLoop(BaseLoop):
    """`history` has a row for each finished epoch. `seconds` leaves out compiling, monitoring and saving."""

    def __init__(self, plan: Plan, splits: Splits, learner: Learner) -> None:
        self.pool = pool_of(plan, splits)
        images = splits.train if self.pool is None else joined(splits.train, self.pool)
        feed = Feed(images, learner.method, plan.batch_size, plan.seed, learner.placement)
        feed.chosen = torch.arange(len(splits.train))
        self.plain_steps = len(feed)
        super().__init__(None, feed)
        self.plan, self.splits, self.learner, self.feed = plan, splits, learner, feed
        self.embed = Embedder(learner.method.augment, learner.placement, fast=True)
        roles = dict.fromkeys(learner.method.constant_lr_parameters(), 1)
        roles |= dict.fromkeys(learner.method.backbone.parameters(), 2) if plan.adapt else {}
        groups = [[p for p in learner.parameters() if roles.get(p, 0) == role] for role in range(3)]
        self.optimizer = plan.optimizer.build(*groups, special=learner.method.parameter_groups())
        self._by_step = [each for each in learner.modules() if isinstance(each, Scheduled) and each.by_step]
        self.step = Step(learner, self.optimizer)
        self.history: list[dict[str, Any]] = []
        self.seconds = 0.0
        self.pause: int | None = None
        self.epoch, self.max_epochs = 0, plan.epochs
        self.iter, self.max_iters = 0, plan.epochs * len(feed)

    def attach(self, runner: Runner) -> None:
        self._runner = runner

    def close(self) -> None:
        """Release the loader, and the device memory that only training needs."""
        self.feed.close()
        self.step.release()

    def _call_hook(self, point: str, **arguments: Any) -> None:
        if self.runner is not None:
            self.runner.call_hook(point, **arguments)

    def progress(self) -> dict[str, Any]:
        return {"epoch": len(self.history), "seconds": self.seconds, "history": self.history}

    def state_dict(self) -> dict[str, Any]:
        return {
            "state_dict": self.learner.state_dict(),
            "optimizer": self.optimizer.state_dict()["state"],
            **self.progress(),
            **({"loss_scale": self.step.scale.state_dict()} if self.step.scale.enabled else {}),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        try:
            self.learner.load_state_dict(state["state_dict"])
        except RuntimeError as error:
            raise UserError(
                f"The checkpoint does not fit the model, whose code has changed since. {error}\n"
                "Restore the code, or start again in another --work-dir."
            ) from None
        load_state(self.optimizer, state["optimizer"])
        if "loss_scale" in state:
            self.step.scale.load_state_dict(state["loss_scale"])
        self.history, self.seconds = list(state["history"]), state["seconds"]
        self.epoch, self.iter = (
            state["epoch"],
            sum(row.get("steps", self.plain_steps) for row in self.history),
        )

    def run(self) -> nn.Module:
        """Train to the end of the run, or to the epoch `pause`."""
        self._call_hook("before_train")
        while self.epoch < (self.pause or self.max_epochs):
            self._call_hook("before_train_epoch")
            self.history.append(self.run_epoch())
            self._call_hook("after_train_epoch")
            self.epoch += 1
        self._call_hook("after_train")
        return self.learner

    def run_epoch(self) -> dict[str, Any]:
        started = time.perf_counter()
        rate = self.begin_epoch()
        for number, (images, index, *crops) in enumerate(self.feed.batches(self.epoch)):
            now = self.epoch + number / len(self.feed)
            rate = self._set_optimizer(now) if self.plan.schedule.by_step or self.plan.adapt else rate
            for scheduled in self._by_step:
                scheduled.advance(now)
            where = {"batch_idx": number, "data_batch": {"images": images, "index": index}}
            self._call_hook("before_train_iter", **where)
            self.step(images, index, *crops)
            self._call_hook("after_train_iter", **where, outputs={"loss": self.step.loss.clone()})
            self.iter += 1
        averages = self.step.averages()
        seconds = time.perf_counter() - started - self.step.preparing
        self.seconds += seconds
        if anywhere(not (math.isfinite(averages["loss"]) and self._weights_are_finite())):
            raise UserError(
                f"Training diverged in epoch {self.epoch + 1}, at learning rate {rate:.3g}: the loss or the "
                "weights are not finite, and were not saved. Lower `optimizer.lr` or lengthen "
                "`schedule.warmup`, in another --work-dir."
                + (_NARROW_RANGE if self.learner.placement.fp16 else "")
            )
        if self.step.scale.enabled:
            averages["loss_scale"] = float(self.step.scale.scale)
        if len(self.feed) != self.plain_steps:
            averages["steps"] = len(self.feed)
        return {"epoch": self.epoch + 1, **averages, "lr": rate, "data_wait": self.feed.waited / seconds}

    def begin_epoch(self) -> float:
        """Set up epoch `self.epoch`, and return its learning rate."""
        seed, rate = self.plan.seed, self._set_optimizer(self.epoch)
        # Alike on all ranks, whose state must stay equal, and unlike the seeds of the order and the views.
        set_random_seed(derive_seed(seed, self.epoch, 0, 2))
        ctx = Epoch(self.epoch, self.max_epochs, self._features, self._embedding)
        in_use = self._choose(self.learner.epoch_images(ctx, torch.arange(len(self.splits.train))))
        self.learner.begin_epoch(replace(ctx, in_use=in_use))
        self.step.begin_epoch()
        set_random_seed(derive_seed(seed, self.epoch, rank()))
        return rate

    def _set_optimizer(self, now: float) -> float:
        settings, schedule, adapt = self.plan.optimizer, self.plan.schedule, self.plan.adapt
        rate = schedule.rate(settings.lr, now if schedule.by_step else int(now), self.max_epochs)
        steps = self.max_epochs * self.plain_steps
        slow = adapt.rate(now / self.max_epochs, steps) * rate / settings.lr if adapt else 0
        set_rates(self.optimizer, rate, settings.lr, slow)
        if (last := settings.final_weight_decay) is not None:
            set_decay(self.optimizer, cosine(settings.weight_decay, last, now / self.max_epochs))
        return rate

    def _choose(self, index: Tensor) -> Tensor | None:
        """Make `index` the epoch's images, and return their mask unless they are all there are."""
        count, batch_size = len(self.feed.dataset), self.feed.batch_size
        if index.dtype != torch.long or index.dim() != 1 or len(index) < batch_size:
            raise UserError(
                f"`epoch_images` gave {index.dtype} of shape {list(index.shape)}. It must give an int64 "
                f"index of at least one batch, which is {batch_size} images."
            )
        if not 0 <= index.min() <= index.max() < count:
            raise UserError(f"`epoch_images` gave an index outside the {count:,} samples.")
        self.feed.chosen = index
        self.max_iters = self.iter + (self.max_epochs - self.epoch) * len(self.feed)
        in_use = index.bincount(minlength=count) > 0
        return None if in_use.all() else in_use.to(self.learner.placement.device)

    def _features(self, backbone: nn.Module, part: str = "all") -> Tensor:
        parts = {"all": self.feed.dataset, "train": self.splits.train, "pool": self.pool}
        if (images := parts.get(part)) is None:
            raise unknown("part", part, [name for name in parts if parts[name] is not None])
        return self.embed(backbone, images).to(self.learner.placement.device)

    def _embedding(self, part: str = "all") -> Tensor:
        return self._features(self.learner.method.embedding_network(), part)

    @torch.no_grad()
    def _weights_are_finite(self) -> bool:
        return bool(nn.utils.get_total_norm(self.learner.parameters()).isfinite())
