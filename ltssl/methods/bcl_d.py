"""BCL-D (Zhou et al., 2022)."""

from typing import Any

from ltssl.arguments import Count, Fraction
from ltssl.contract import MethodSetup
from ltssl.methods.bcl import BCL
from ltssl.methods.sdclr import SDCLR
from ltssl.registry import METHODS


@METHODS.register_module("bcl_d")
class BCLD(BCL, SDCLR):
    """BCL's augmentation on SDCLR's two branches."""

    def __init__(
        self,
        setup: MethodSetup,
        operations: Count = 2,
        min_magnitude: Fraction = 1 / 6,
        random_magnitude: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            setup,
            operations=operations,
            min_magnitude=min_magnitude,
            random_magnitude=random_magnitude,
            **kwargs,
        )
