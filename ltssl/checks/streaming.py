"""A trial's images as encoded files, so that they take the path of images from disk."""

import io
from collections.abc import Iterable
from dataclasses import replace

from PIL import Image

from ltssl.data import ArraySet, Splits
from ltssl.data.image_set import Integers
from ltssl.data.streaming.streamed_set import StreamedSet


class _Encoded:
    def __init__(self, images: ArraySet) -> None:
        self.pixels = images.images.permute(0, 2, 3, 1).numpy()

    def __len__(self) -> int:
        return len(self.pixels)

    def read(self, row: int) -> bytes:
        Image.fromarray(self.pixels[row]).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    def name(self, row: int) -> str:
        return f"image {row}"

    where = name

    def keys(self, rows: Integers) -> Iterable[bytes]:
        return map(self.read, rows.tolist())


def streamed(splits: Splits) -> Splits:
    assert isinstance(splits.train, ArraySet)
    return replace(splits, train=StreamedSet(_Encoded(splits.train), splits.train.labels))
