"""Turning an image file of any common kind into upright RGB pixels."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

# Not `ImageOps.exif_transpose`, which also rewrites the EXIF block and fails on a damaged one.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)


class BrokenImage(Exception):
    """The bytes are no usable image. The message says why."""


class Picture:
    """An encoded image whose `size` is known before the costly part of decoding."""

    def __init__(self, encoded: bytes) -> None:
        if not encoded:
            raise BrokenImage("it is empty")
        with _decoding():
            self._image = Image.open(io.BytesIO(encoded))
            if self._image.format not in ("JPEG", "MPO"):
                self._image.load()  # A TIFF turns itself upright here, and drops the tag.
        self._orientation = _orientation(self._image)
        width, height = self._image.size
        self.size = (height, width) if self._orientation in _SIDEWAYS else (width, height)

    def pixels(self, spare: float = 1) -> NDArray[np.uint8]:
        """RGB [H,W,3]. A JPEG with `spare` times the resolution needed decodes at 1/2, 1/4 or 1/8."""
        image: Image.Image = self._image
        with _decoding():
            shrink = max(factor for factor in (1, 2, 4, 8) if factor <= max(1, min(spare, *self.size)))
            if shrink > 1:
                image.draft(None, (image.width // shrink, image.height // shrink))
            return np.array(_turned(_rgb(image), self._orientation))


def upright_rgb(image: Image.Image) -> Image.Image:
    """An open image as `Picture` decodes it at full size."""
    image.load()
    return _turned(_rgb(image), _orientation(image))


def _orientation(image: Image.Image) -> int:
    with suppress(BrokenImage), _decoding():  # Damaged metadata leaves the picture as it is stored.
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    return 1


def _turned(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else image


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these to white.
        values = np.asarray(image)
        if image.mode == "F" or values.min() < 0 or values.max() > 0xFFFF:
            raise BrokenImage("its pixels are neither 8-bit nor 16-bit unsigned integers")
        image = Image.fromarray((values >> 8).astype(np.uint8))
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # About damaged metadata, at every epoch.
            yield
    except UnidentifiedImageError:
        raise BrokenImage("it is in no image format that Pillow reads") from None
    except Exception as error:  # Pillow's decoders raise a dozen types for damaged files.
        raise BrokenImage(str(error) or type(error).__name__) from None
