"""Chula-RBC-12 (Naruenatthanaset et al., 2021): single red blood cells, cut from smears."""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray

from ltssl.data.archives import Archive
from ltssl.data.digests import digest_of
from ltssl.data.fixed_split import fixed_splits
from ltssl.data.image_set import Integers
from ltssl.data.longtail import Shots
from ltssl.data.readers.image_files import ListedFiles
from ltssl.data.splits import Splits
from ltssl.data.stand_ins import Outline
from ltssl.data.streaming.stores import ArrayStore
from ltssl.data.streaming.streamed_set import opened
from ltssl.ops.squares import border_colour
from ltssl.registry import DATASETS

ARCHIVE = Archive(
    name="blood_cells",
    url="https://github.com/Chula-PIC-Lab/Chula-RBC-12-Dataset/archive/"
    "fa130f48135d79bbd69f8e540b533511017d6896.tar.gz",
    landmark="Label",
    patterns=("Dataset/*.jpg", "Label/*.txt"),
    count=1_359,
    checksum="012b856c5f6352183d9b4fecb61fd5c8abb59e801bdd20799fd03153713358f8",
)
# A thirteenth class is left out. It was added later, on smears of another colour.
CLASSES = [
    *("normal", "macrocyte", "microcyte", "spherocyte", "target cell", "stomatocyte", "ovalocyte"),
    *("teardrop", "burr cell", "schistocyte", "uncategorised", "hypochromia"),
]
_SIDE = 64  # one size for all, since a cell's size tells classes apart


@DATASETS.register_module("blood_cells")
class BloodCells:
    """12 kinds of red blood cell at 64 px, with a natural long tail, split by smear."""

    def __init__(self, root: str | None = None, probe_shots: Shots = "all") -> None:
        self.root, self.probe_shots = root, probe_shots

    def outline(self) -> Outline:
        return Outline(ARCHIVE.name, 12, 9994, 9994, 1137, (64, 64))

    def load(self) -> Splits:
        files = ARCHIVE.files(self.root)
        place = {files.name(row): row for row in range(len(files))}
        cells, labels, smears, names = [], [], [], []
        for name in (name for name in place if name.startswith("Label/")):
            marks = np.array(files.read(place[name]).split(), np.int64).reshape(-1, 3)  # x, y and class
            if not len(marks := marks[marks[:, 2] < len(CLASSES)]):
                continue
            row = place[f"Dataset/{name.removeprefix('Label/').removesuffix('.txt')}.jpg"]
            smear, digest = _with_margin(files, row), digest_of(files.read(row)).hex()
            for x, y, label in marks.tolist():
                cells.append(smear[y : y + _SIDE, x : x + _SIDE].copy())
                labels.append(label)
                smears.append(digest)  # some smears are there twice, under two names
                names.append(f"{files.name(row)}#{x},{y}")
        store, rows = _Cells(np.stack(cells), names), np.arange(len(cells))
        return fixed_splits(ARCHIVE.name, store, rows, labels, smears, CLASSES, 100, self.probe_shots)


def _with_margin(files: ListedFiles, row: int) -> NDArray[np.uint8]:
    """Put a smear in a margin of its background, so that a cell at its edge can be cut too."""
    with opened(files, row) as picture:
        pixels = picture.pixels()
    background = border_colour(torch.from_numpy(pixels).permute(2, 0, 1)).flatten().numpy()
    larger = np.tile(background, (pixels.shape[0] + _SIDE, pixels.shape[1] + _SIDE, 1))
    larger[_SIDE // 2 : -_SIDE // 2, _SIDE // 2 : -_SIDE // 2] = pixels
    return larger


class _Cells(ArrayStore):
    """A cell is known by its smear and place, since JPEG decoders may round its pixels differently."""

    def __init__(self, pixels: NDArray[np.uint8], names: list[str]) -> None:
        super().__init__(pixels)
        self.names = np.array(names)

    def name(self, row: int) -> str:
        return str(self.names[row])

    def keys(self, rows: Integers) -> Iterable[bytes]:
        return (self.name(row).encode() for row in rows)
