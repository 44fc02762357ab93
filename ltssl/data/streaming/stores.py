"""Stores that present arrays, or two other stores, as encoded images."""

import io
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ltssl.data.digests import digest_of
from ltssl.data.image_set import Integers
from ltssl.data.streaming.streamed_set import StreamedSet


class ArrayStore:
    """`pixels` is [n,H,W,3], and may be mapped from a file."""

    def __init__(self, pixels: NDArray[np.uint8], origin: str = "the array") -> None:
        self.pixels, self.origin = pixels, origin

    def __len__(self) -> int:
        return len(self.pixels)

    def read(self, row: int) -> bytes:
        Image.fromarray(np.ascontiguousarray(self.pixels[row])).save(file := io.BytesIO(), "PPM")
        return file.getvalue()

    def where(self, row: int) -> str:
        return f"row {row} of {self.origin}"

    def name(self, row: int) -> str:
        return str(row)

    def keys(self, rows: Integers) -> Iterable[bytes]:
        return (self.pixels[row].tobytes() for row in rows)

    def digests(self, rows: Integers) -> Iterable[bytes]:
        return map(digest_of, map(self.read, rows.tolist()))


class JoinedStore:
    """The images of `first`, and then those of `second`."""

    def __init__(self, first: StreamedSet, second: StreamedSet) -> None:
        self.first, self.second = first, second

    def __len__(self) -> int:
        return len(self.first) + len(self.second)

    def _owner(self, row: int) -> tuple[StreamedSet, int]:
        images, place = (self.first, row) if row < len(self.first) else (self.second, row - len(self.first))
        return images, int(images.rows[place])

    def read(self, row: int) -> bytes:
        images, own = self._owner(row)
        return images.store.read(own)

    def where(self, row: int) -> str:
        images, own = self._owner(row)
        return images.store.where(own)

    def name(self, row: int) -> str:
        images, own = self._owner(row)
        return images.store.name(own)

    def keys(self, rows: Integers) -> Iterable[bytes]:
        for images, own in map(self._owner, rows.tolist()):
            yield from images.store.keys(np.array([own]))

    def digests(self, rows: Integers) -> Iterable[bytes]:
        every = self.first.digests() + self.second.digests()
        return (every[row] for row in rows.tolist())
