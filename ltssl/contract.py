"""What methods, plug-ins and the training loop expect of each other. See docs/guides/extending.md."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import torch
from torch import Tensor, nn

from ltssl.augment import Augment
from ltssl.augment.groups import ViewGroup, ViewGroups
from ltssl.optim import ParameterGroup
from ltssl.schedules import epoch_at


@dataclass
class Batch:
    """One rank's share of a step. It has no labels."""

    views: Tensor  # [V, b, C, H, W]
    index: Tensor  # [b], positions in the training set
    groups: dict[str, Tensor] = field(default_factory=dict)  # each [n, b, C, h, w], see `declare_views`
    noise: Tensor | None = None  # [b, *noise_shape], uniform in [0, 1)


@dataclass
class Output:
    """What a method computes on a batch."""

    loss: Tensor  # [b]
    z: Tensor  # [V, b, D], the embedding that plug-ins see
    extras: dict[str, Tensor] = field(default_factory=dict)  # each [b, ...], handed to `update`
    log: dict[str, Tensor] = field(default_factory=dict)  # scalars, averaged over the epoch


@dataclass(frozen=True)
class Setup:
    """What a component may know when it is built."""

    dim: int  # the width of its input: backbone features for a method, z for a plug-in
    num_samples: int
    epochs: int
    seed: int
    labels: Tensor | None  # only for a class that sets `uses_labels`
    num_pool: int  # the last so many of `num_samples` are the pool's
    resumed: bool  # the run has begun, so what would refuse a new run can let it finish


@dataclass(frozen=True)
class MethodSetup(Setup):
    backbone: nn.Module
    augment: Augment


@dataclass(frozen=True)
class Epoch:
    """Where the run stands. `features(backbone, part)` and `embedding(part)` change no state.

    A `part` is "train", "pool" or by default "all", which has a row for each of `Setup.num_samples`.
    """

    number: int
    epochs: int
    features: Callable[..., Tensor]
    embedding: Callable[..., Tensor]
    in_use: Tensor | None = None  # a mask of the samples in this epoch, unless those are all

    def used(self, mask: Tensor) -> Tensor:
        """Clear the samples that this epoch leaves out from a `mask` over all samples."""
        return mask if self.in_use is None else mask & self.in_use

    @property
    def progress(self) -> float:
        return self.number / self.epochs


class Objective(Protocol):
    """The method's loss plus its plug-ins' on one batch. Each call is a forward pass and gives [b]."""

    index: Tensor
    model: nn.Module

    def __call__(self) -> Tensor: ...


class Scheduled(nn.Module):
    """A number that follows the epoch. Keep one anywhere in a component and the loop advances it.

    It is a tensor filled in place, so compiled code and CUDA graphs see each new value. If `by_step`, it
    changes at every step, and `at` gets the time in epochs, such as 2.5.
    """

    value: Tensor

    def __init__(self, at: Callable[[Any], float], by_step: bool = False) -> None:
        super().__init__()
        self.at, self.by_step = at, by_step
        self.register_buffer("value", torch.tensor(float(at(0))), persistent=False)

    def advance(self, epoch: float) -> None:
        self.value.fill_(self.at(epoch))


def first_copies(index: Tensor) -> Tensor:
    """Return, for each entry, the place of the first equal one. Copies of one value cannot race."""
    return (index[:, None] == index).byte().argmax(1)


class SampleState(nn.Module):
    """A moving average for each training sample. The first value seen starts it.

    Of a sample that a batch holds several times, the first copy counts.
    """

    value: Tensor
    seen: Tensor

    def __init__(self, num_samples: int, *shape: int) -> None:
        super().__init__()
        self.register_buffer("value", torch.zeros(num_samples, *shape))
        self.register_buffer("seen", torch.zeros(num_samples, dtype=torch.bool))

    def update(self, index: Tensor, new: Tensor, momentum: Tensor | float) -> None:
        new = new[first_copies(index)]
        seen = self.seen[index].view(-1, *[1] * (new.dim() - 1))
        average = momentum * self.value[index] + (1 - momentum) * new
        self.value.index_copy_(0, index, torch.where(seen, average, new))
        self.seen.index_fill_(0, index, True)


class Component(nn.Module):
    """What methods and plug-ins share."""

    revision: ClassVar[int] = 1  # raise it when a change alters results: records then get a new row
    uses_labels: ClassVar[bool] = False
    uses_pool: ClassVar[bool] = False

    @property
    def phase(self) -> Any:
        """Any Python state that changes which operations a step runs. A new value is a new CUDA graph."""
        return None

    def epoch_images(self, ctx: Epoch, images: Tensor) -> Tensor:
        """The index of the epoch's images, on the CPU, given those so far. It may hold repeats."""
        return images

    def begin_epoch(self, ctx: Epoch) -> None:
        """Write buffers in place. Runs eagerly, without gradient."""

    def update(self, index: Tensor, out: Output) -> None:
        """Write per-step state: once a step, with the method's output gathered over ranks."""

    def report(self) -> dict[str, float | list[float]]:
        """Figures for the run's history, after each epoch."""
        return {}

    def assignments(self) -> Tensor | None:
        """The bin of each training sample, -1 if it has none. Monitored by NMI against the labels."""
        return None


class Method(Component):
    """A pre-training method: write `__init__` and `forward`, and register it in METHODS."""

    num_views = 2
    noise_shape: tuple[int, ...] | None = None  # of each image's random numbers in `Batch.noise`

    def __init__(self, setup: MethodSetup) -> None:
        super().__init__()
        self.backbone = setup.backbone
        self.augment = setup.augment
        self.view_groups = ViewGroups(setup.augment, (), {})

    def declare_views(self, *main: ViewGroup, **named: ViewGroup) -> None:
        """In `__init__`: the `main` groups make up `Batch.views`, and the `named` ones `Batch.groups`."""
        self.view_groups = ViewGroups(self.augment, main, named)
        self.num_views = sum(group.count for group in main) or self.num_views

    def views(self, images: Tensor, index: Tensor) -> Tensor:
        """Normalised views [V, b, C, H, W] of a batch of uint8 images."""
        if len(self.view_groups.main):
            return self.view_groups.joined(images)
        return self.augment(images, self.num_views)

    def forward(self, batch: Batch) -> Output:
        """Changes no state but BatchNorm's, keeps shapes static and never waits for the device."""
        raise NotImplementedError

    def gradients(self, objective: Objective) -> None:
        """Leave this step's gradient in each parameter's `.grad`."""
        objective().mean().backward()

    def constant_lr_parameters(self) -> list[nn.Parameter]:
        """Parameters that stay at the peak learning rate."""
        return []

    def parameter_groups(self) -> list[ParameterGroup]:
        """Parameters that take a multiple of the learning rate or of the weight decay."""
        return []

    def evaluated_network(self) -> nn.Module:
        """What is evaluated and exported: the backbone, or a copy of it such as a teacher's."""
        return self.backbone

    def embedding_network(self) -> nn.Module:
        """What gives `Output.z` for one view."""
        head = getattr(self, "projector", None)
        return nn.Sequential(self.backbone, head) if isinstance(head, nn.Module) else self.backbone


class Plugin(Component):
    """A loss added to any method's. Its weight rises from 0 at `start` to `weight` over `ramp`."""

    def __init__(self, setup: Setup, weight: float = 1.0, start: float = 0.0, ramp: float = 0.0) -> None:
        super().__init__()
        self.first_epoch = first = epoch_at(start, setup.epochs)
        rise = max(round(ramp * setup.epochs), 1)
        self.weight = Scheduled(lambda epoch: weight * min(max(epoch - first + 1, 0) / rise, 1))

    def forward(self, batch: Batch, out: Output) -> Tensor:
        """The unweighted loss of each sample, [b]. Runs in fp32, and only while the weight is not 0.

        A plug-in that only chooses the epoch's images leaves it out.
        """
        return torch.zeros_like(out.loss)


def chooses_images(component: Any) -> bool:
    return type(component).epoch_images is not Component.epoch_images


def encode(views: Tensor, *networks: nn.Module) -> Tensor:
    """Pass all views [V, b, C, H, W] through `networks` as one batch, giving [V, b, D]."""
    x = views.flatten(0, 1).contiguous(memory_format=torch.channels_last)
    for network in networks:
        x = network(x)
    return x.unflatten(0, views.shape[:2])
