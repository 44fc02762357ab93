"""Source images a second per core, for two 224 px views of each JPEG in a folder.

Every loader runs in one worker process. The time is the CPU time of that worker and of this process,
so it includes moving batches between them and is little affected by other load.
"""

import argparse
import os
import random
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from PIL import Image, ImageFilter
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms
from torchvision.datasets.folder import pil_loader

from ltssl.data import Crop
from ltssl.data.decode import Picture
from ltssl.data.readers.image_files import FoundFiles, is_image, walk
from ltssl.data.streaming.streamed_set import StreamedSet

SIZE, AREA, BATCH = 224, (0.08, 1.0), 50
CROP = transforms.RandomResizedCrop(SIZE, AREA, interpolation=transforms.InterpolationMode.BICUBIC)
TWO = Crop(SIZE, 2, AREA, interpolation="bicubic")
LOCAL = Crop(96, 6, (0.05, 0.14), interpolation="bicubic")
MULTI = Crop(SIZE, 2, (0.14, 1.0), interpolation="bicubic", further=(LOCAL,))


class Views(Dataset[Any]):
    def __init__(self, files: list[Path], views: list[Callable[[Image.Image], torch.Tensor]]) -> None:
        self.files, self.views = files, views

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> list[torch.Tensor]:
        image = pil_loader(self.files[index])
        return [view(image) for view in self.views]


def blur(image: Image.Image) -> Image.Image:
    """Pillow's blur, which is much cheaper than torchvision's and so the stricter baseline."""
    return image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2.0)))


FULL_AUGMENTATION = [
    CROP,
    transforms.RandomHorizontalFlip(),
    transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8),
    transforms.RandomGrayscale(0.2),
    transforms.RandomApply([blur], 0.5),
    transforms.ToTensor(),
    transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
]


def torchvision_loader(files: list[Path], steps: list[Any]) -> None:
    for _ in DataLoader(Views(files, [transforms.Compose(steps)] * 2), BATCH, num_workers=1):
        pass


def torchvision_multi_crop(files: list[Path]) -> None:
    views = []
    for crop in (MULTI, LOCAL):
        cut = transforms.RandomResizedCrop(crop.size, crop.area, interpolation=CROP.interpolation)
        views += [transforms.Compose([cut, transforms.PILToTensor()])] * crop.views
    for _ in DataLoader(Views(files, views), BATCH, num_workers=1):
        pass


def ltssl_loader(files: list[Path], crop: Crop = TWO) -> None:
    images = StreamedSet(FoundFiles(Path("/"), map(str, files)), None)
    with closing(images.source(crop, torch.device("cpu"), 1)) as source:
        for _ in source.batches(torch.arange(len(images)), BATCH, 0):
            pass


def ltssl_full_decode(files: list[Path]) -> None:
    pixels = Picture.pixels
    with mock.patch.object(Picture, "pixels", lambda picture, _: pixels(picture, 1)):
        ltssl_loader(files)


def resave(files: list[Path], folder: Path, side: int) -> list[Path]:
    """Copies as JPEGs whose shorter side is `side`."""
    folder.mkdir()
    copies = [folder / f"{row}.jpg" for row in range(len(files))]
    for file, copy in zip(files, copies, strict=True):
        transforms.Resize(side, transforms.InterpolationMode.BICUBIC)(pil_loader(file)).save(copy, quality=90)
    return copies


def cpu_seconds(run: Callable[[], None]) -> float:
    before = sum(os.times()[:4])
    run()
    return sum(os.times()[:4]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=600, help="a round; files repeat if there are fewer")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--enlarge", type=int, metavar="SIDE", help="first resave with this shorter side")
    parser.add_argument("--multi-crop", action="store_true", help="add six 96 px crops, and only crop")
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    files = [folder / name for name in walk(folder) if is_image(folder, name)][: arguments.images]
    if not files:
        parser.error(f"{folder} holds no images")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    torch.multiprocessing.set_start_method("fork")  # Workers inherit the patch, and pay for no imports.
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.enlarge:
            files = resave(files, Path(scratch, "large"), arguments.enlarge)
        small = resave(files, Path(scratch, "small"), 256)
        files, small = (
            [paths[row % len(paths)] for row in range(arguments.images)] for paths in (files, small)
        )
        loaders = {
            "torchvision, full augmentation": partial(torchvision_loader, files, FULL_AUGMENTATION),
            "torchvision, crops only": partial(torchvision_loader, files, [CROP, transforms.PILToTensor()]),
            "ltssl, always full decode": partial(ltssl_full_decode, files),
            "ltssl": partial(ltssl_loader, files),
            "ltssl, from a cache of 256 px JPEGs": partial(ltssl_loader, small),
        }
        if arguments.multi_crop:
            loaders = {
                "torchvision, crops only": partial(torchvision_multi_crop, files),
                "ltssl": partial(ltssl_loader, files, MULTI),
            }
        rounds = np.array([[cpu_seconds(run) for run in loaders.values()] for _ in range(arguments.rounds)])
    print("| Loader | Images a second per core (range) | Speed-up |\n|---|---|---|")
    rates = arguments.images / rounds.T
    for name, rate in zip(loaders, rates, strict=True):
        gain = np.median(rate) / np.median(rates[0])
        print(f"| {name} | {np.median(rate):.0f} ({rate.min():.0f}-{rate.max():.0f}) | {gain:.1f}x |")


if __name__ == "__main__":
    main()
