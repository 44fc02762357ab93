"""The views of cut-out objects."""

import pytest
import torch

from ltssl.augment import Augment
from ltssl.augment.randops import WARPS, operate
from ltssl.augment.warps import centred_matrix, stretched, warp_bilinear
from ltssl.catalog import docstrings
from ltssl.config import load_config


def on_background(background, height=6, width=30):
    """A dark bar in the middle of a square of 48 px."""
    image = torch.tensor(background, dtype=torch.uint8)[:, None, None].repeat(1, 48, 48)
    image[:, 24 - height // 2 : 24 + height // 2, 24 - width // 2 : 24 + width // 2] = 20
    return image[None]


def spread(weights):
    """The covariance of the coordinates (y, x), under `weights [H,W]`."""
    points = torch.cartesian_prod(*(torch.arange(float(side)) for side in weights.shape))
    return torch.cov(points.T, aweights=weights.flatten().clamp(min=0))


@pytest.mark.parametrize("background", [(255, 255, 255), (210, 150, 180)])
def test_the_object_turns_freely_and_whole_on_its_own_background(background):
    augment = Augment(**load_config("simclr_specimens")["augment"] | {"size": 48})
    views = augment.distort(on_background(background), 200)[:, 0] * 255
    rim = torch.cat([views[..., 0, :], views[..., -1, :], views[..., 0], views[..., -1]], -1)
    assert (rim - torch.tensor(background)[:, None]).abs().max() < 0.01
    axes = torch.stack([torch.linalg.eigh(spread(background[0] - view[0]))[1][:, 1] for view in views])
    assert torch.histc((axes[:, 0] / axes[:, 1]).atan().rad2deg(), 6, -90, 90).min() > 15


@pytest.mark.parametrize("recipe", ["specimens", "plankton_cpu"])
def test_no_method_brings_back_its_crops_or_colours(recipe):
    views = load_config("simclr_plankton_adapt")["augment"]
    shown = views.keys() - {"size", "mean", "std", "interpolation"}
    for method in docstrings("methods"):
        config = load_config(f"{method}_{recipe}")
        assert all(config["augment"][key] == views[key] for key in shown), method
        assert not any(config["method"].get(key) for key in ("second_view", "local_crops")), method


def test_a_stretch_changes_the_aspect_and_keeps_the_area_and_the_centre():
    x, zero = 1 - on_background((255, 255, 255), 16, 16) / 255, torch.zeros(1)
    matrix = stretched(centred_matrix(48, zero, torch.zeros(1, 2), zero + 1, zero), 48, torch.tensor([2.0]))
    view = warp_bilinear(x, matrix)[0, 0]
    assert (spread(view)[1, 1] / spread(view)[0, 0]).sqrt() == pytest.approx(2, rel=0.02)
    assert view.sum() == pytest.approx(x[0, 0].sum().item(), rel=0.02)
    torch.testing.assert_close(view, view.flip(0, 1))


def test_contrast_scales_the_difference_from_the_background():
    plain = dict(size=48, crop_area=None, jitter=0, grey=0, object_contrast=(0.5, 0.5))
    augment = Augment(**plain, scale=(1.5, 1.5))  # the object, a cross, then covers most of the border
    cross = on_background((200, 120, 60), 24, 40).minimum(on_background((200, 120, 60), 40, 24))
    view = augment.distort(cross, 1)[0, 0] * 255
    torch.testing.assert_close(view[:, 0, 0], torch.tensor([200.0, 120, 60]))
    torch.testing.assert_close(view[:, 24, 24], torch.tensor([110.0, 70, 40]))


def test_the_warps_of_bcl_and_of_evaluation_leave_no_dark_corners():
    x, number = torch.full((len(WARPS), 3, 16, 16), 0.8), torch.arange(len(WARPS))
    assert operate(x.clone(), number, torch.ones(len(x)), torch.rand(len(x), 2), "border").equal(x)
    augment = Augment(size=16, fill="border")
    images = (x * 255).byte()
    assert augment.light(images, torch.zeros(len(x), 3), 4, False).equal(augment.plain(images))
