"""Small pictures that a web page holds in itself."""

import base64
import io
from contextlib import closing

import torch
from PIL import Image

from ltssl.data.image_set import Crop, ImageSet
from ltssl.data.streaming.streamed_set import StreamedSet, opened


def thumbnail(images: ImageSet, row: int, side: int, quality: int = 80) -> str:
    """Return the data URL of one uncut image, at most `side` pixels wide and high."""
    if isinstance(images, StreamedSet):
        with opened(images.store, int(images.rows[row]), images.bit_depth) as picture:
            pixels = picture.pixels(max(picture.size) / side)
    else:
        with closing(images.subset([row]).source(Crop(side, square="pad"), torch.device("cpu"), 0)) as source:
            pixels = next(source.batches(torch.arange(1), 1, 0))[0].flatten(0, -3).permute(1, 2, 0).numpy()
    image, out = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((side, side))
    image.save(out, "JPEG", quality=quality, subsampling=0, optimize=True)
    return data_url(out.getvalue(), "jpeg")


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
