"""Groups of views, each with an augmentation of its own."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ltssl.augment.views import Augment
from ltssl.errors import UserError


class ViewGroup:
    """`count` views, made as the config's `augment` makes them except for the keys in `changes`."""

    def __init__(self, count: int, **changes: Any) -> None:
        if type(count) is not int or count < 0:
            raise UserError(f"A group of views needs a count of 0 or more, not {count!r}.")
        self.count, self.changes = count, changes


class Views(nn.Module):
    """A group at work. It takes whole images, or crops that were cut for it."""

    def __init__(self, group: ViewGroup, base: Augment) -> None:
        super().__init__()
        self.count, self.augment = group.count, base.but(**group.changes)

    def forward(self, images: Tensor) -> Tensor:
        return self.augment(images, self.count)


class ViewGroups(nn.Module):
    """The `main` groups are joined into one tensor. Each of the `named` ones stays apart."""

    def __init__(self, base: Augment, main: Sequence[ViewGroup], named: Mapping[str, ViewGroup]) -> None:
        super().__init__()
        self.main: Any = nn.ModuleList(Views(group, base) for group in main if group.count)
        self.names = [name for name, group in named.items() if group.count]
        self.named: Any = nn.ModuleList(Views(named[name], base) for name in self.names)
        if sizes := [views.augment.size for views in self.main if views.augment.size != base.size]:
            raise UserError(
                f"A main view cannot have size {sizes[0]}, because `augment.size` is {base.size}. Views of "
                "another size need a named group, as in declare_views(local=ViewGroup(6, size=96))."
            )

    @property
    def declared(self) -> bool:
        return bool(len(self.main) or self.names)

    def joined(self, images: Tensor) -> Tensor:
        """The main views. Crops from disk come in the same order, in one tensor."""
        counts = [views.count for views in self.main]
        parts = images.split(counts) if images.dim() == 5 else [images] * len(counts)
        return torch.cat([views(part) for views, part in zip(self.main, parts, strict=True)])

    def apart(self, images: Tensor, crops: Sequence[Tensor]) -> dict[str, Tensor]:
        """The named groups, from their `crops` if the images came from disk."""
        parts = crops or [images] * len(self.names)
        return {name: views(part) for name, views, part in zip(self.names, self.named, parts, strict=True)}
