"""A sheet of training images beside the views that the augmentation makes of them."""

from contextlib import closing
from pathlib import Path

import torch
from PIL import Image
from torchvision.utils import make_grid

from ltssl.augment import Augment
from ltssl.config import Config
from ltssl.data import Crop, Splits
from ltssl.formats.figures import save_sheet

_IMAGES, _VIEWS = 8, 7
_SIDE = 96  # smaller images are enlarged to about this


def draw_views(config: Config, splits: Splits, path: Path) -> None:
    """One row for each image: first as evaluation sees it, then as training does."""
    augment = Augment(**config["augment"])
    torch.manual_seed(config["seed"])
    rows = torch.randperm(len(splits.train))[:_IMAGES]

    def load(crop: Crop) -> torch.Tensor:
        with closing(splits.train.source(crop, torch.device("cpu"), 0)) as source:
            return next(source.batches(rows, len(rows), config["seed"]))[0]

    whole = load(Crop.of(augment.but(crop_area=None)))
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in (augment.mean, augment.std))
    plain = augment.plain(whole[0] if whole.dim() == 5 else whole) * std + mean
    crop = Crop.of(augment, _VIEWS)
    cells = torch.cat([plain[None], augment.distort(load(crop), _VIEWS)]).transpose(0, 1).flatten(0, 1)
    cells = torch.nn.functional.interpolate(cells, scale_factor=max(_SIDE // augment.size, 1))
    grid = make_grid(cells, nrow=_VIEWS + 1, padding=4, pad_value=1).mul(255).round().clamp(0, 255)
    save_sheet(Image.fromarray(grid.byte().permute(1, 2, 0).numpy()), path)
