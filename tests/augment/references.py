"""Running Pillow on a batch, and measuring a difference in 8-bit levels."""

import torch
from torchvision.transforms.functional import pil_to_tensor, to_pil_image


def by_pillow(operation, images, *per_image):
    """`operation(picture, *values)` on each uint8 image, as floats in [0, 1]."""
    rows = zip(images, *(values.tolist() for values in per_image), strict=True)
    return torch.stack([pil_to_tensor(operation(to_pil_image(image), *rest)) for image, *rest in rows]) / 255


def levels_apart(ours, reference):
    assert ours.shape == reference.shape
    return (ours - reference).abs().max().item() * 255
