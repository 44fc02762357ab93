"""The linear probe, with the scale of the features taken out."""

from typing import Any

import torch
from torch import Tensor, nn

from ltssl.evaluation.protocol import Protocol, Sections
from ltssl.evaluation.protocols.probe import Probe
from ltssl.evaluation.subject import Subject
from ltssl.formats.metrics import Metric
from ltssl.ops import rank
from ltssl.registry import EVALUATORS


@EVALUATORS.register_module("standardized")
class Standardized(Protocol):
    """The linear probe, on features of mean 0 and variance 1."""

    metrics = {"linear_standardized": Metric("standardised linear probe")}
    sections = ("probe", "knn")

    def __call__(self, subject: Subject) -> dict[str, Any]:
        probe = Probe(**subject.settings["probe"])
        bank, queries = probe.features(subject)
        if rank() > 0:
            return {}
        std, mean = spread(bank)
        head = probe.fit(subject, (bank - mean).div_(std))
        return {"linear_standardized": subject.score(for_raw_features(head, std, mean), queries)}

    def describe(self, subject: Subject, sections: Sections) -> Sections:
        return {"probe": sections["probe"]}


def spread(features: Tensor) -> tuple[Tensor, Tensor]:
    """The standard deviation and mean of each feature. A constant one is only centred."""
    std, mean = torch.std_mean(features, dim=0, correction=0)
    return torch.where(std > 1e-8, std, 1), mean


def for_raw_features(head: nn.Linear, std: Tensor, mean: Tensor) -> nn.Linear:
    head.double().weight.div_(std)
    head.bias.sub_(head.weight @ mean.double())
    return head
