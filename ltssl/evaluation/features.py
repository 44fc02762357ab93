"""Embedding a whole set of images, each once, without changing any training state."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, fields
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from ltssl.arguments import Fraction, Natural, Positive
from ltssl.augment import Augment
from ltssl.data import Crop, ImageSet, Source
from ltssl.device import Placement
from ltssl.device.launch import failing_together
from ltssl.logs import progress_bar
from ltssl.ops import gather, rank, world_size
from ltssl.schedules import derive_seed


@dataclass(frozen=True, kw_only=True)
class View:
    """The light augmentation of evaluation: a random resized crop, or else a crop from a black border."""

    crop_area: tuple[Positive, Fraction] | None = None
    pad: Natural = 4
    flip: bool = True

    @staticmethod
    def of(section: Mapping[str, Any]) -> "View":
        """The view that a protocol's settings hold."""
        return View(**{item.name: section[item.name] for item in fields(View)})


PLAIN = View(pad=0, flip=False)


class Viewer:
    """Turns one source's uint8 batches into a network's input, at the run's size and normalisation."""

    def __init__(self, view: View, like: Augment, placement: Placement) -> None:
        self.view, self.placement = view, placement
        self.augment = Augment(
            size=like.size,
            crop_area=view.crop_area,
            interpolation=like.interpolation,
            flip=view.flip / 2,
            jitter=0,
            grey=0,
            mean=like.mean,  # type: ignore[arg-type]
            std=like.std,  # type: ignore[arg-type]
        ).to(placement.device)

    def source(self, images: ImageSet) -> Source:
        crop = Crop(self.augment.size, area=self.view.crop_area, interpolation=self.augment.interpolation)
        return images.source(crop, self.placement.device, self.placement.workers)

    def __call__(self, images: Tensor) -> Tensor:
        whole = images[0] if images.dim() == 5 else images
        if self.view.crop_area is not None:
            x = self.augment(images, 1)[0]
        elif self.view.pad or self.view.flip:
            noise = torch.rand(len(whole), 3, device=whole.device)
            x = self.augment.light(whole, noise, self.view.pad, self.view.flip)
        else:
            x = self.augment.plain(whole)
        return x.contiguous(memory_format=torch.channels_last)


@contextmanager
def frozen(network: nn.Module, device: torch.device) -> Iterator[None]:
    """Evaluation mode with no gradient. Each module's mode and the random generators are put back."""
    modes = {module: module.training for module in network.modules()}
    network.eval()
    try:
        with torch.no_grad(), torch.random.fork_rng([device] if device.type == "cuda" else []):
            yield
    finally:
        for module, mode in modes.items():
            module.training = mode


@dataclass(frozen=True)
class Embedder:
    """Computes backbone features. `fast` uses the training precision; results are measured in fp32."""

    augment: Augment
    placement: Placement
    fast: bool = False

    def __call__(
        self,
        backbone: nn.Module,
        images: ImageSet,
        view: View = PLAIN,
        everywhere: bool = True,
        draw: int = 0,
    ) -> Tensor:
        """Features [n, D] on the CPU, as one process gives them. Ranks share the batches.

        Unless `everywhere`, only the first rank keeps the features, and the others get no rows. Each
        `draw` gives other random views.
        """
        device, size = self.placement.device, self.augment.size
        viewer = Viewer(view, self.augment, self.placement)
        batch_size = 256 if size <= 64 else 64
        blocks = torch.arange(len(images)).split(batch_size)
        mine = blocks[rank() :: world_size()]
        order = torch.cat(mine) if mine else torch.arange(0)
        if world_size() > 1:  # a frozen BatchNorm keeps statistics of its own on each rank
            for buffer in backbone.buffers():
                dist.broadcast(buffer, 0)
        with (
            frozen(backbone, device),
            closing(viewer.source(images)) as source,
            progress_bar(len(order), "Features") as bar,
        ):
            width = backbone(torch.zeros(1, 3, size, size, device=device)).shape[1]
            features = torch.empty(len(images) if everywhere or rank() == 0 else 0, width)
            batches = source.batches(order, batch_size, seed=draw)
            for first in range(0, len(blocks), world_size()):
                own = torch.zeros(batch_size, width)
                with failing_together():
                    for rows in blocks[first + rank() :][:1]:  # the last round may have none for this rank
                        batch, _ = next(batches)
                        if view != PLAIN:
                            torch.manual_seed(derive_seed(int(rows[0]) + draw * len(images)))
                        x = viewer(batch)
                        with self.placement.autocast() if self.fast else nullcontext():
                            own[: len(rows)] = backbone(x)
                        bar.update(len(rows))
                place = features[first * batch_size :][: world_size() * batch_size]
                place.copy_(gather(own)[: len(place)])
        return features
