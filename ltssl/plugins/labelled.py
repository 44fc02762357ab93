"""Ablations of S²LA that read the true labels (the paper's Table 10 and Figure 3a)."""

from typing import Any

import torch
from torch import Tensor

from ltssl.contract import Epoch, Setup
from ltssl.errors import UserError
from ltssl.plugins.s2la import S2LA
from ltssl.registry import PLUGINS


class _OneBinPerClass(S2LA):
    uses_labels = True
    labels: Tensor

    def __init__(self, setup: Setup, bins: int | None = None, **kwargs: Any) -> None:
        assert setup.labels is not None
        classes = max(int(setup.labels.max()) + 1, 2)
        if bins not in (None, classes):
            raise UserError(f"This plug-in has one bin for each of the {classes} classes. Leave `bins` out.")
        super().__init__(setup, bins=classes, **kwargs)
        self.register_buffer("labels", setup.labels, persistent=False)


@PLUGINS.register_module("oracle")
class Oracle(_OneBinPerClass):
    """The true label is the target: an upper bound for any allocation."""

    def targets(self, logits: Tensor, index: Tensor) -> Tensor:
        return (self.labels[index, None] == torch.arange(self.bins, device=index.device)).float()[None]


@PLUGINS.register_module("fixed_prior")
class FixedPrior(_OneBinPerClass):
    """S²LA under a prior proportional to (class count)^T; T = 0 is uniform."""

    def __init__(self, setup: Setup, T: float = 1.0, **kwargs: Any) -> None:
        super().__init__(setup, **kwargs)
        self.T = T

    def begin_epoch(self, ctx: Epoch) -> None:
        super().begin_epoch(ctx)
        counts = self.labels.bincount(minlength=self.bins).clamp(min=1)
        self.adjusted_prior.copy_((self.T * counts.log()).softmax(0))
