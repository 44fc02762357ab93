"""The random operations that BCL adds to a view, with a probability and a magnitude per row."""

import torch
from torch import Tensor, nn

from ltssl.arguments import Count
from ltssl.augment import colour, levels
from ltssl.augment.draws import integer
from ltssl.augment.rows import on_rows
from ltssl.augment.warps import Fill, centred_matrix, warp_nearest
from ltssl.errors import UserError
from ltssl.ops.squares import border_colour

WARPS = ("shear_x", "shear_y", "translate_x", "translate_y", "rotate")
OPERATIONS = (
    *WARPS,
    *("autocontrast", "invert", "equalize", "solarize", "posterize"),
    *("contrast", "colour", "brightness", "sharpness", "cutout"),
)
CUTOUT_COLOUR = (125, 123, 114)


class RandOps(nn.Module):
    """Each row draws `count` of the 15 operations uniformly, with replacement. `fill` is as in `Augment`."""

    def __init__(self, count: Count = 1, fill: Fill = "black") -> None:
        super().__init__()
        if count < 1:
            raise UserError(f"The number of random operations cannot be {count}. Use 1 or more.")
        self.count, self.fill = count, fill

    def forward(self, x: Tensor, probability: Tensor, magnitude: Tensor) -> Tensor:
        """Apply each operation of a row with its `probability [N]`, at its `magnitude [N,count]`.

        `x [N,3,S,S]` is in [0, 1], as are the magnitudes and the result. `x` is left unchanged.
        """
        noise = torch.rand(self.count, x.shape[0], 4, device=x.device, dtype=torch.float32)
        x = x.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
        for turn in range(self.count):
            number = integer(noise[turn, :, 0], len(OPERATIONS))
            number = torch.where(noise[turn, :, 1] < probability, number, -1)
            x = operate(x, number, magnitude[:, turn].float(), noise[turn, :, 2:], self.fill)
        return x


def operate(x: Tensor, number: Tensor, magnitude: Tensor, noise: Tensor, fill: Fill = "black") -> Tensor:
    """Apply `OPERATIONS[number]` to each row, or nothing where `number` is -1. `x` may be overwritten.

    `noise [N,2]` gives the cutout's centre; its first column below 0.5 makes a warp negative.
    """
    chosen = {name: number == index for index, name in enumerate(OPERATIONS)}
    signed = torch.where(noise[:, 0] < 0.5, -magnitude, magnitude)
    matrix = _warp_matrix(x.shape[-1], *(signed * chosen[name] for name in WARPS))
    factor = 0.1 + 1.8 * magnitude
    warp = (matrix, border_colour(x)) if fill == "border" else (matrix,)
    x = on_rows(x, (number >= 0) & (number < len(WARPS)), warp_nearest, *warp)
    x = on_rows(x, chosen["autocontrast"], levels.autocontrast)
    x = on_rows(x, chosen["invert"], levels.invert)
    x = on_rows(x, chosen["equalize"], levels.equalize)
    x = on_rows(x, chosen["solarize"], levels.solarize, 110 * magnitude)
    x = on_rows(x, chosen["posterize"], levels.posterize, (4 + 4 * magnitude).floor())
    x = on_rows(x, chosen["contrast"], colour.contrast, factor)
    x = on_rows(x, chosen["colour"], colour.saturation, factor)
    x = on_rows(x, chosen["brightness"], colour.brightness, factor)
    x = on_rows(x, chosen["sharpness"], colour.sharpness, factor)
    return on_rows(x, chosen["cutout"], _cutout, 0.4 * magnitude, noise)


def _warp_matrix(
    side: int, shear_x: Tensor, shear_y: Tensor, translate_x: Tensor, translate_y: Tensor, rotate: Tensor
) -> Tensor:
    """One matrix for the five warps, from signed magnitudes of which at most one per row is not zero."""
    zero = torch.zeros_like(rotate)
    turned = centred_matrix(side, -60 * rotate, torch.stack([zero, zero], 1), zero + 1, zero)
    reach = 0.66 * side
    return turned + torch.stack(
        [zero, 0.6 * shear_x, reach * translate_x, 0.6 * shear_y, zero, reach * translate_y], 1
    )


def _cutout(x: Tensor, share: Tensor, centre: Tensor) -> Tensor:
    """Paint a square of `share [N]` of the side at `centre [N,2]` (x, y), clipped by the border."""
    side = x.shape[-1]
    length = (share * side).round()[:, None, None]
    offset = torch.arange(side, device=x.device) - (centre[:, :, None] * side - length / 2).round()
    columns, rows = ((offset >= 0) & (offset < length)).unbind(1)
    square = rows[:, :, None] & columns[:, None, :]
    return torch.stack([x[:, c].masked_fill(square, level / 255) for c, level in enumerate(CUTOUT_COLOUR)], 1)
