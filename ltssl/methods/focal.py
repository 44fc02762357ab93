"""SimCLR with the focal loss (Lin et al., 2017)."""

from typing import Annotated, Any

from pydantic import Field
from torch import Tensor

from ltssl.contract import MethodSetup
from ltssl.methods.simclr import SimCLR
from ltssl.registry import METHODS


@METHODS.register_module("focal")
class Focal(SimCLR):
    """SimCLR with easy pairs weighted down by (1 - p)^gamma."""

    # Below 1, the weight's gradient is infinite at p = 1.
    def __init__(self, setup: MethodSetup, gamma: Annotated[float, Field(ge=1)] = 2.0, **kwargs: Any) -> None:
        super().__init__(setup, **kwargs)
        self.gamma = gamma

    def view_losses(self, z: Tensor) -> Tensor:
        losses = super().view_losses(z)
        return (1 - (-losses).exp()).clamp(min=0) ** self.gamma * losses
