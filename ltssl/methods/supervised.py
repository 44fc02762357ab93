"""Supervised pre-training, the baseline of the robustness study."""

import torch.nn.functional as F
from torch import Tensor, nn

from ltssl.contract import Batch, Method, MethodSetup, Output, encode
from ltssl.registry import METHODS


@METHODS.register_module("supervised")
class Supervised(Method):
    """Cross-entropy on the long-tailed labels; the head is dropped before evaluation."""

    uses_labels = True
    num_views = 1
    labels: Tensor

    def __init__(self, setup: MethodSetup) -> None:
        super().__init__(setup)
        self.register_buffer("labels", setup.labels, persistent=False)
        self.head = nn.Linear(setup.dim, int(self.labels.max()) + 1)

    def forward(self, batch: Batch) -> Output:
        features = encode(batch.views, self.backbone)
        logits = self.head(features[0]).float()
        return Output(F.cross_entropy(logits, self.labels[batch.index], reduction="none"), features)
