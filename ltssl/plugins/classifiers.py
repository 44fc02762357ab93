"""Ablations of S²LA's fixed classifier (the paper's Table 5 and Figure 4)."""

from typing import Any

from torch import Tensor

from ltssl.arguments import Positive
from ltssl.contract import Batch, Output, Setup
from ltssl.ops import nt_xent
from ltssl.plugins.s2la import S2LA, Classifier
from ltssl.registry import PLUGINS


@PLUGINS.register_module("s2la_random")
class RandomClassifier(S2LA):
    """S²LA with random directions in place of the simplex ETF."""

    def __init__(self, setup: Setup, classifier: Classifier = "random", **kwargs: Any) -> None:
        super().__init__(setup, classifier=classifier, **kwargs)


@PLUGINS.register_module("s2la_learned")
class LearnedPrototypes(S2LA):
    """S²LA with prototypes spread by gradient descent, for any width and number of bins."""

    def __init__(self, setup: Setup, classifier: Classifier = "learned", **kwargs: Any) -> None:
        super().__init__(setup, classifier=classifier, **kwargs)


@PLUGINS.register_module("etf_projector")
class ETFProjector(S2LA):
    """The simplex ETF as one more projection under a contrastive loss, with no allocation."""

    def __init__(self, setup: Setup, temperature: Positive = 0.2, **kwargs: Any) -> None:
        super().__init__(setup, temperature=temperature, **kwargs)

    def forward(self, batch: Batch, out: Output) -> Tensor:
        logits = self.logits(out.z)  # a lone view is its own positive
        return nt_xent(logits.expand(2, -1, -1), self.temperature).mean(0)
