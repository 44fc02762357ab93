"""How far a few labels go, when a rule chooses the images that get them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ltssl.arguments import Count, Positive
from ltssl.data import ImageSet
from ltssl.errors import UserError
from ltssl.evaluation.protocol import Protocol, Sections
from ltssl.evaluation.regression import fit_logistic
from ltssl.evaluation.search import on_all_cores
from ltssl.evaluation.subject import Precision, Subject, labels_of
from ltssl.formats import accuracy_summary
from ltssl.formats.metrics import Metric
from ltssl.formats.schema import Draw
from ltssl.logs import log
from ltssl.ops import rank
from ltssl.registry import EVALUATORS, RULES, lookup, revision_of
from ltssl.selection import DEFAULT, select
from ltssl.source import code_digest

_RANDOM_SEEDS = 5


@EVALUATORS.register_module("label_budget")
@dataclass(frozen=True, kw_only=True)
class LabelBudget(Protocol):
    """Classes found and accuracy against the number of labels, when a rule or chance chooses them."""

    rules: list[str] | str = DEFAULT  # one or several. `random` is always measured too, at five seeds
    counts: Annotated[list[Count], Field(min_length=1)] = field(default_factory=lambda: [100, 300, 1000])
    rounds: Count = 1  # of equal size, each guided by the labels before it
    seeds: Count = 1  # of each rule but `random`
    strength: Positive = 30.0  # C of the logit-adjusted regression on unit features
    precision: Precision = "fp32"  # of the backbone

    def __call__(self, subject: Subject) -> dict[str, Any]:
        subject = subject.at(self.precision)
        pool, counts = subject.labelled, self._counts(subject)
        bank, queries = (F.normalize(subject.embedded(images)) for images in (pool, subject.test))
        if rank() > 0:
            return {}
        found = {}
        for rule, seeds in self._seeds().items():
            for count in counts:
                log.info(f"{count:,} labels by {rule}")
                chosen = (self._chosen(bank, pool, rule, count, subject.seed + it) for it in range(seeds))
                draws = [self._draw(subject, bank[rows], labels_of(pool)[rows], queries) for rows in chosen]
                found[f"{rule}_{count}"] = _summary(subject, draws, rule, count)
        return found

    def _seeds(self) -> dict[str, int]:
        rules = [self.rules] if isinstance(self.rules, str) else self.rules
        return {"random": 0} | dict.fromkeys(rules, self.seeds) | {"random": max(_RANDOM_SEEDS, self.seeds)}

    def _counts(self, subject: Subject) -> list[int]:
        most = len(set(subject.labelled.digests()))
        if not (counts := sorted({count for count in self.counts if count <= most})):
            raise UserError(
                f"Only {most:,} training images have a label to reveal. Ask for fewer, as in "
                f"`evaluation.label_budget.counts=[{max(most // 4, 1)}]`."
            )
        return counts

    @on_all_cores()
    def _chosen(self, bank: Tensor, pool: ImageSet, rule: str, count: int, seed: int) -> np.ndarray:
        known = np.full(len(bank), -1)
        for size in np.diff(np.linspace(0, count, min(self.rounds, count) + 1).round().astype(int)):
            rows = select(bank, size, rule=rule, labels=known, groups=pool.groups, seed=seed)
            known[rows] = np.asarray(pool.labels)[rows]
        return np.flatnonzero(known >= 0)

    @on_all_cores()
    def _draw(self, subject: Subject, bank: Tensor, labels: Tensor, queries: Tensor) -> tuple[int, Tensor]:
        """The number of classes found, and the class predicted for each test image."""
        device = subject.embed.placement.device
        head = fit_logistic(bank, labels, subject.classes, strengths=[self.strength], device=device).head
        return len(labels.unique()), head(queries.double()).argmax(1)

    def describe(self, subject: Subject, sections: Sections) -> Sections:
        code = {}
        for rule in self._seeds():
            entry = lookup(RULES, rule)
            code[rule] = code_digest(entry) if RULES.is_own(rule) else revision_of(entry)
        own = {"rules": list(code), "counts": self._counts(subject), "code": list(code.values())}
        return {"label_budget": sections["label_budget"] | own}

    def declare(self, subject: Subject) -> Mapping[str, Metric]:
        pairs = ((rule, count) for rule in self._seeds() for count in self.counts)
        return {f"{rule}_{count}": Metric(f"{count:,} labels by {rule}") for rule, count in pairs}


def _summary(subject: Subject, draws: list[tuple[int, Tensor]], rule: str, count: int) -> dict[str, Any]:
    """The mean accuracy of the draws, with the main figures of each."""
    each = [subject.accuracy(predicted) | {"classes": classes} for classes, predicted in draws]
    predicted = torch.cat([predicted for _, predicted in draws]).numpy()
    labels = np.tile(np.asarray(subject.test.labels), len(draws))
    figures = [{key: draw[key] for key in Draw.model_fields} for draw in each]
    mean = accuracy_summary(predicted, labels, subject.classes, subject.splits.groups)
    return mean | {"budget": {"rule": rule, "labels": count, "draws": figures}}
