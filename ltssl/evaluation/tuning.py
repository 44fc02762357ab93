"""Training all layers of a backbone with a new classifier."""

import copy
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any, Literal, cast

import torch
import torch.nn.functional as F
from pydantic import Field
from timm.models import group_parameters
from torch import Tensor, nn

from ltssl.arguments import Added, complete, without_unset
from ltssl.data import ImageSet
from ltssl.device.fitting import Fitting
from ltssl.errors import UserError
from ltssl.evaluation.features import Embedder, View, Viewer
from ltssl.evaluation.protocol import Protocol
from ltssl.evaluation.subject import Accuracy, Subject
from ltssl.evaluation.tuning_state import TuningState
from ltssl.logs import log, progress_bar
from ltssl.nets.adapt import Adapt
from ltssl.ops import world_size
from ltssl.optim import OptimizerSettings, ParameterGroup, set_rates, trained_state
from ltssl.schedules import derive_seed


@dataclass(frozen=True)
class TuningPlan:
    """`rates(step)` gives the backbone's and the head's. `adjustment` scales the log prior in the loss."""

    steps: int
    batch_size: int
    optimizer: OptimizerSettings
    rates: Callable[[int], tuple[float, float]]
    adjustment: float


@dataclass(frozen=True, kw_only=True)
class Tuning(View, Protocol):
    """Each layer learns at `layer_decay` times the rate of the one above it."""

    in_every_config = True

    optimizer: Added[Literal["sgd", "adamw"]] = "sgd"
    layer_decay: Added[Annotated[float, Field(gt=0, le=1)]] = 1.0
    adapt: Added[dict[str, Any] | None] = None  # the keys of `adapt`, to train only the last blocks

    def plan(self, images: int) -> TuningPlan:
        raise NotImplementedError

    def __call__(self, subject: Subject) -> dict[str, Accuracy]:
        """The test accuracy of a copy of the backbone, once it has trained on the labelled images."""
        if world_size() > 1:
            raise UserError("Fine-tuning runs in one process. Start it without torchrun.")
        (name,) = self.metrics
        embed, test, images, state = subject.embed, subject.test, subject.labelled, None
        if subject.folder is not None:
            like, settings = embed.augment, without_unset(type(self), asdict(self))
            view = [like.size, like.interpolation, like.mean, like.std, images.decode]
            about = [name, settings, view, images.fingerprint(), subject.classes, subject.seed]
            state = TuningState(subject.folder, subject.backbone, about)
            subject.kept.progress = state.path
        backbone, head = finetuned(
            subject.backbone, images, subject.classes, self, embed, subject.seed, state
        )
        features, adjustment = embed(backbone, test), self.plan(len(images)).adjustment
        accuracy = subject.score(cast(nn.Linear, head).cpu(), features, test, images, adjustment)
        accuracy.tuned = backbone
        return {name: accuracy}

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


def finetuned(
    backbone: nn.Module,
    images: ImageSet,
    classes: int,
    settings: Tuning,
    embed: Embedder,
    seed: int,
    state: TuningState | None = None,
) -> nn.Sequential:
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
    adapt = None if settings.adapt is None else Adapt(**complete(Adapt, settings.adapt, "adapt"))
    if adapt:
        adapt.freeze(model[0], embed.augment.size)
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

    run_step = Fitting(
        one_step, partial(trained_state, nn.ModuleList([model, scale]), optimizer), placement.graph, model
    )
    per_epoch, shown = len(images) // plan.batch_size, time.monotonic()
    done = state.restore(model, optimizer, scale) if state else 0
    bar = progress_bar(plan.steps, "Fine-tuning", min(done * per_epoch, plan.steps))
    with closing(viewer.source(images)) as source, bar:
        for epoch, first in enumerate(range(done * per_epoch, plan.steps, per_epoch), done):
            torch.manual_seed(epoch_seed := derive_seed(seed, epoch))
            order = torch.randperm(len(images))[: min(per_epoch, plan.steps - first) * plan.batch_size]
            for step, batch in enumerate(source.batches(order, plan.batch_size, epoch_seed), first):
                of_backbone, of_head = plan.rates(step)
                if adapt:
                    of_backbone = adapt.rate(step / plan.steps, plan.steps) * of_head / plan.optimizer.lr
                set_rates(optimizer, of_backbone, of_head)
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
