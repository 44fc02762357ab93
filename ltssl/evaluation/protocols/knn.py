"""Nearest neighbours among the features of the probe set."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor

from ltssl.arguments import Count, Positive
from ltssl.device import Placement
from ltssl.evaluation.features import View
from ltssl.evaluation.protocol import Protocol, Sections
from ltssl.evaluation.search import QUERIES, describe_engine, nearest
from ltssl.evaluation.subject import Accuracy, Subject, labels_of, sample
from ltssl.formats.metrics import Metric
from ltssl.logs import log
from ltssl.ops import rank
from ltssl.registry import EVALUATORS

_REFERENCE = Placement()


@EVALUATORS.register_module("knn")
@dataclass(frozen=True, kw_only=True)
class Knn(Protocol):
    """Exact cosine neighbours, each voting with weight exp(similarity / temperature).

    On an unbalanced probe set, each vote is divided by the size of its class.
    """

    metrics = {"knn": Metric("kNN")}
    in_every_config = True
    sections = ("probe", "knn")

    k: Count = 200
    temperature: Positive = 0.1

    def __call__(self, subject: Subject) -> dict[str, Any]:
        bank = subject.embedded(subject.probe, View.of(subject.settings["probe"]))
        queries = subject.embedded(subject.test)
        return {"knn": self.score(subject, bank, queries)} if rank() == 0 else {}

    def describe(self, subject: Subject, sections: Sections) -> Sections:
        if (k := self.clamped(labels_of(subject.probe))) < self.k:
            log.info(f"kNN uses k = {k}, the probe's images per class, not {self.k}.")
        log.info(describe_engine(subject.embed.placement, k))
        return sections | ({"knn": sections["knn"] | {"balanced": True}} if subject.unbalanced else {})

    def score(self, subject: Subject, bank: Tensor, queries: Tensor) -> Accuracy:
        labels, placement = labels_of(subject.probe), subject.embed.placement
        predicted = knn_predict(bank, labels, queries, subject.classes, self, placement, subject.unbalanced)
        return subject.accuracy(predicted)

    def clamped(self, labels: Tensor) -> int:
        """Return `k`, but at most the mean number of images in a class."""
        return min(self.k, len(labels) // len(labels.unique()))


def knn_predict(
    bank: Tensor,
    labels: Tensor,
    queries: Tensor,
    classes: int,
    knn: Knn,
    placement: Placement = _REFERENCE,
    balanced: bool = False,
) -> Tensor:
    similarities, rows = nearest(bank, queries, knn.clamped(labels), placement)
    predictions, sizes = [], labels.bincount(minlength=classes).clamp(min=1) if balanced else 1
    for similarity, neighbours in zip(similarities.split(QUERIES), rows.split(QUERIES), strict=True):
        weights = ((similarity - similarity[:, :1]) / knn.temperature).exp()
        votes = torch.zeros(len(weights), classes).scatter_add_(1, labels[neighbours], weights)
        predictions.append((votes / sizes).argmax(1))
    return torch.cat(predictions)


def quick_knn(subject: Subject, bank: int | Literal["all"] = "all") -> float | None:
    """kNN's class mean among at most `bank` probe images, to follow training. None on other ranks."""
    images = subject.probe
    if bank != "all" and len(images) > bank:
        splits = replace(subject.splits, probe=images.subset(sample(len(images), bank)))
        subject = replace(subject, splits=splits)
    found = Knn(**subject.settings["knn"])(subject)
    return found["knn"]["class_mean"] if found else None
