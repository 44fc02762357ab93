import os
from pathlib import Path

import pytest
import torch
import torchvision.transforms.functional as TF
from augment.references import by_pillow, levels_apart
from PIL import Image, ImageFilter
from scipy.stats import ks_2samp
from torchvision.transforms import RandomResizedCrop

from ltssl.augment.draws import CROP_DRAWS, crop_box, integer
from ltssl.augment.filters import gaussian_blur, resized_crop
from ltssl.augment.warps import centred_matrix, warp_bilinear

ASPECT = (3 / 4, 4 / 3)
INTERPOLATIONS = ("bilinear", "bicubic")


def crop_error(images, size, interpolation):
    box = crop_box(torch.rand(len(images), CROP_DRAWS), *images.shape[-2:], (0.08, 1), ASPECT)
    mode = TF.InterpolationMode(interpolation)
    expected = by_pillow(lambda picture, at: TF.resized_crop(picture, *at, [size] * 2, mode), images, box)
    return (resized_crop(images / 255, box, size, interpolation) - expected).abs() * 255


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize(("width", "size"), [(32, 32), (32, 48), (32, 9), (21, 16)])
def test_crop_matches_pillow_growing_and_shrinking(any_pictures, interpolation, width, size):
    assert crop_error(any_pictures[..., :width], size, interpolation).max() < 1.2


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_crop_of_photographs_to_224_matches_pillow(interpolation):
    files = sorted(Path(os.environ.get("LTSSL_DATA", "/nonexistent"), "imagenet-jpegs").glob("n0*"))[:6]
    if not files:
        pytest.skip("needs photographs under $LTSSL_DATA/imagenet-jpegs")
    for file in files:
        error = crop_error(TF.pil_to_tensor(Image.open(file).convert("RGB"))[None], 224, interpolation)
        # Pillow may filter the height first, and then clips a bicubic overshoot at other pixels.
        assert error.mean() < 0.4 and error.quantile(0.999) < 1.2


@pytest.mark.parametrize(
    ("shape", "area"), [((32, 32), (0.1, 1)), ((375, 500), (0.08, 1)), ((20, 90), (0.2, 1))], ids=str
)
def test_crop_boxes_are_distributed_as_torchvision_draws_them(shape, area):
    image = torch.empty(3, *shape)
    theirs = torch.tensor([RandomResizedCrop.get_params(image, area, ASPECT) for _ in range(2500)]).float()
    ours = crop_box(torch.rand(20000, CROP_DRAWS), *shape, area, ASPECT)

    def statistics(box):
        top, left, height, width = box.unbind(1)
        return top, left, height, width, height * width, height / width, top + height, left + width

    for a, b in zip(statistics(ours), statistics(theirs), strict=True):
        assert ks_2samp(a, b, method="asymp").pvalue > 0.001
    assert ours[:, :2].min() == 0
    assert (ours[:, :2] + ours[:, 2:]).amax(0).tolist() == list(shape)


@pytest.mark.parametrize(("shape", "aspect"), [((10, 100), ASPECT), ((101, 10), ASPECT), ((32, 32), (3, 4))])
def test_crop_that_never_fits_falls_back_as_torchvision_does(shape, aspect):
    expected = RandomResizedCrop.get_params(torch.empty(3, *shape), (0.9, 1), aspect)
    assert crop_box(torch.rand(5, CROP_DRAWS), *shape, (0.9, 1), aspect).tolist() == [list(expected)] * 5


def test_the_largest_noise_still_picks_a_valid_integer():
    counts = torch.arange(1, 5000)
    assert torch.equal(integer(torch.tensor(1.0).nextafter(torch.tensor(0.0)), counts), counts - 1)


def test_blur_matches_torchvision_at_each_rows_sigma(any_pictures):
    x, sigmas = any_pictures / 255, torch.linspace(0.1, 2, len(any_pictures))
    expected = [TF.gaussian_blur(image, 13, sigma) for image, sigma in zip(x, sigmas.tolist(), strict=True)]
    assert levels_apart(gaussian_blur(x, sigmas, 6), torch.stack(expected)) < 0.001


@pytest.mark.parametrize("sigma", [0.7, 1.0, 2.0])
def test_blur_sigma_is_the_radius_of_pillows_gaussian_blur(pictures, sigma):
    noise, inner = pictures[:3], (..., slice(6, -6), slice(6, -6))
    expected = by_pillow(lambda picture: picture.filter(ImageFilter.GaussianBlur(sigma)), noise)

    def error(ours):
        return (gaussian_blur(noise / 255, torch.full((3,), ours), 9) - expected)[inner].abs().mean()

    assert error(sigma) < min(error(sigma / 1.3), error(sigma * 1.3))


def test_blur_wider_than_the_image_keeps_a_flat_image_flat():
    x = torch.full((1, 3, 4, 4), 0.3)
    assert levels_apart(gaussian_blur(x, torch.tensor([5.0]), 15), x) < 0.001


def test_affine_matches_torchvision(any_pictures):
    x, count = any_pictures / 255, len(any_pictures)
    angle, shift = torch.rand(count) * 360 - 180, torch.rand(count, 2) * 12 - 6
    scale, shear = torch.rand(count) + 0.5, torch.rand(count) * 60 - 30
    bilinear = TF.InterpolationMode.BILINEAR
    rows = zip(x, angle.tolist(), shift.tolist(), scale.tolist(), shear.tolist(), strict=True)
    expected = torch.stack([TF.affine(*row, interpolation=bilinear) for row in rows])
    assert levels_apart(warp_bilinear(x, centred_matrix(32, angle, shift, scale, shear)), expected) < 0.01
