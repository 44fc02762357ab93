"""What the rest of the package sees of a collection of images, and the kind that lives in memory."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray

from ltssl.data.decode import FULL_DEPTH
from ltssl.data.digests import digest_of
from ltssl.errors import UserError
from ltssl.ops.squares import Square

Integers = NDArray[np.int64]
Indices = Sequence[int] | Integers | torch.Tensor


@dataclass(frozen=True)
class Crop:
    """What a streamed source cuts from each image.

    With `area`, one random resized crop per view. Without, the evaluation view, which is the whole image
    unless `square` is "crop": then the shorter side is resized to size * 256 / 224, and the centre is cut.
    The crops in `further` are cut from the same decoded image. `every_epoch` says that the images will be
    asked for again, so that a source may keep what is not random.
    """

    size: int
    views: int = 1
    area: tuple[float, float] | None = None
    aspect: tuple[float, float] = (3 / 4, 4 / 3)
    interpolation: str = "bilinear"
    further: tuple["Crop", ...] = ()
    square: Square = "crop"
    every_epoch: bool = False

    @classmethod
    def of(cls, augment: Any, views: int = 1) -> Self:
        """Return the crops from which an `Augment` makes its views."""
        box = augment.crop_area, augment.crop_aspect
        return cls(augment.size, views, *box, augment.interpolation, square=augment.square)


class Source(Protocol):
    """Delivers a set's images to a device."""

    def batches(self, order: torch.Tensor, batch_size: int, seed: int) -> Iterator[tuple[torch.Tensor, ...]]:
        """Yield (uint8 images, int64 index) on the device, in `order`. The last batch may be short.

        A streamed source adds a tensor for each of its `further` crops.
        """

    def close(self) -> None:
        """Release workers and memory."""


class ImageSet(ABC):
    """Images, with a class number each unless `labels` is None."""

    labels: Integers | None
    resident: bool
    """True: sources yield whole images [b,3,H,W]. False: they yield crops [views,b,3,S,S]."""
    decode = "none"
    """Names whatever the input path does that changes pixels."""
    bit_depth = FULL_DEPTH
    """How many bits of a 16-bit file are in use."""
    groups: Integers | None = None
    """Images with one number are of one patient, say, or copies. A data set's splits share the numbers.

    None: each image stands alone.
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def subset(self, indices: Indices) -> "ImageSet":
        """Return the images at `indices`, in that order."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Identifies the images and their labels, whatever their order and wherever they are stored."""

    @abstractmethod
    def digests(self) -> list[bytes]:
        """Return a digest of each image's content, without its label."""

    def names(self) -> list[str]:
        """Return each file's path from the data set's root. Images that are no files are numbered."""
        return [str(row) for row in range(len(self))]

    def as_stored(self, fingerprint: str | None) -> Self:
        """Return these images, under the stored `fingerprint` if an earlier release gave them that."""
        return self

    @abstractmethod
    def source(self, crop: Crop, device: torch.device, workers: int) -> Source:
        """Return a source of batches, to be closed after use."""

    def unreadable(self, workers: int) -> dict[int, str]:
        """Return `where: why` for each image that cannot be decoded, by its index."""
        return {}


def digest(entries: Iterable[bytes]) -> str:
    """Return a short hash of `entries` that does not depend on their order."""
    total = sum(int.from_bytes(hashlib.sha256(entry).digest()) for entry in entries)
    return hashlib.sha256(str(total).encode()).hexdigest()[:16]


class ArraySet(ImageSet):
    """Images held in memory as uint8 [n,3,H,W]."""

    resident = True

    def __init__(self, images: torch.Tensor | NDArray[np.uint8], labels: Indices | None = None) -> None:
        self.images = torch.as_tensor(images).contiguous()
        if self.images.dtype != torch.uint8 or self.images.ndim != 4 or self.images.shape[1] != 3:
            raise UserError(
                f"ArraySet takes uint8 images of shape [n,3,H,W], not {self.images.dtype} "
                f"{list(self.images.shape)}. Scale them to 0-255 and put the three channels first."
            )
        self.labels = None if labels is None else np.asarray(labels, dtype=np.int64)
        if self.labels is not None and self.labels.shape != (len(self),):
            raise UserError(
                f"ArraySet got {len(self)} images and labels of shape {list(self.labels.shape)}. "
                "Give one class number per image."
            )

    def __len__(self) -> int:
        return len(self.images)

    def subset(self, indices: Indices) -> "ArraySet":
        rows = np.array(np.asarray(indices), dtype=np.int64)
        labels = None if self.labels is None else self.labels[rows]
        return ArraySet(self.images[torch.from_numpy(rows)], labels)

    def fingerprint(self) -> str:
        labels = np.full(len(self), -1) if self.labels is None else self.labels
        return digest(
            b"%d %d %d " % (label, *image.shape[1:]) + image.tobytes()
            for label, image in zip(labels, self.images.cpu().numpy(), strict=True)
        )

    def digests(self) -> list[bytes]:
        shape = b"%d %d " % tuple(self.images.shape[2:])
        return [digest_of(shape + image.tobytes()) for image in self.images.cpu().numpy()]

    def source(self, crop: Crop, device: torch.device, workers: int) -> Source:
        return _ResidentSource(self.images.to(device))


class _ResidentSource:
    def __init__(self, images: torch.Tensor) -> None:
        self.images = images

    def batches(
        self, order: torch.Tensor, batch_size: int, seed: int
    ) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        order = order.to(self.images.device)
        for start in range(0, len(order), batch_size):
            index = order[start : start + batch_size]
            yield self.images[index], index

    def close(self) -> None:
        self.images = self.images.new_empty(0)
