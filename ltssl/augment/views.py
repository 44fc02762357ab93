"""The augmentation that every method shares, and the plain and light views of evaluation."""

import math
from dataclasses import dataclass, fields
from functools import partial
from itertools import permutations
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from ltssl.arguments import Added, Count, Fraction, NonNegative, Positive, complete
from ltssl.augment import colour
from ltssl.augment.draws import CROP_DRAWS, crop_box, integer, log_uniform, uniform
from ltssl.augment.filters import Interpolation, gaussian_blur, resize, resized_crop
from ltssl.augment.rows import on_rows
from ltssl.augment.warps import Fill, centred_matrix, stretched, warp_bilinear, warp_nearest
from ltssl.errors import UserError
from ltssl.ops.squares import Square, border_colour, padded

# Columns of the noise table. A stage keeps its columns when it is off, so the others draw the same.
COLUMNS = {"crop": CROP_DRAWS, "flip": 1, "affine": 5, "gamma": 1, "jitter": 6, "grey": 1, "blur": 2}

Range = tuple[Positive, Positive]
Hue = Annotated[float, Field(ge=0, le=0.5)]


@dataclass(kw_only=True, eq=False, repr=False)
class Augment(nn.Module):
    """Crop, flip, affine, contrast, gamma, jitter, grey, blur, solarisation and normalisation, in that order.

    `flip`, `jitter`, `grey`, `blur` and `solarise` are probabilities. `jitter_strength` is (brightness,
    contrast, saturation, hue). `rotate` and `shear` are in degrees and `translate` is a share of the side,
    each drawn within plus or minus its value. `crop_area=None` takes no random crop.

    `square` is how an image becomes square, in evaluation too: by a `crop`, a `pad` of its border's colour,
    or a `squash`. `fill` is the colour of what the affine stage leaves bare, and `stretch` is the largest
    share by which that stage changes the aspect. `object_contrast` scales differences from the border.
    """

    size: Count = 32
    crop_area: tuple[Positive, Fraction] | None = (0.1, 1.0)
    crop_aspect: Range = (3 / 4, 4 / 3)
    interpolation: Interpolation = "bilinear"
    flip: Fraction = 0.5
    jitter: Fraction = 0.8
    jitter_strength: tuple[NonNegative, NonNegative, NonNegative, Hue] = (0.4, 0.4, 0.4, 0.1)
    grey: Fraction = 0.2
    blur: Fraction = 0.0
    blur_sigma: Range = (0.1, 2.0)
    mean: tuple[float, float, float] = (0.4914, 0.4822, 0.4465)
    std: tuple[Positive, Positive, Positive] = (0.2023, 0.1994, 0.2010)
    rotate: Annotated[float, Field(ge=0, le=180)] = 0.0
    translate: Fraction = 0.0
    scale: Range = (1.0, 1.0)
    shear: Annotated[float, Field(ge=0, lt=90)] = 0.0
    gamma: Range = (1.0, 1.0)
    solarise: Added[Fraction] = 0.0
    square: Added[Square] = "crop"
    fill: Added[Fill] = "black"
    stretch: Added[NonNegative] = 0.0
    object_contrast: Added[Range] = (1.0, 1.0)

    def __post_init__(self) -> None:
        super().__init__()
        for name, value in complete(Augment, self._settings(), "augment").items():
            if isinstance(value, list) and len(value) == 2 and value[0] > value[1]:
                raise UserError(f"`augment.{name}` cannot be {value}. Give the lower end first.")
            setattr(self, name, tuple(value) if isinstance(value, list) else value)
        self.croppable = True  # False if images come from disk, cropped otherwise than it would crop them
        self.orders = nn.Buffer(torch.tensor(list(permutations(range(4)))), persistent=False)
        self.channel_mean = nn.Buffer(torch.tensor(self.mean)[:, None, None].float(), persistent=False)
        self.channel_std = nn.Buffer(torch.tensor(self.std)[:, None, None].float(), persistent=False)

    def _settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Augment)}

    def but(self, **changes: Any) -> "Augment":
        """Another augmentation, with the same settings except for `changes`."""
        return Augment(**complete(Augment, self._settings() | changes, "view"))

    def forward(self, images: Tensor, views: int | None = None) -> Tensor:
        """Normalised random views `[V,b,3,S,S]`; see `distort`."""
        return self.distort(images, views).sub_(self.channel_mean).div_(self.channel_std)

    def distort(self, images: Tensor, views: int | None = None) -> Tensor:
        """Random views `[V,b,3,S,S]` in [0, 1], from uint8 `images`.

        Whole images `[b,3,H,W]` give `views` views, by default two, each with its own crop. Images
        `[V,b,3,S,S]` are already cropped, one per view: they get every later stage.
        """
        whole = images.dim() == 4
        if whole:
            images = images.expand(2 if views is None else views, -1, -1, -1, -1)
        elif images.dim() == 5:
            self._check_crops(images, views)
        x = self._uncut(images).flatten(0, 1)
        table = torch.rand(x.shape[0], sum(COLUMNS.values()), device=x.device, dtype=torch.float32)
        noise = dict(zip(COLUMNS, table.split(list(COLUMNS.values()), 1), strict=True))
        if whole and self.crop_area is not None:
            height, width = x.shape[-2:]
            squash = width / height if self.square == "squash" else 1
            aspect = self.crop_aspect[0] * squash, self.crop_aspect[1] * squash
            box = crop_box(noise["crop"], height, width, self.crop_area, aspect)
            x = resized_crop(x, box, self.size, self.interpolation)
        else:
            x = resize(x, self.size, self.interpolation)
        if self.flip:
            x = on_rows(x, noise["flip"][:, 0] < self.flip, _mirror)
        unwarped = x  # afterwards, an enlarged object may cover most of the border
        if self.rotate or self.translate or self.shear or self.stretch or self.scale != (1, 1):
            x = warp_bilinear(x, self._affine_matrix(noise["affine"]), self._fill_of(x))
        if self.object_contrast != (1, 1):
            x = colour.object_contrast(x, border_colour(unwarped), uniform(_draw(x), *self.object_contrast))
        if self.gamma != (1, 1):
            x = colour.gamma(x, log_uniform(noise["gamma"][:, 0], *self.gamma))
        if self.jitter:
            x = self._jitter(x, noise["jitter"])
        if self.grey:
            x = on_rows(x, noise["grey"][:, 0] < self.grey, colour.grey)
        if self.blur:
            blur = partial(gaussian_blur, radius=math.ceil(3 * self.blur_sigma[1]))
            sigma = uniform(noise["blur"][:, 1], *self.blur_sigma)
            x = on_rows(x, noise["blur"][:, 0] < self.blur, blur, sigma)
        if self.solarise:
            x = on_rows(x, _draw(x) < self.solarise, colour.solarise)
        return x.unflatten(0, images.shape[:2])

    def _check_crops(self, images: Tensor, views: int | None) -> None:
        miscut = views is not None and not (views == len(images) and self.croppable)
        if miscut or (self.crop_area is not None and images.shape[-2:] != (self.size, self.size)):
            raise UserError(
                f"An Augment was asked for {views or len(images)} crops of {self.size} px with crop_area="
                f"{self.crop_area}. Images from disk are cropped as they load, and it was given "
                f"{len(images)} of {images.shape[-1]} px, cut as the config says. Ask for crops in your "
                "method's __init__, as in self.declare_views(local=ViewGroup(6, size=96))."
            )

    def normalize(self, x: Tensor) -> Tensor:
        """Standardise images `[...,3,S,S]` in [0, 1] by `mean` and `std`."""
        return (x - self.channel_mean).div_(self.channel_std)

    def plain(self, images: Tensor) -> Tensor:
        """Uint8 `[b,3,H,W]` as normalised `[b,3,S,S]`, with no randomness."""
        return self.normalize(resize(self._uncut(images), self.size, self.interpolation))

    def light(self, images: Tensor, noise: Tensor, pad: int, flip: bool) -> Tensor:
        """Do as `plain`, but crop out of a border of `pad` pixels and, if `flip`, mirror half the time.

        Uniform `noise [b,3]` decides the crop's top, its left and the flip. No generator is touched.
        """
        x = resize(self._uncut(images), self.size, self.interpolation)
        noise = noise.to(x.device)
        top, left = (integer(noise[:, :2], 2 * pad + 1) - pad).float().unbind(1)
        zero = torch.zeros_like(top)
        x = warp_nearest(x, torch.stack([zero + 1, zero, left, zero, zero + 1, top], 1), self._fill_of(x))
        if flip:
            x = on_rows(x, noise[:, 2] < 0.5, _mirror)
        return self.normalize(x)

    def _uncut(self, images: Tensor) -> Tensor:
        """Uint8 `images` in [0, 1], padded if they are to be. Resizing squashes those that are not."""
        x = _unit(images)
        return padded(x, border_colour(x)) if self.square == "pad" and x.shape[-2] != x.shape[-1] else x

    def _fill_of(self, x: Tensor) -> Tensor | None:
        return border_colour(x) if self.fill == "border" else None

    def _affine_matrix(self, noise: Tensor) -> Tensor:
        matrix = centred_matrix(
            self.size,
            angle=uniform(noise[:, 0], -self.rotate, self.rotate),
            shift=uniform(noise[:, 1:3], -self.translate, self.translate) * self.size,
            scale=uniform(noise[:, 3], *self.scale),
            shear=uniform(noise[:, 4], -self.shear, self.shear),
        )
        if not self.stretch:
            return matrix
        return stretched(
            matrix, self.size, log_uniform(_draw(noise), 1 / (1 + self.stretch), 1 + self.stretch)
        )

    def _jitter(self, x: Tensor, noise: Tensor) -> Tensor:
        *strengths, hue = self.jitter_strength
        ranges = [*((max(0.0, 1 - strength), 1 + strength) for strength in strengths), (-hue, hue)]
        amounts = torch.stack([uniform(noise[:, 2 + i], *span) for i, span in enumerate(ranges)], 1)
        order = self.orders[integer(noise[:, 1], self.orders.shape[0])]
        return colour.jitter(x, noise[:, 0] < self.jitter, order, amounts)


def _unit(images: Tensor) -> Tensor:
    """A new, contiguous float32 copy of uint8 `images`, in [0, 1]."""
    if images.dtype != torch.uint8 or images.dim() < 4 or images.shape[-3] != 3:
        raise UserError(
            f"Augmentation takes uint8 images of shape [..., b, 3, H, W], not {images.dtype} of shape "
            f"{list(images.shape)}. Pass RGB levels from 0 to 255, channels first."
        )
    return images.to(torch.float32, memory_format=torch.contiguous_format).div_(255)


def _draw(rows: Tensor) -> Tensor:
    """Noise for a stage that has no column in the table, whose width decides every stored run's views."""
    return torch.rand(rows.shape[0], device=rows.device, dtype=torch.float32)


def _mirror(x: Tensor) -> Tensor:
    return x.flip(-1)
