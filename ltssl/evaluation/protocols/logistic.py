"""Logistic regression on frozen features, as DINOv2 (Oquab et al. 2023) reports it."""

import copy
import hashlib
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from torch import Tensor

from ltssl.arguments import Count, Positive
from ltssl.data import ImageSet
from ltssl.evaluation.protocol import Protocol
from ltssl.evaluation.regression import PUBLISHED, Fitted, fit_logistic
from ltssl.evaluation.search import on_all_cores
from ltssl.evaluation.subject import Precision, Subject, labels_of
from ltssl.formats.metrics import Metric
from ltssl.logs import log
from ltssl.ops import rank
from ltssl.registry import EVALUATORS

_LATEST: dict[bytes, Fitted] = {}  # two fits, since each cell of a sweep from weights scores the same start


@dataclass(frozen=True, kw_only=True)
class Regression:
    strengths: Annotated[list[Positive], Field(min_length=1)] | None = None  # values of C; default: DINOv2's
    adjust: bool = True  # take the class prior out of the logits, and choose C by the class mean
    iterations: Count = 1000  # at most, for each fit

    @on_all_cores()
    def fit(self, subject: Subject, features: Tensor, labels: Tensor, groups: np.ndarray | None) -> Fitted:
        device = subject.embed.placement.device
        given = hashlib.sha256(repr([self, features.shape, subject.classes, subject.seed, device]).encode())
        for array in (features.cpu(), labels.cpu(), np.zeros(0) if groups is None else groups):
            given.update(np.ascontiguousarray(array).data)
        key = given.digest()
        known = _LATEST.pop(key, None)
        _LATEST[key] = known or fit_logistic(
            features,
            labels,
            subject.classes,
            strengths=self.strengths or PUBLISHED,
            adjust=self.adjust,
            groups=groups,
            seed=subject.seed,
            iterations=self.iterations,
            device=device,
        )
        for old in list(_LATEST)[:-2]:
            del _LATEST[old]
        return copy.deepcopy(_LATEST[key])


@EVALUATORS.register_module("logistic")
@dataclass(frozen=True, kw_only=True)
class Logistic(Regression, Protocol):
    """L2 logistic regression on plain features, with its strength chosen on held-out labels."""

    metrics = {"logistic": Metric("logistic regression", headline=True)}

    labels: Literal["probe", "train"] = "probe"  # the split whose labels it is fitted to
    precision: Precision = "fp32"  # of the backbone; `predict` always uses fp32

    def __call__(self, subject: Subject) -> dict[str, Any]:
        subject = subject.at(self.precision)
        images, held_out = self._images(subject), subject.splits.validation
        bank, queries = subject.embedded(images), subject.embedded(subject.test)
        checks = None if held_out is None else subject.embedded(held_out)
        if rank() > 0:
            return {}
        fitted = self.fit(subject, bank, labels_of(images), images.groups)
        log.info(f"Logistic regression on {len(images):,} labels, with C = {fitted.strength:.3g}.")
        scored = subject.score(fitted.head, queries, fitted_to=images, adjustment=self.adjust)
        found: dict[str, Any] = {"logistic": scored}
        if checks is not None:
            found["validation"] = {"logistic": subject.score(fitted.head, checks, held_out)}
        return found

    def _images(self, subject: Subject) -> ImageSet:
        if self.labels == "probe":
            return subject.probe
        if (held_out := subject.splits.validation) is None:
            return subject.labelled
        held = set(held_out.digests())
        return subject.labelled.subset(np.flatnonzero([it not in held for it in subject.labelled.digests()]))
