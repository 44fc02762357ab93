"""Image sets that stay encoded on disk, and reach the device as crops."""

import copy
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Protocol, Self

import numpy as np
import torch
from torch.utils.data import get_worker_info
from tqdm import tqdm

from ltssl.data.decode import FULL_DEPTH, BrokenImage, Picture
from ltssl.data.image_set import Crop, ImageSet, Indices, Integers, Source, digest
from ltssl.data.readers.image_files import FoundFiles
from ltssl.data.streaming.crops import DECODE, cut_views
from ltssl.data.streaming.workers import Workers
from ltssl.errors import UserError
from ltssl.formats import old_images

_CHECK_CHUNK = 128
_KEPT_BYTES = 2**29  # 14,000 images of 112 px

Size = tuple[int, int]  # width and height


class Store(Protocol):
    """Encoded images by row. Workers share one, so it holds arrays and no Python object per image."""

    def __len__(self) -> int: ...

    def read(self, row: int) -> bytes:
        """Return the image's file content."""

    def where(self, row: int) -> str:
        """Say where a user finds the image."""

    def keys(self, rows: Integers) -> Iterable[bytes]:
        """Return what identifies each image, on any machine."""

    def digests(self, rows: Integers) -> Iterable[bytes]:
        """Return a digest of each image's content."""

    def name(self, row: int) -> str:
        """Return what the image is known by after others were removed."""


class UnreadableImage(UserError):
    """An image cannot be read or decoded."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.problem = problem

    def __str__(self) -> str:
        return f"Cannot read {self.problem}. Replace or remove it; `ltssl check-data` lists all such images."


@contextmanager
def opened(store: Store, row: int, bit_depth: int = FULL_DEPTH) -> Iterator[Picture]:
    """Open the picture in `row`. A failure to decode it within the block names it."""
    try:
        yield Picture(store.read(row), bit_depth)
    except BrokenImage as error:
        raise UnreadableImage(f"{store.where(row)}: {error}") from None
    except OSError as error:
        raise UnreadableImage(f"{store.where(row)}: {error.strerror}") from None


class StreamedSet(ImageSet):
    """The `rows` of a store, all of them by default."""

    resident = False

    def __init__(
        self,
        store: Store,
        labels: Integers | None,
        rows: Integers | None = None,
        decode: str = DECODE,
        bit_depth: int = FULL_DEPTH,
        groups: Integers | None = None,
    ) -> None:
        self.store, self.labels, self.groups = store, labels, groups
        self.rows = np.arange(len(store)) if rows is None else rows
        self.decode, self.bit_depth = decode, bit_depth
        self._stored: str | None = None

    def of_depth(self, bit_depth: int) -> "StreamedSet":
        """Return the same images, whose 16-bit files use only `bit_depth` bits."""
        decode = self.decode + (f"; {bit_depth}-bit values" if bit_depth < FULL_DEPTH else "")
        return StreamedSet(self.store, self.labels, self.rows, decode, bit_depth, self.groups)

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, indices: Indices) -> "StreamedSet":
        chosen = np.asarray(indices).astype(np.int64)
        labels, groups = (None if values is None else values[chosen] for values in (self.labels, self.groups))
        return StreamedSet(self.store, labels, self.rows[chosen], self.decode, self.bit_depth, groups)

    def fingerprint(self) -> str:
        return self._stored or self._fingerprint(self.store.keys(self.rows))

    def _fingerprint(self, keys: Iterable[bytes]) -> str:
        labels = np.full(len(self), -1) if self.labels is None else self.labels
        return digest(b"%d %b" % entry for entry in zip(labels, keys, strict=True))

    def as_stored(self, fingerprint: str | None) -> Self:
        if not isinstance(self.store, FoundFiles) or fingerprint in (None, self.fingerprint()):
            return self
        sizes = [os.path.getsize(self.store.where(row)) for row in self.rows.tolist()]
        if fingerprint not in map(self._fingerprint, old_images.fingerprint_entries(self.names(), sizes)):
            return self
        known = copy.copy(self)
        known._stored = fingerprint
        return known

    def digests(self) -> list[bytes]:
        return list(self.store.digests(self.rows))

    def names(self) -> list[str]:
        return [self.store.name(row) for row in self.rows.tolist()]

    def source(self, crop: Crop, device: torch.device, workers: int) -> Source:
        crops = crop, *crop.further
        fixed = all(each.area is None for each in crops)
        if crop.every_epoch and fixed and len(self) * sum(3 * each.size**2 for each in crops) <= _KEPT_BYTES:
            return _KeptSource(self, crops, torch.device(device), workers)
        return _StreamedSource(self, crop, torch.device(device), workers)

    def unreadable(self, workers: int) -> dict[int, str]:
        return self.inspect(workers)[0]

    def inspect(self, workers: int) -> tuple[dict[int, str], list[Size]]:
        """Decode every image. Returns what `unreadable` does, and the sizes of the other images."""
        chunks = [
            range(len(self))[start : start + _CHECK_CHUNK] for start in range(0, len(self), _CHECK_CHUNK)
        ]
        problems: dict[int, str] = {}
        sizes: list[Size] = []
        with (
            closing(Workers(partial(_inspect, self), workers)) as pool,
            tqdm(total=len(self), desc="Reading", unit=" images", leave=False, disable=None) as bar,
        ):
            for broken, sound in pool.map(chunks):
                problems |= broken
                sizes += sound
                bar.update(len(broken) + len(sound))
        return problems, sizes


class _StreamedSource:
    def __init__(self, images: StreamedSet, crop: Crop, device: torch.device, workers: int) -> None:
        self.device = device
        self.copies = torch.cuda.Stream(device) if device.type == "cuda" else None
        self.workers = Workers(partial(_cut_batch, images, crop), workers, pin_memory=self.copies is not None)

    def batches(self, order: torch.Tensor, batch_size: int, seed: int) -> Iterator[tuple[torch.Tensor, ...]]:
        indices = order.numpy()
        seeds = _earlier_copies(indices)  # a repeat of an image must not repeat its crops
        spans = (slice(start, start + batch_size) for start in range(0, len(order), batch_size))
        tasks = ((indices[span], seed, seeds[span]) for span in spans)
        for batch in self.workers.map(tasks):
            yield tuple(map(self._send, batch))

    def _send(self, tensor: torch.Tensor) -> torch.Tensor:
        if self.copies is None:
            return tensor.to(self.device)
        # The host runs ahead of the GPU, so this copy overlaps the step that is still running there.
        with torch.cuda.stream(self.copies):
            sent = tensor.to(self.device, non_blocking=True)
        compute = torch.cuda.current_stream(self.device)
        compute.wait_stream(self.copies)
        sent.record_stream(compute)
        return sent

    def close(self) -> None:
        self.workers.close()


class _KeptSource:
    """Crops that are the same in every epoch. It decodes them once, and keeps them on the device."""

    def __init__(
        self, images: StreamedSet, crops: tuple[Crop, ...], device: torch.device, workers: int
    ) -> None:
        self.images, self.crops, self.device, self.workers = images, crops, device, workers

    @cached_property
    def kept(self) -> list[torch.Tensor]:
        first, *further = (replace(crop, views=1) for crop in self.crops)
        shapes = ((len(self.images), 3, crop.size, crop.size) for crop in self.crops)
        kept = [torch.empty(shape, dtype=torch.uint8, device=self.device) for shape in shapes]
        once = replace(first, further=tuple(further))
        with closing(_StreamedSource(self.images, once, self.device, self.workers)) as source:
            for main, index, *others in source.batches(torch.arange(len(self.images)), _CHECK_CHUNK, 0):
                for held, batch in zip(kept, (main, *others), strict=True):
                    held[index] = batch[0]
        return kept

    def batches(self, order: torch.Tensor, batch_size: int, seed: int) -> Iterator[tuple[torch.Tensor, ...]]:
        order = order.to(self.device)
        for start in range(0, len(order), batch_size):
            index = order[start : start + batch_size]
            pairs = zip(self.kept, self.crops, strict=True)
            main, *others = (held[index.expand(crop.views, -1)] for held, crop in pairs)
            yield main, index, *others

    def close(self) -> None:
        vars(self).pop("kept", None)


def _earlier_copies(indices: Integers) -> Integers:
    order = np.argsort(indices, kind="stable")
    copies = np.empty_like(indices)
    copies[order] = np.arange(len(order)) - np.searchsorted(indices[order], indices[order])
    return copies


def _cut_batch(
    images: StreamedSet, crop: Crop, task: tuple[Integers, int, Integers]
) -> tuple[torch.Tensor, ...]:
    indices, seed, copies = task
    shapes = ((each.views, len(indices), 3, each.size, each.size) for each in (crop, *crop.further))
    out = [_sendable(torch.empty(shape, dtype=torch.uint8)) for shape in shapes]
    for slot, index in enumerate(indices.tolist()):
        with opened(images.store, int(images.rows[index]), images.bit_depth) as picture:
            cut_views(
                picture, crop, seed + (int(copies[slot]) << 32), index, *(group[:, slot] for group in out)
            )
    return out[0], _sendable(torch.tensor(indices, dtype=torch.int64)), *out[1:]


def _sendable(tensor: torch.Tensor) -> torch.Tensor:
    """Move to shared memory now if in a worker: a failure in the queue's thread would hang the run."""
    try:
        return tensor if get_worker_info() is None else tensor.share_memory_()
    except RuntimeError as error:
        raise UserError(
            f"A data worker ran out of shared memory ({error}). Enlarge /dev/shm (in Docker, "
            "--shm-size=8g) or use fewer workers."
        ) from None


def _inspect(images: StreamedSet, indices: range) -> tuple[dict[int, str], list[Size]]:
    problems, sizes = {}, []
    for index in indices:
        try:
            with opened(images.store, int(images.rows[index]), images.bit_depth) as picture:
                picture.pixels(spare=8)
            sizes.append(picture.size)
        except UnreadableImage as error:
            problems[index] = error.problem
    return problems, sizes
