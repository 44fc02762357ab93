import pytest
import torch
from augment.references import by_pillow, levels_apart
from PIL import Image, ImageDraw, ImageEnhance, ImageOps
from scipy.stats import chisquare

from ltssl.augment import RandOps, randops
from ltssl.augment.randops import OPERATIONS, operate
from ltssl.errors import UserError


def affine(picture, *matrix):
    return picture.transform(picture.size, Image.Transform.AFFINE, matrix)


def enhance(kind):
    return lambda picture, m: kind(picture).enhance(0.1 + 1.8 * m)


WARPS = {
    "shear_x": lambda picture, m: affine(picture, 1, 0.6 * m, 0, 0, 1, 0),
    "shear_y": lambda picture, m: affine(picture, 1, 0, 0, 0.6 * m, 1, 0),
    "translate_x": lambda picture, m: affine(picture, 1, 0, 0.66 * m * picture.width, 0, 1, 0),
    "translate_y": lambda picture, m: affine(picture, 1, 0, 0, 0, 1, 0.66 * m * picture.height),
    "rotate": lambda picture, m: picture.rotate(60 * m),
}
# With the tolerance in levels: Pillow truncates to 8 bits where we keep the fraction.
TONES = {
    "autocontrast": (lambda picture, m: ImageOps.autocontrast(picture), 1.001),
    "invert": (lambda picture, m: ImageOps.invert(picture), 0.001),
    "equalize": (lambda picture, m: ImageOps.equalize(picture), 0.001),
    "solarize": (lambda picture, m: ImageOps.solarize(picture, 110 * m), 0.001),
    "posterize": (lambda picture, m: ImageOps.posterize(picture, int(4 + 4 * m)), 0.001),
    "contrast": (enhance(ImageEnhance.Contrast), 1.5),
    "colour": (enhance(ImageEnhance.Color), 1.5),
    "brightness": (enhance(ImageEnhance.Brightness), 1.001),
    "sharpness": (enhance(ImageEnhance.Sharpness), 1.5),
}


def run(name, images, magnitude, noise):
    return operate(images / 255, torch.full((len(images),), OPERATIONS.index(name)), magnitude, noise)


def at_many_magnitudes(images):
    magnitude = torch.cat([torch.zeros(len(images)), torch.ones(len(images)), torch.rand(3 * len(images))])
    return images.repeat(5, 1, 1, 1), magnitude, torch.rand(len(magnitude), 2)


def test_all_fifteen_operations_have_a_reference():
    assert sorted(OPERATIONS) == sorted([*WARPS, *TONES, "cutout"])
    assert len(OPERATIONS) == 15


@pytest.mark.parametrize("name", WARPS)
def test_warp_picks_the_pixels_that_pillow_picks(any_pictures, name):
    images, magnitude, noise = at_many_magnitudes(any_pictures)
    magnitude *= 0.999  # A shear of exactly 0.6 puts every fifth row's sources on an edge.
    expected = by_pillow(WARPS[name], images, torch.where(noise[:, 0] < 0.5, -magnitude, magnitude))
    # Pillow steps in 16.16 fixed point, so a source on the edge between two pixels can go either way.
    assert (run(name, images, magnitude, noise) != expected).any(1).float().mean() < 0.001


@pytest.mark.parametrize("name", TONES)
def test_tone_operation_matches_pillow(any_pictures, name):
    images, magnitude, noise = at_many_magnitudes(any_pictures)
    reference, tolerance = TONES[name]
    assert (
        levels_apart(run(name, images, magnitude, noise), by_pillow(reference, images, magnitude)) < tolerance
    )


def test_cutout_paints_the_square_that_pillow_draws(any_pictures):
    def paint(picture, m, centre):
        side = round(0.4 * m * 32)
        left, top = (round(32 * share - side / 2) for share in centre)
        if side:
            ImageDraw.Draw(picture).rectangle((left, top, left + side - 1, top + side - 1), (125, 123, 114))
        return picture

    images, magnitude, noise = at_many_magnitudes(any_pictures)
    expected = by_pillow(paint, images, magnitude, noise)
    assert levels_apart(run("cutout", images, magnitude, noise), expected) < 0.001


def test_autocontrast_does_not_amplify_rounding_noise_in_a_flat_image():
    images = 100 + 1e-4 * torch.randn(1, 3, 8, 8)
    assert levels_apart(run("autocontrast", images, torch.ones(1), torch.rand(1, 2)), images / 255) < 0.001


@pytest.fixture
def turns(monkeypatch):
    """The arguments of each turn of `RandOps`, in order."""
    seen = []

    def spy(x, *drawn):
        seen.append(drawn[:3])
        return operate(x, *drawn)

    monkeypatch.setattr(randops, "operate", spy)
    return seen


def test_operations_are_uniform_independent_and_follow_each_rows_probability(turns):
    probability = torch.tensor([0.0, 0.3, 1.0]).repeat(6000)
    RandOps(2)(torch.rand(18000, 3, 3, 3), probability, torch.rand(18000, 2))
    (first, _, noise), (second, _, _) = turns
    applied = (torch.stack([first, second]) >= 0).float().view(2, -1, 3)
    assert applied[..., 0].max() == 0 and applied[..., 2].min() == 1
    assert applied[..., 1].mean().item() == pytest.approx(0.3, abs=0.02)
    assert applied[..., 1].prod(0).mean().item() == pytest.approx(0.09, abs=0.02)
    assert chisquare((first * 15 + second)[2::3].bincount(minlength=225)).pvalue > 0.001
    assert chisquare((first * 2 + (noise[:, 0] < 0.5))[first >= 0].bincount(minlength=30)).pvalue > 0.001


def test_turns_compose_with_their_own_magnitudes_and_rows_do_not_mix(pictures, turns):
    x, magnitude = pictures.repeat(4, 1, 1, 1) / 255, torch.rand(64, 3)
    ours = RandOps(3)(x, torch.full((64,), 0.8), magnitude)
    for row, image in enumerate(x.split(1)):
        for turn, (number, _, noise) in enumerate(turns):
            image = operate(image, number[[row]], magnitude[[row], turn], noise[[row]])
        assert levels_apart(ours[[row]], image) < 0.001


def test_input_is_kept_and_rows_at_probability_zero_pass_through():
    x = torch.rand(200, 3, 8, 8)
    before = x.clone()
    out = RandOps(2)(x, torch.tensor([0.0, 1.0]).repeat(100), torch.rand(200, 2))
    assert torch.equal(x, before) and torch.equal(out[::2], x[::2])
    assert (out[1::2] != x[1::2]).flatten(1).any(1).float().mean() > 0.9
    assert out.min() >= 0 and out.max() <= 1


def test_a_count_below_one_is_refused():
    with pytest.raises(UserError, match="1 or more"):
        RandOps(0)
