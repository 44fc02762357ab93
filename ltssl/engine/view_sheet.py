"""A sheet of training images beside the views that evaluation and training make of them."""

import warnings
from contextlib import closing
from pathlib import Path

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from ltssl.augment import Augment
from ltssl.config import Config
from ltssl.data import Crop, ImageSet, Splits
from ltssl.data.streaming.streamed_set import StreamedSet, opened
from ltssl.formats.figures import save_figure
from ltssl.plots import style

_IMAGES, _VIEWS = 8, 6
_SIDE = 256  # px that an original needs on the sheet
_LETTERS = 28  # in a line of a caption


def draw_views(config: Config, splits: Splits, path: Path) -> None:
    """Draw a row for each of some images: uncut, as evaluation sees it, and as training does."""
    augment = Augment(**config["augment"])
    torch.manual_seed(config["seed"])
    images = splits.train.subset(torch.randperm(len(splits.train))[:_IMAGES])
    whole = _load(images, Crop.of(augment.but(crop_area=None)), config["seed"])
    plain = augment.plain(whole if images.resident else whole[0]) * augment.channel_std + augment.channel_mean
    views = augment.distort(_load(images, Crop.of(augment, _VIEWS), config["seed"]), _VIEWS)
    square = "squash" if images.resident and augment.square == "crop" else augment.square
    titles = ["Original", f"Evaluation\n{square}, {augment.size} px", *["Training"] * _VIEWS]
    with style.applied(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(1.2 * len(titles) + 2, 1.2 * len(images) + 0.4), layout="constrained")
        grid = figure.subplots(len(images), len(titles), squeeze=False)
        for row, (cells, name) in enumerate(zip(grid, images.names(), strict=True)):
            original, (width, height) = _original(images, row)
            for axes, image in zip(cells, [original, plain[row], *views[:, row]], strict=True):
                _show(axes, image)
            label = "no label" if images.labels is None else splits.class_names[images.labels[row]]
            lines = [label, *([] if images.resident else [name]), f"{width} × {height} px"]
            cells[0].set_ylabel("\n".join(map(_shortened, lines)), rotation=0, ha="right", va="center")
        grid[0, 0].set_anchor("N")  # or the title of a wide image would sit lower
        for axes, title in zip(grid[0], titles, strict=True):
            axes.set_title(title)
        save_figure(figure, path, dpi=100)


def _load(images: ImageSet, crop: Crop, seed: int) -> Tensor:
    with closing(images.source(crop, torch.device("cpu"), 0)) as source:
        return next(source.batches(torch.arange(len(images)), len(images), seed))[0]


def _original(images: ImageSet, row: int) -> tuple[Tensor, tuple[int, int]]:
    """An uncut image in [0, 1], and its own width and height."""
    if isinstance(images, StreamedSet):
        with opened(images.store, int(images.rows[row]), images.bit_depth) as picture:
            pixels = picture.pixels(max(picture.size) / _SIDE)
        return torch.from_numpy(pixels).permute(2, 0, 1) / 255, picture.size
    image = _load(images.subset([row]), Crop(_SIDE, square="pad"), 0).flatten(0, -3)
    return image / 255, (image.shape[2], image.shape[1])


def _show(axes: Axes, image: Tensor) -> None:
    axes.imshow(image.permute(1, 2, 0).clamp(0, 1).numpy())
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="0.7")


def _shortened(text: str) -> str:
    return style.wrap(text if len(text) <= _LETTERS else f"…{text[1 - _LETTERS :]}", _LETTERS)
