import io

import cv2
import numpy as np
import pytest
import torch
from PIL import ExifTags, Image, ImageOps
from scipy.stats import ks_2samp
from torchvision.transforms import CenterCrop, InterpolationMode, RandomResizedCrop, Resize

from ltssl.data import Crop
from ltssl.data.decode import BrokenImage, Picture, peak_of, upright_rgb
from ltssl.data.streaming import crops
from ltssl.data.streaming.crops import cut_views, random_box


def scene(size=(48, 32)):
    small = np.random.default_rng(0).integers(0, 256, (4, 6, 3), dtype=np.uint8)
    return Image.fromarray(small).resize(size, Image.Resampling.BICUBIC)


def encode(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def error(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape
    return np.abs(found.astype(int) - expected).mean()


def views(encoded, crop, seed=0, index=0):
    out = torch.empty(crop.views, 3, crop.size, crop.size, dtype=torch.uint8)
    cut_views(Picture(encoded), crop, seed, index, out)
    return out.permute(0, 2, 3, 1).numpy()


@pytest.mark.parametrize(
    "mode, format",
    [("L", "JPEG"), ("CMYK", "JPEG"), ("RGBA", "PNG"), ("LA", "PNG"), ("P", "PNG"), ("P", "GIF")]
    + [("1", "PNG"), ("RGB", "BMP"), ("RGB", "WEBP"), ("CMYK", "TIFF")],
)
def test_colour_modes(mode, format):
    image = scene().convert(mode)
    encoded = encode(image, format, quality=100) if format != "TIFF" else encode(image, format)
    assert error(Picture(encoded).pixels(), image.convert("RGB")) < (5 if format == "WEBP" else 1)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
def test_16_bit_is_scaled_and_not_clipped(format):
    grey = scene().convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert error(Picture(encode(deep, format)).pixels(), grey.convert("RGB")) == 0


def test_transparency_shows_white():
    image = Image.fromarray(np.array([[[9, 9, 9, 0], [0, 0, 0, 128], [9, 8, 7, 255]]], np.uint8))
    assert Picture(encode(image, "PNG")).pixels().tolist() == [[[255] * 3, [127] * 3, [9, 8, 7]]]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_exif_orientation(format):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        encoded = encode(scene(), format, exif=exif)
        expected, picture = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded))), Picture(encoded)
        assert picture.size == expected.size == ((32, 48) if orientation > 4 else (48, 32))
        assert error(picture.pixels(), expected) == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize("exif", [b"Exif\0\0II*\0\x08\0\0\0\xff\xff", b"Exif\0\0nonsense"])
def test_damaged_metadata_does_not_matter(format, exif):
    clean = Picture(encode(scene(), format)).pixels()
    assert error(Picture(encode(scene(), format, exif=exif)).pixels(), clean) == 0


def test_broken_images_give_a_reason():
    jpeg, png = encode(scene((200, 200)), "JPEG"), encode(scene(), "PNG")
    for content, reason in [
        (b"", "empty"),
        (b"<html>Not found</html>", "no image format"),
        (jpeg[: len(jpeg) // 2], "truncated"),
        (png[: len(png) // 2], "truncated"),
        (encode(Image.new("F", (4, 4)), "TIFF"), "neither 8-bit nor 16-bit"),
    ]:
        with pytest.raises(BrokenImage, match=reason):
            Picture(content).pixels(spare=8)


def test_a_jpeg_is_never_decoded_smaller_than_needed():
    encoded = encode(scene((320, 160)), "JPEG")
    widths = [Picture(encoded).pixels(spare).shape[1] for spare in (0.5, 1.99, 2, 7.9, 1000)]
    assert widths == [320, 320, 160, 80, 40]


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize("size, tolerance", [((101, 75), 0.3), ((20, 47), 0.3), ((1203, 901), 2.5)])
def test_views_agree_with_torchvision_and_pillow(size, tolerance, interpolation):
    """The large image decodes at a reduced size, which moves a box by up to half an output pixel."""
    encoded = encode(scene(size), "JPEG", quality=95, subsampling=0)
    image, mode = Image.open(io.BytesIO(encoded)), InterpolationMode(interpolation)
    (centre,) = views(encoded, Crop(56, interpolation=interpolation))
    assert error(centre, CenterCrop(56)(Resize(64, mode)(image))) < tolerance
    crop, rng = Crop(56, 3, (0.08, 1), interpolation=interpolation), np.random.default_rng([5, 7])
    for view in views(encoded, crop, seed=5, index=7):
        x, y, w, h = random_box(*size, crop.area, crop.aspect, rng)
        assert error(view, Resize((56, 56), mode)(image.crop((x, y, x + w, y + h)))) < tolerance


@pytest.mark.parametrize("size", [(1, 1), (1, 300), (300, 2)])
def test_slivers(size):
    encoded = encode(Image.new("RGB", size, (90, 90, 90)), "JPEG")
    for crop in (Crop(8), Crop(8, 2, (0.08, 1))):
        assert (views(encoded, crop) == 90).all()


@pytest.mark.parametrize("size", [(500, 375), (60, 500)])
def test_boxes_are_distributed_as_torchvision_draws_them(size):
    torch.manual_seed(0)
    rng, settings, blank = np.random.default_rng(0), ((0.08, 1), (3 / 4, 4 / 3)), Image.new("L", size)
    ours = np.array([random_box(*size, *settings, rng) for _ in range(2000)])
    theirs = np.array([RandomResizedCrop.get_params(blank, *settings) for _ in range(2000)])[:, [1, 0, 3, 2]]
    assert ks_2samp(ours, theirs).statistic.max() < 0.06


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [1, 3])
def test_twelve_bit_values_in_a_16_bit_file(suffix, channels):
    values = np.random.default_rng(0).integers(4096, size=(9, 7, channels)).astype(np.uint16)
    encoded = cv2.imencode(suffix, values[..., ::-1])[1].tobytes()
    expected = np.broadcast_to(values // 16, (9, 7, 3))
    assert peak_of(encoded) == values.max() and Picture(encoded).pixels().max() < 16
    assert error(Picture(encoded, 12).pixels(), expected) == 0
    assert error(upright_rgb(Image.open(io.BytesIO(encoded)), 12), expected) == 0
    assert error(Picture(encoded, 10).pixels(), np.broadcast_to(np.minimum(values // 4, 255), (9, 7, 3))) == 0


def test_the_bit_depth_leaves_8_bit_files_alone():
    picture = Picture(encoded := encode(scene(), "PNG"), 12)
    assert peak_of(encoded) == 0 and error(picture.pixels(), scene()) == 0


@pytest.mark.parametrize("size", [(3, 901), (1000, 4), (1, 30_000)])
def test_a_thin_image_is_cropped_before_it_is_resized(size, monkeypatch):
    image, resized, resize = scene(size), [], crops._resize
    monkeypatch.setattr(crops, "_resize", lambda *given: resized.append(max(given[1])) or resize(*given))
    found = views(encode(image, "PNG"), Crop(14))[0]
    assert error(found, CenterCrop(14)(Resize(16)(image))) < 1 and max(resized) < 16 * 102


def test_a_large_colour_profile_is_no_obstacle():
    encoded = encode(scene(), "PNG", icc_profile=bytes(range(256)) * 6000)
    assert error(Picture(encoded).pixels(), scene()) == 0
    with pytest.raises(ValueError, match="too large"):  # the user's own Pillow keeps its limit
        Image.open(io.BytesIO(encoded))


def test_the_pixel_limit_is_stated():
    with pytest.raises(BrokenImage, match="exceeds the limit of 178,956,970 pixels"):
        Picture(b"P5 13400 13400 255 ")
