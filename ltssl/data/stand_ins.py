"""Made-up images in the numbers and sizes of a data set, to try a config where its images are missing."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ltssl.data.image_set import ArraySet, ImageSet, Integers
from ltssl.data.longtail import groups_by_rank
from ltssl.data.roots import default_root
from ltssl.data.splits import Splits
from ltssl.data.streaming.streamed_set import StreamedSet

_PICTURES = 16  # different ones, which repeat


@dataclass(frozen=True)
class Outline:
    """What a data set's `outline()` knows without its files. `folder` is its name in `$LTSSL_DATA`."""

    folder: str
    classes: int
    train: int
    probe: int  # roughly, before `data.probe_shots` takes a part
    test: int
    shape: tuple[int, int] = (375, 500)  # of a usual image
    resident: bool = False

    def is_missing(self, root: str | None) -> bool:
        return not any((Path(root).expanduser() if root else default_root(self.folder)).glob("*"))

    def stand_ins(self, section: Mapping[str, Any]) -> Splits:
        """Make up the splits of a resolved `data` section."""
        coarse = np.random.default_rng(0).integers(256, size=(_PICTURES, 24, 24, 3), dtype=np.uint8)
        pictures = [Image.fromarray(pixels).resize(self.shape[::-1]) for pixels in coarse]

        def part(count: int) -> ImageSet:
            labels = np.arange(count) % self.classes
            if self.resident:
                pixels = np.array(pictures).transpose(0, 3, 1, 2)
                return ArraySet(pixels[np.arange(count) % _PICTURES], labels)
            return StreamedSet(_Jpegs(pictures, count), labels)

        names, groups = [str(n) for n in range(self.classes)], groups_by_rank(np.ones(self.classes, np.int64))
        shots = section.get("probe_shots")
        probe = min(self.probe, shots * self.classes) if isinstance(shots, int) else self.probe
        return Splits(section["type"], part(self.train), part(probe), part(self.test), names, groups)


class _Jpegs:
    """A store that takes about as long to decode as photographs do."""

    def __init__(self, pictures: list[Image.Image], count: int) -> None:
        self.count, self.files = count, [io.BytesIO() for _ in pictures]
        for picture, file in zip(pictures, self.files, strict=True):
            picture.save(file, "jpeg", quality=95)

    def __len__(self) -> int:
        return self.count

    def read(self, row: int) -> bytes:
        return self.files[row % len(self.files)].getvalue()

    def name(self, row: int) -> str:
        return f"stand-in {row}"

    def keys(self, rows: Integers) -> Iterable[bytes]:
        return (b"%d" % row for row in rows)

    where, digests = name, keys
