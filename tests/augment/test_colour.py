from itertools import permutations

import pytest
import torch
import torchvision.transforms.functional as TF
from augment.references import by_pillow, levels_apart

from ltssl.augment import colour

ADJUST = (TF.adjust_brightness, TF.adjust_contrast, TF.adjust_saturation, TF.adjust_hue)


@pytest.mark.parametrize("order", list(permutations(range(4))), ids=lambda order: "".join(map(str, order)))
def test_jitter_matches_torchvision_in_each_order(pictures, order):
    x = pictures / 255
    amounts = torch.tensor([0.6, 0.6, 0.6, -0.1]) + torch.rand(len(x), 4) * torch.tensor([0.8, 0.8, 0.8, 0.2])
    expected = []
    for image, amount in zip(x, amounts.tolist(), strict=True):
        for number in order:
            image = ADJUST[number](image, amount[number])
        expected.append(image)
    chosen = torch.ones(len(x), dtype=torch.bool)
    ours = colour.jitter(x.clone(), chosen, torch.tensor(order).expand(len(x), 4), amounts)
    assert levels_apart(ours, torch.stack(expected)) < 0.05


@pytest.mark.parametrize("turns", [-0.5, -0.31, -0.1, 0.0, 0.04, 0.25, 0.5])
def test_hue_matches_torchvision_around_the_whole_circle(any_pictures, turns):
    x = any_pictures / 255
    assert levels_apart(colour.hue(x, torch.full((len(x),), turns)), TF.adjust_hue(x, turns)) < 0.001


def test_grey_matches_pillow(any_pictures):
    expected = by_pillow(lambda picture: picture.convert("L").convert("RGB"), any_pictures)
    assert levels_apart(colour.grey(any_pictures / 255), expected) < 0.51


def test_gamma_matches_torchvision(any_pictures):
    x, exponents = any_pictures / 255, torch.linspace(0.3, 3, len(any_pictures))
    expected = torch.stack([TF.adjust_gamma(*pair) for pair in zip(x, exponents.tolist(), strict=True)])
    assert levels_apart(colour.gamma(x, exponents), expected) < 0.001
