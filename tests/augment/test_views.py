import json

import pytest
import torch
import torchvision.transforms.functional as TF
from augment.references import by_pillow, levels_apart
from scipy.stats import chisquare, kstest

from ltssl.arguments import complete
from ltssl.augment import Augment, colour, views
from ltssl.errors import UserError


def only(**stages):
    return Augment(**{"crop_area": None, "flip": 0, "jitter": 0, "grey": 0, **stages})


def copies(count, side=4):
    return torch.randint(40, 200, (1, 3, side, side), dtype=torch.uint8).expand(count, -1, -1, -1)


def spy_on(monkeypatch, module, name):
    calls, real = [], getattr(module, name)

    def spy(*args, **kwargs):
        calls.append((args, kwargs))
        return real(*args, **kwargs)

    monkeypatch.setattr(module, name, spy)
    return calls


def is_uniform(values, low, high):
    return kstest(values, "uniform", (low, high - low)).pvalue > 0.001


def test_forward_is_the_normalised_distortion(pictures):
    augment = Augment(size=24, interpolation="bicubic", blur=0.5, mean=(0.1, 0.2, 0.3), std=(0.5, 1, 2))
    torch.manual_seed(3)
    out = augment(pictures, 3)
    torch.manual_seed(3)
    distorted = augment.distort(pictures, 3)
    assert out.shape == (3, 16, 3, 24, 24) and out.dtype == torch.float32 and out.is_contiguous()
    assert distorted.min() >= 0 and distorted.max() <= 1
    torch.testing.assert_close(out, TF.normalize(distorted, augment.mean, augment.std))
    assert torch.equal(out, augment.normalize(distorted))


def test_each_view_comes_from_the_image_at_its_position():
    images = torch.arange(0, 250, 25, dtype=torch.uint8)[:, None, None, None].expand(-1, 3, 12, 20)
    out = Augment(size=8, jitter=0, blur=0.5).distort(images, 3)
    assert levels_apart(out, (images[:, :, :8, :8] / 255).expand(3, -1, -1, -1, -1)) < 0.001


def test_views_cropped_by_workers_are_not_cropped_again(pictures):
    cropped = pictures.view(4, 4, 3, 32, 32)
    assert torch.equal(Augment(flip=1, jitter=0, grey=0).distort(cropped), TF.hflip(cropped) / 255)


def test_channels_last_input_gives_the_same_views_and_is_left_alone(pictures):
    strided = pictures.contiguous(memory_format=torch.channels_last)
    torch.manual_seed(3)
    expected = Augment()(pictures)
    torch.manual_seed(3)
    assert torch.equal(Augment()(strided), expected)
    assert torch.equal(strided, pictures)


@pytest.mark.parametrize(
    "stage",
    [
        {"jitter": 1},
        {"blur": 1, "blur_sigma": (0.5, 2)},
        {"rotate": 20},
        {"translate": 0.2},
        {"scale": (0.8, 1.2)},
        {"shear": 10},
        {"gamma": (0.5, 2)},
        {"crop_area": (0.1, 1)},
    ],
    ids=lambda stage: next(iter(stage)),
)
def test_copies_of_one_image_differ_in_every_sample_and_view(stage):
    assert len(only(**stage).distort(copies(8, 32), 3).flatten(0, 1).unique(dim=0)) == 24


@pytest.mark.parametrize("stage", ["flip", "jitter", "grey", "blur"])
def test_a_stage_applies_at_its_probability_independently_per_view_and_sample(stage):
    images = copies(6000)
    out = only(size=4, blur_sigma=(1, 2), **{stage: 0.3}).distort(images)
    changed = (out != images / 255).flatten(2).any(2).float()
    assert changed.mean().item() == pytest.approx(0.3, abs=0.015)
    assert (changed[0] * changed[1]).mean().item() == pytest.approx(0.09, abs=0.015)
    assert (changed[:, 1:] * changed[:, :-1]).mean().item() == pytest.approx(0.09, abs=0.015)


def test_default_flip_jitter_and_grey_are_drawn_independently_of_each_other(monkeypatch):
    rows, jitters = spy_on(monkeypatch, views, "on_rows"), spy_on(monkeypatch, colour, "jitter")
    Augment(size=4).distort(copies(4000))
    flipped, greyed, jittered = (args[1] for args, _ in (*rows, *jitters))
    shares = torch.tensor([[0.5, 0.5], [0.2, 0.8], [0.8, 0.2]], dtype=torch.float64)
    expected = torch.cartesian_prod(*shares).prod(1) * 8000
    assert chisquare((4 * flipped + 2 * jittered + greyed).bincount(), expected).pvalue > 0.001


def test_jitter_draws_every_order_and_torchvisions_ranges(monkeypatch):
    calls = spy_on(monkeypatch, colour, "jitter")
    only(size=4, jitter=1, jitter_strength=(0.4, 1.5, 0.2, 0.1)).distort(copies(3000))
    (_, _, order, amounts), _ = calls[0]
    orders, counts = order.unique(dim=0, return_counts=True)
    assert len(orders) == 24 and chisquare(counts).pvalue > 0.001
    for column, span in zip(amounts.T, [(0.6, 1.4), (0, 2.5), (0.8, 1.2), (-0.1, 0.1)], strict=True):
        assert is_uniform(column, *span)
    assert (amounts.T.corrcoef() - torch.eye(4)).abs().max() < 0.05


def test_affine_gamma_and_blur_draw_within_their_ranges(monkeypatch):
    affines, gammas = spy_on(monkeypatch, views, "centred_matrix"), spy_on(monkeypatch, colour, "gamma")
    blurs = spy_on(monkeypatch, views, "gaussian_blur")
    stages = {
        "rotate": 20,
        "translate": 0.25,
        "scale": (0.8, 1.1),
        "shear": 9,
        "gamma": (0.5, 2),
        "blur": 0.5,
    }
    only(size=8, **stages).distort(copies(2000, 8))
    drawn = affines[0][1]
    assert is_uniform(drawn["angle"], -20, 20) and is_uniform(drawn["shear"], -9, 9)
    assert is_uniform(drawn["shift"].flatten(), -2, 2) and is_uniform(drawn["scale"], 0.8, 1.1)
    assert is_uniform(gammas[0][0][1].log2(), -1, 1)
    assert is_uniform(blurs[0][0][1], 0.1, 2) and blurs[0][1] == {"radius": 6}


def test_a_seed_fixes_the_views_and_the_next_call_differs(pictures):
    augment = Augment()
    torch.manual_seed(3)
    first, second = augment(pictures), augment(pictures)
    torch.manual_seed(3)
    assert torch.equal(augment(pictures), first) and not torch.equal(first, second)


def test_plain_only_normalises_an_image_of_the_right_size(pictures):
    augment = Augment()
    torch.testing.assert_close(
        augment.plain(pictures), TF.normalize(pictures / 255, augment.mean, augment.std)
    )


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize("size", [12, 50])
def test_plain_resizes_as_pillow_does(pictures, size, interpolation):
    images, mode = pictures[..., :27], TF.InterpolationMode(interpolation)
    expected = by_pillow(lambda picture: TF.resize(picture, [size, size], mode), images)
    augment = Augment(size=size, interpolation=interpolation, mean=(0, 0, 0), std=(1, 1, 1))
    assert levels_apart(augment.plain(images), expected) < 1.2


@pytest.mark.parametrize(("pad", "flip"), [(4, True), (2, False), (0, True)])
def test_light_is_torchvisions_padded_crop_and_flip(pictures, pad, flip):
    augment, noise = Augment(), torch.rand(len(pictures), 3)
    noise[0], noise[1] = 0, 0.9999
    expected = []
    for image, (down, across, mirror) in zip(pictures, noise.tolist(), strict=True):
        image = TF.crop(TF.pad(image, pad), int(down * (2 * pad + 1)), int(across * (2 * pad + 1)), 32, 32)
        expected.append(TF.hflip(image) if flip and mirror < 0.5 else image)
    assert torch.equal(augment.light(pictures, noise, pad, flip), augment.plain(torch.stack(expected)))


def test_evaluation_views_leave_the_generator_alone(pictures):
    noise = torch.rand(len(pictures), 3)
    state = torch.get_rng_state()
    Augment(size=16).plain(pictures)
    Augment(size=16).light(pictures, noise, 2, True)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_config_section_in_json_builds_the_same_module_and_saves_no_state():
    section = json.loads(json.dumps(complete(Augment, {"crop_area": [0.2, 1], "rotate": 5}, "augment")))
    built, direct = Augment(**section), Augment(crop_area=(0.2, 1.0), rotate=5)
    assert all(getattr(built, name) == getattr(direct, name) for name in section)
    assert not built.state_dict()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("size", 0),
        ("crop_area", (0.9, 0.1)),
        ("crop_area", (0, 1)),
        ("crop_area", (0.5, 1.5)),
        ("crop_aspect", (2, 1)),
        ("interpolation", "bicubik"),
        ("flip", 50),
        ("grey", -0.1),
        ("jitter_strength", (0.4, 0.4, 0.4, 0.6)),
        ("jitter_strength", (0.4, 0.4, 0.4)),
        ("blur_sigma", (2, 0.1)),
        ("blur_sigma", (0, 2)),
        ("mean", (0.5,)),
        ("std", (0.2, 0, 0.2)),
        ("rotate", 200),
        ("translate", 4),
        ("scale", (1.2, 0.8)),
        ("shear", 90),
        ("gamma", (2, 1)),
        ("square", "stretch"),
        ("object_contrast", (1.3, 0.7)),
    ],
    ids=str,
)
def test_an_impossible_setting_is_refused_by_name(name, value):
    with pytest.raises(UserError, match=name):
        Augment(**{name: value})


@pytest.mark.parametrize(
    "images",
    [torch.rand(2, 3, 8, 8), torch.zeros(2, 8, 8, 3).byte(), torch.zeros(3, 8, 8).byte()],
    ids=["float", "channels at the end", "no batch"],
)
def test_images_of_the_wrong_kind_are_refused(images):
    with pytest.raises(UserError, match="uint8"):
        Augment()(images)
