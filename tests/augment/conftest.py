import io
import os
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
import torch
from PIL import Image


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def synthetic_pictures():
    """Noise, smooth colour fields, and the images on which formulas divide by zero."""
    generator = torch.Generator().manual_seed(1)
    noise = torch.rand(3, 3, 32, 32, generator=generator)
    coarse = torch.rand(6, 3, 5, 5, generator=generator)
    smooth = torch.nn.functional.interpolate(coarse, size=32, mode="bicubic").clamp(0, 1)
    black = torch.zeros(1, 3, 32, 32)
    flat = black + torch.tensor([0.2, 0.7, 0.4])[:, None, None]
    speck = black + 0.5
    speck[..., :3, :3] = 0.1
    dull, greys = 0.4 + 0.05 * smooth[:1], smooth[1:2, :1].expand(1, 3, 32, 32)
    every = [noise, smooth, black, black + 1, flat, speck, dull, greys, noise[:1].round()]
    return (torch.cat(every) * 255).round().byte()


def cifar_pictures():
    files = sorted(Path(os.environ.get("LTSSL_DATA", "/nonexistent"), "cifar100").rglob("*test*.parquet"))
    if not files:
        pytest.skip("needs CIFAR-100 as parquet under $LTSSL_DATA/cifar100")

    rows = next(pyarrow.parquet.ParquetFile(files[0]).iter_batches(48, columns=["img"])).to_pylist()
    images = np.stack([Image.open(io.BytesIO(row["img"]["bytes"])).convert("RGB") for row in rows])
    return torch.from_numpy(images).permute(0, 3, 1, 2).contiguous()


@pytest.fixture(scope="session")
def pictures():
    """Uint8 [16,3,32,32]."""
    return synthetic_pictures()


@pytest.fixture(scope="session", params=[synthetic_pictures, cifar_pictures], ids=["synthetic", "cifar"])
def any_pictures(request):
    return request.param()
