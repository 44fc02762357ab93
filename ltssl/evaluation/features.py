"""Embedding a whole set of images, each once, without changing any training state."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, fields
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from ltssl.arguments import Fraction, Natural, Positive
from ltssl.augment import Augment
from ltssl.data import Crop, ImageSet, Source
from ltssl.data.digests import digest_of
from ltssl.device import Placement, on_first_rank
from ltssl.device.cpu.linear import OneDnnLinear
from ltssl.device.launch import await_first_rank, failing_together
from ltssl.evaluation.cache import FeatureCache, size_limit
from ltssl.logs import log, progress_bar
from ltssl.ops import gather, rank, world_size
from ltssl.schedules import derive_seed

_CPU_PIXELS = 4 * 224 * 224  # in one pass, whose activations then stay in the processor's cache


@dataclass(frozen=True, kw_only=True)
class View:
    """The light augmentation of evaluation: a random resized crop, or else a crop from a border."""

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
            square=like.square,
            fill=like.fill,
            flip=view.flip / 2,
            jitter=0,
            grey=0,
            mean=like.mean,
            std=like.std,
        ).to(placement.device)

    def source(self, images: ImageSet) -> Source:
        return images.source(Crop.of(self.augment), self.placement.device, self.placement.workers)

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
    """Computes backbone features. They are fp32, unless `bf16`, or `fast` for the training precision.

    If `cached`, it computes only what the cache lacks. `code` then identifies the backbone's code.
    """

    augment: Augment
    placement: Placement
    fast: bool = False
    bf16: bool = False
    cached: bool = False
    code: tuple[int, ...] = ()

    @property
    def batch_size(self) -> int:
        return 256 if self.augment.size <= 64 else 64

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
        `draw` gives other random views, and only the first is cached.
        """
        device, view = self.placement.device, View.of(vars(view))  # a protocol is a view too
        await_first_rank()
        if world_size() > 1:  # a frozen BatchNorm keeps statistics of its own on each rank
            for buffer in backbone.buffers():
                dist.broadcast(buffer, 0)
        with frozen(backbone, device), nullcontext() if self.fast else self.placement.memory():
            response = backbone(Viewer(PLAIN, self.augment, self.placement)(self._pattern().to(device)))
            features = torch.empty(len(images) if everywhere or rank() == 0 else 0, response.shape[1])
            cache, keys, known = None, [], torch.zeros(len(images), dtype=torch.bool)
            with failing_together():
                if self.cached and rank() == 0 and draw == 0 and size_limit() and _by_image(backbone):
                    cache = FeatureCache(backbone, self._preprocessing(images, view), response)
                    known = cache.fill(keys := self._keys(images, view), features)
            known = on_first_rank(lambda: known)
            blocks = self._missing(known, view)
            try:
                for rows, found in self._compute(backbone, images, view, draw, blocks, response.shape[1]):
                    if rank() == 0:
                        features[rows] = found
                    if cache:
                        cache.add([keys[row] for row in rows.tolist()], found)
            finally:
                if cache:
                    cache.write()
        if everywhere and world_size() > 1:
            dist.broadcast(features, 0)
        return features

    def _pattern(self) -> Tensor:
        """A fixed image, which is smaller than the network's so that it is resized."""
        side = max(self.augment.size * 3 // 4, 1)
        return (torch.arange(3 * side * side) ** 2 % 251).to(torch.uint8).view(1, 3, side, side)

    def _preprocessing(self, images: ImageSet, view: View) -> list[Any]:
        like, random = self.augment, [view.crop_area and tuple(view.crop_area), view.pad, view.flip]
        pixels = [images.resident, images.decode, images.bit_depth, like.size, like.interpolation]
        pixels += [like.square, like.fill]
        device = self.placement.device.type + " bf16" * self.bf16
        return [self.code, device, *pixels, like.mean, like.std, random]

    def _keys(self, images: ImageSet, view: View) -> list[bytes]:
        """A random view also depends on the image's place, and on the length of its batch."""
        if view == PLAIN:
            return images.digests()
        ends = [min(row - row % self.batch_size + self.batch_size, len(images)) for row in range(len(images))]
        return [digest_of(b"%b %d %d" % (own, row, ends[row])) for row, own in enumerate(images.digests())]

    def _missing(self, known: Tensor, view: View) -> list[Tensor]:
        """The batches of rows to compute. Random views are drawn for whole batches."""
        rows = torch.arange(len(known))
        blocks = (rows[~known] if view == PLAIN else rows).split(self.batch_size)
        return [block for block in blocks if not known[block].all()]

    def _compute(
        self, backbone: nn.Module, images: ImageSet, view: View, draw: int, blocks: list[Tensor], width: int
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """The rows of a batch from each rank and their features, again and again."""
        if not blocks:
            return
        viewer, done = Viewer(view, self.augment, self.placement), len(images) - sum(map(len, blocks))
        order, shown = torch.cat([blocks[0][:0], *blocks[rank() :: world_size()]]), time.monotonic()
        with closing(viewer.source(images)) as source, progress_bar(len(images), "Features", done) as bar:
            batches = source.batches(order, self.batch_size, seed=draw)
            for first in range(0, len(blocks), world_size()):
                turn, own = blocks[first : first + world_size()], torch.zeros(self.batch_size, width)
                with failing_together():
                    for rows in turn[rank() :][:1]:  # the last turn may have none for this rank
                        batch, _ = next(batches)
                        if view != PLAIN:
                            torch.manual_seed(derive_seed(int(rows[0]) + draw * len(images)))
                        own[: len(rows)] = self._forward(backbone, viewer(batch))
                rows = torch.cat(turn)
                yield rows, gather(own)[: len(rows)]
                bar.update(len(rows))
                done += len(rows)
                if bar.disable and not self.fast and time.monotonic() - shown > 60:
                    log.info(f"Features: {done:,} of {len(images):,} images")
                    shown = time.monotonic()

    def _forward(self, backbone: nn.Module, x: Tensor) -> Tensor:
        split = x.device.type == "cpu" and _by_image(backbone)
        pieces = max(round(x[:, 0].numel() / _CPU_PIXELS), 1) if split else 1
        halved = torch.autocast(x.device.type, torch.bfloat16) if self.bf16 else nullcontext()
        plain = x.is_cpu and not (self.fast or self.bf16)
        with self.placement.autocast() if self.fast else halved, OneDnnLinear() if plain else nullcontext():
            return torch.cat([backbone(piece) for piece in x.chunk(pieces)])


def _by_image(backbone: nn.Module) -> bool:
    """Whether an image's features are the same in any batch."""
    return all(layer.track_running_stats for layer in backbone.modules() if isinstance(layer, _BatchNorm))
