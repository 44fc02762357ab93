"""Training all layers of a backbone with a new classifier."""

import copy
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any, Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from timm.models import group_parameters
from torch import Tensor, nn

from ltssl.arguments import Added, Count, Fraction, NonNegative, Positive
from ltssl.data import ImageSet
from ltssl.device import Replay
from ltssl.errors import UserError
from ltssl.evaluation.features import Embedder, View, Viewer
from ltssl.evaluation.tuning_state import TuningState
from ltssl.logs import log, progress_bar
from ltssl.optim import OptimizerSettings, ParameterGroup, set_rates, trained_state
from ltssl.schedules import Schedule, derive_seed


@dataclass(frozen=True)
class Plan:
    """`rates(step)` gives the backbone's and the head's. `adjustment` scales the log prior in the loss."""

    steps: int
    batch_size: int
    optimizer: OptimizerSettings
    rates: Callable[[int], tuple[float, float]]
    adjustment: float


@dataclass(frozen=True, kw_only=True)
class Tuning(View):
    """Each layer learns at `layer_decay` times the rate of the one above it."""

    optimizer: Added[Literal["sgd", "adamw"]] = "sgd"
    layer_decay: Added[Annotated[float, Field(gt=0, le=1)]] = 1.0

    def settings(self, lr: float, weight_decay: float, nesterov: bool = False) -> OptimizerSettings:
        sgd = self.optimizer == "sgd"
        return OptimizerSettings(lr, self.optimizer, 0.9, weight_decay, nesterov, decay_norms_and_biases=sgd)

    def layers(self, backbone: Any) -> list[ParameterGroup]:
        if self.layer_decay == 1:
            return []
        if not hasattr(backbone, "group_matcher"):
            raise UserError(
                "`layer_decay` needs a backbone that lists its layers, as timm's do. Leave it at 1."
            )
        weights = dict(backbone.named_parameters())
        # What no layer claims is counted with the classifier, which the empty name stands for.
        whole: Any = SimpleNamespace(named_parameters=(weights | {"": None}).items)
        depths = group_parameters(whole, backbone.group_matcher(coarse=False), reverse=True)
        top = max(depths.values())
        return [ParameterGroup([p], self.layer_decay ** (top - depths[name])) for name, p in weights.items()]


@dataclass(frozen=True, kw_only=True)
class Finetune(Tuning):
    """Logit-adjusted fine-tuning on the long-tailed labels."""

    epochs: Count = 200
    batch_size: Count = 128
    lr: Positive = 0.1
    weight_decay: NonNegative = 2e-4
    warmup: Fraction = 0.025
    adjustment: NonNegative = 1.0

    def plan(self, images: int) -> Plan:
        batch_size = min(self.batch_size, images)
        per_epoch, schedule = images // batch_size, Schedule(self.warmup, final_lr=0)

        def rates(step: int) -> tuple[float, float]:
            rate = schedule.rate(self.lr, step // per_epoch, self.epochs)
            return rate, rate

        optimizer = self.settings(self.lr, self.weight_decay)
        return Plan(self.epochs * per_epoch, batch_size, optimizer, rates, self.adjustment)


@dataclass(frozen=True, kw_only=True)
class Transfer(Tuning):
    """Fine-tuning on another data set. Both rates drop tenfold at each quarter."""

    steps: Count = 40_000
    batch_size: Count = 48
    lr: Positive = 0.1
    backbone_lr: NonNegative = 0.01
    weight_decay: NonNegative = 5e-4

    def plan(self, images: int) -> Plan:
        schedule = Schedule(milestones=(0.25, 0.5, 0.75))

        def rates(step: int) -> tuple[float, float]:
            factor = schedule.rate(1, step, self.steps)
            return self.backbone_lr * factor, self.lr * factor

        optimizer = self.settings(self.lr, self.weight_decay, nesterov=True)
        return Plan(self.steps, min(self.batch_size, images), optimizer, rates, adjustment=0)


def finetuned(
    backbone: nn.Module,
    images: ImageSet,
    classes: int,
    settings: Finetune | Transfer,
    embed: Embedder,
    seed: int,
    state: TuningState | None = None,
) -> nn.Module:
    """A trained copy of `backbone` that ends in raw class logits. It goes on from `state`, and updates it."""
    placement, plan = embed.placement, settings.plan(len(images))
    device, viewer = placement.device, Viewer(settings, embed.augment, placement)
    if plan.batch_size < 2:
        raise UserError("Fine-tuning needs batches of two or more images. Raise its `batch_size`.")
    torch.manual_seed(seed)
    width = embed(backbone, images.subset([0])).shape[1]
    model = (
        nn.Sequential(copy.deepcopy(backbone).requires_grad_(), nn.Linear(width, classes)).to(device).train()
    )
    optimizer = plan.optimizer.build(
        *(part.parameters() for part in model), special=settings.layers(model[0])
    )
    labels = torch.as_tensor(images.labels).to(device)
    offsets = plan.adjustment * (labels.bincount(minlength=classes) / len(labels)).clamp(min=1e-12).log()
    last_loss, scale = torch.zeros((), device=device), placement.loss_scale()

    def one_step(batch: Tensor, index: Tensor) -> None:
        x = viewer(batch)
        with placement.autocast():
            logits = model(x)
        loss = F.cross_entropy(logits.float() + offsets, labels[index])
        optimizer.zero_grad()
        scale(loss).backward()
        scale.step(optimizer)
        last_loss.copy_(loss.detach())

    run_step = Replay(
        one_step, partial(trained_state, nn.ModuleList([model, scale]), optimizer), placement.graph
    )
    per_epoch, shown = len(images) // plan.batch_size, time.monotonic()
    done = state.restore(model, optimizer, scale) if state else 0
    bar = progress_bar(plan.steps, "Fine-tuning", min(done * per_epoch, plan.steps))
    with closing(viewer.source(images)) as source, bar:
        for epoch, first in enumerate(range(done * per_epoch, plan.steps, per_epoch), done):
            torch.manual_seed(epoch_seed := derive_seed(seed, epoch))
            order = torch.randperm(len(images))[: min(per_epoch, plan.steps - first) * plan.batch_size]
            for step, batch in enumerate(source.batches(order, plan.batch_size, epoch_seed), first):
                set_rates(optimizer, *plan.rates(step))
                run_step(*batch)
                bar.update()
            if not last_loss.isfinite():
                raise UserError(
                    f"Fine-tuning diverged by step {step + 1}. Lower its `lr` under `evaluation`."
                )
            if state:
                state.save(model, optimizer, scale, epoch + 1, last=step + 1 == plan.steps)
            if bar.disable and time.monotonic() - shown > 30:
                log.info(f"Fine-tuning: step {step + 1}/{plan.steps}, loss {float(last_loss):.3f}")
                shown = time.monotonic()
    return model
