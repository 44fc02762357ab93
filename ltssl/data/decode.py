"""Turning an image file of any common kind into upright RGB pixels."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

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
FULL_DEPTH = 16


class BrokenImage(Exception):
    """The bytes are no usable image. The message says why."""


class Picture:
    """An encoded image whose `size` is known before the costly part of decoding.

    The values of a 16-bit file fill its lowest `bit_depth` bits. Greater ones become white.
    """

    def __init__(self, encoded: bytes, bit_depth: int = FULL_DEPTH) -> None:
        if not encoded:
            raise BrokenImage("it is empty")
        self._bit_depth = bit_depth
        with _decoding():
            self._image = Image.open(io.BytesIO(encoded))
            self._deep = encoded if _has_deep_colour(self._image) else None
            if self._image.format not in ("JPEG", "MPO"):
                self._image.load()  # A TIFF turns itself upright here, and drops the tag.
        self._orientation = _orientation(self._image)
        width, height = self._image.size
        self.size = (height, width) if self._orientation in _SIDEWAYS else (width, height)

    def pixels(self, spare: float = 1) -> NDArray[np.uint8]:
        """Decode to RGB [H,W,3]. A JPEG with `spare` times the resolution needed shrinks by 2, 4 or 8."""
        image: Image.Image = self._image
        with _decoding():
            shrink = max(factor for factor in (1, 2, 4, 8) if factor <= max(1, min(spare, *self.size)))
            if shrink > 1:
                image.draft(None, (image.width // shrink, image.height // shrink))
            return np.array(_turned(_rgb(image, self._bit_depth, self._deep), self._orientation))


def peak_of(encoded: bytes) -> int:
    """Return the largest value in a 16-bit image, and 0 for any other file."""
    if encoded.startswith(b"\xff\xd8") or (encoded.startswith(b"\x89PNG") and encoded[24:25] != b"\x10"):
        return 0  # most files, told at a glance
    with suppress(Exception), Image.open(io.BytesIO(encoded)) as image:  # `Picture` names the fault
        if _has_deep_colour(image):
            return int(_deep_colour(encoded).max())
        if image.mode.startswith("I") and 0 <= (peak := int(np.asarray(image).max())) <= 0xFFFF:
            return peak
    return 0


def depth_of(peaks: NDArray[np.integer]) -> int:
    """Return the bits that images with these `peaks` use."""
    return max(8, int(peaks.max()).bit_length()) if peaks.any() else FULL_DEPTH


def upright_rgb(image: Image.Image, bit_depth: int = FULL_DEPTH) -> Image.Image:
    """Convert an image that was just opened, as `Picture` decodes it at full size."""
    deep = None
    if bit_depth < FULL_DEPTH and _has_deep_colour(image) and (file := getattr(image, "fp", None)):
        file.seek(0)
        deep = file.read()
    image.load()
    return _turned(_rgb(image, bit_depth, deep), _orientation(image))


def _has_deep_colour(image: Image.Image) -> bool:
    """Say whether an image that is not yet loaded has 16-bit colours, which Pillow would cut to 8."""
    tiles = getattr(image, "tile", None)
    return bool(image.format in ("PNG", "TIFF") and "RGB" in image.mode and tiles and ";16" in str(tiles[0]))


def _deep_colour(encoded: bytes) -> NDArray[np.integer]:
    import cv2

    values = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise BrokenImage("its 16-bit colours cannot be decoded")
    return np.asarray(values[..., 2::-1], np.uint16)


def _orientation(image: Image.Image) -> int:
    with suppress(BrokenImage), _decoding():  # Damaged metadata leaves the picture as it is stored.
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    return 1


def _turned(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else image


def _eight_bits(values: NDArray[np.integer], bit_depth: int) -> Image.Image:
    return Image.fromarray(np.minimum(values >> bit_depth - 8, 255).astype(np.uint8))


def _rgb(image: Image.Image, bit_depth: int, deep: bytes | None) -> Image.Image:
    if deep and bit_depth < FULL_DEPTH:
        image = _eight_bits(_deep_colour(deep), bit_depth)
    elif image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these to white.
        values = np.asarray(image)
        if image.mode == "F" or values.min() < 0 or values.max() > 0xFFFF:
            raise BrokenImage("its pixels are neither 8-bit nor 16-bit unsigned integers")
        image = _eight_bits(values, bit_depth)
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


@contextmanager
def _decoding() -> Iterator[None]:
    # Pillow refuses a PNG whose colour profile or comment takes over 1 MB. Its limit on their sum stays.
    usual, PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY
    try:
        with warnings.catch_warnings(action="ignore"):  # About damaged metadata, at every epoch.
            yield
    except Image.DecompressionBombError:
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        raise BrokenImage(f"it exceeds the limit of {limit:,} pixels, and must be shrunk or cut up") from None
    except UnidentifiedImageError:
        raise BrokenImage("it is in no image format that Pillow reads") from None
    except Exception as error:  # Pillow's decoders raise a dozen types for damaged files.
        raise BrokenImage(str(error) or type(error).__name__) from None
    finally:
        PngImagePlugin.MAX_TEXT_CHUNK = usual
