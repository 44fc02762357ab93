"""Small networks on top of a backbone."""

from itertools import pairwise

from torch import nn


def mlp(*widths: int, norm: bool = True, bias: bool = True, gelu: bool = False) -> nn.Sequential:
    """Linear layers through `widths`, with BatchNorm and ReLU or GELU between. `bias` is the last layer's."""
    layers: list[nn.Module] = []
    for before, after in pairwise(widths[:-1]):
        layers += [
            nn.Linear(before, after),
            *([nn.BatchNorm1d(after)] if norm else []),
            nn.GELU() if gelu else nn.ReLU(inplace=True),
        ]
    return nn.Sequential(*layers, nn.Linear(widths[-2], widths[-1], bias=bias))


def projector(*widths: int, affine: bool = True) -> nn.Sequential:
    """An `mlp` that ends in BatchNorm. SimCLR's is `projector(d, d, 128)`."""
    return mlp(*widths, bias=False).append(nn.BatchNorm1d(widths[-1], affine=affine))
