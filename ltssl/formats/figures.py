"""Figures name ltssl as their maker, so that it can tell them from a user's."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import ExifTags, Image

from ltssl.errors import UserError
from ltssl.files import atomic, check_output, explaining_write
from ltssl.logs import warn_once

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RASTER = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")
VECTOR = (".pdf", ".svg", ".eps", ".ps")
_MAKER = "ltssl"
_PDF = b"%PDF-1.4\n%\xac\xdc \xab\xba\n"  # Matplotlib's own. A paper that includes a figure has its mark too.

# The first two releases left no mark. Their plots have these names, and these widths in tenths of an inch.
_UNMARKED = {
    r"curves|nmi|prior|sweep_\w+": (52, 76, 114),
    "per_class": (52, 84, 126),
    "embedding": (52, 92, 138),
    "toy-embedding": (90,),
    "toy-linear": (110,),
}


def check_figure(path: Path, overwrite: bool, suffixes: tuple[str, ...] = RASTER + VECTOR) -> None:
    """Stop unless a figure can be written to `path`."""
    if path.suffix.lower() not in suffixes:
        raise UserError(f"Cannot write {path}: it names no format. End it in {', '.join(suffixes)}.")
    check_output(path, is_figure, overwrite)


def save_figure(figure: "Figure", path: Path, **options: Any) -> None:
    suffix = path.suffix.lower()
    mark: dict[str, Any] = (
        {"metadata": {"Creator": _MAKER}} if suffix in VECTOR else {"pil_kwargs": {"exif": _exif()}}
    )
    with explaining_write(path), atomic(path) as partial, _explaining_glyphs():
        figure.savefig(partial, format=suffix[1:], **mark, **options)


@contextmanager
def _explaining_glyphs() -> Iterator[None]:
    """Replace Matplotlib's warning for each character that no font has with one plain sentence."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    for it in caught:
        if re.match("Glyph |Matplotlib currently does not support", str(it.message)):
            warn_once(
                "Some names have characters that the font lacks, so figures show boxes for them. Name a font "
                "that has them under `font.family` in your matplotlibrc."
            )
        else:
            warnings.warn_explicit(it.message, it.category, it.filename, it.lineno)


def _exif() -> bytes:
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = _MAKER
    return exif.tobytes()


def is_figure(path: Path) -> bool:
    if path.suffix.lower() in RASTER:
        with Image.open(path) as image:
            # A PNG's own `getexif` would decode the pixels.
            if Image.Image.getexif(image).get(ExifTags.Base.Software) == _MAKER:
                return True
            return "Matplotlib" in image.info["Software"] and _is_unmarked(
                path, image.width / image.info["dpi"][0]
            )
    content = path.read_bytes()
    if not content.startswith(_PDF):
        return bool(re.search(rb"<dc:title>ltssl</dc:title>|%%Creator: ltssl\n", content[:1000]))
    box = re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", content)
    return b"/Creator (ltssl)" in content or bool(box and _is_unmarked(path, float(box[1]) / 72))


def _is_unmarked(path: Path, inches: float) -> bool:
    paired = all(path.with_suffix(suffix).exists() for suffix in (".png", ".pdf"))
    return paired and any(
        re.fullmatch(name, path.stem) and round(inches * 10) in widths for name, widths in _UNMARKED.items()
    )
