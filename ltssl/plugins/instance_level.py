"""S²LA without optimal transport: each sample labels itself (the paper's Table 10)."""

import torch
from torch import Tensor

from ltssl.plugins.s2la import S2LA
from ltssl.registry import PLUGINS


def _hard(scores: Tensor) -> Tensor:
    return torch.zeros_like(scores).scatter_(-1, scores.argmax(-1, keepdim=True), 1.0)


@PLUGINS.register_module("joint")
class Joint(S2LA):
    """Targets are the predictions themselves, and the gradient flows through both."""

    def targets(self, logits: Tensor, index: Tensor) -> Tensor:
        return self.log_prediction(logits).exp().flip(0)


@PLUGINS.register_module("la_soft")
class AdjustedLossSoft(S2LA):
    """I-1: a logit-adjusted loss on soft predictions."""

    def log_prediction(self, logits: Tensor) -> Tensor:
        return super().log_prediction(logits - self.tau * self.log_counts)

    def targets(self, logits: Tensor, index: Tensor) -> Tensor:
        return (logits.detach() / self.temperature).softmax(-1).flip(0)


@PLUGINS.register_module("la_hard")
class AdjustedLossHard(AdjustedLossSoft):
    """I-2: a logit-adjusted loss on hard predictions."""

    def targets(self, logits: Tensor, index: Tensor) -> Tensor:
        return _hard(super().targets(logits, index))


@PLUGINS.register_module("posthoc_soft")
class PostHocSoft(S2LA):
    """I-3: a plain loss on soft predictions adjusted afterwards."""

    def targets(self, logits: Tensor, index: Tensor) -> Tensor:
        return ((logits.detach() + self.tau * self.log_counts) / self.temperature).softmax(-1).flip(0)


@PLUGINS.register_module("posthoc_hard")
class PostHocHard(PostHocSoft):
    """I-4: a plain loss on hard predictions adjusted afterwards."""

    def targets(self, logits: Tensor, index: Tensor) -> Tensor:
        return _hard(super().targets(logits, index))
