"""The linear probe of SDCLR (Jiang et al. 2021)."""

import copy
from dataclasses import asdict, dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from ltssl.arguments import Count, Positive
from ltssl.data import ImageSet
from ltssl.evaluation.features import View
from ltssl.evaluation.protocol import Protocol, Sections
from ltssl.evaluation.subject import Subject, labels_of
from ltssl.formats.metrics import Metric
from ltssl.logs import log, progress_bar
from ltssl.ops import rank
from ltssl.registry import EVALUATORS
from ltssl.schedules import Schedule, derive_seed

_FULL, _FEW = (30, (1 / 3, 2 / 3)), (100, (0.4, 0.6))  # the epochs, and when the rate drops


@EVALUATORS.register_module("sgd_probe")
@dataclass(frozen=True, kw_only=True)
class SgdProbe(Protocol):
    """SDCLR's linear probe: SGD on views that are drawn anew in every epoch."""

    metrics = {
        "linear_sgd": Metric(
            "SGD linear probe", note="With validation images, the probe is tested at its best epoch on them."
        )
    }

    epochs: Count | None = None
    lr: Positive = 30.0
    batch_size: Count | None = None

    def __call__(self, subject: Subject) -> dict[str, Any]:
        view, labels = View.of(subject.settings["probe"]), labels_of(subject.probe)
        (epochs, drops, batch_size), validation = self._plan(subject), _validation(subject)
        queries = subject.embedded(subject.test)
        checks = None if validation is None else subject.embedded(validation)

        torch.manual_seed(0)
        head, schedule = nn.Linear(queries.shape[1], subject.classes), Schedule(milestones=drops)
        optimizer = torch.optim.SGD(head.parameters(), self.lr, momentum=0.9)
        best, best_score, best_epoch = head, -1.0, epochs
        with progress_bar(epochs, "SGD probe") as bar:
            for epoch in range(epochs):
                features = subject.embedded(subject.probe, view, draw=epoch)
                if rank() > 0:
                    continue
                optimizer.param_groups[0]["lr"] = schedule.rate(self.lr, epoch, epochs)
                generator = torch.Generator().manual_seed(derive_seed(epoch))
                for rows in torch.randperm(len(features), generator=generator).split(batch_size):
                    optimizer.zero_grad()
                    F.cross_entropy(head(features[rows]), labels[rows]).backward()
                    optimizer.step()
                if (
                    checks is not None
                    and (score := subject.score(head, checks, validation)["avg"]) > best_score
                ):
                    best, best_score, best_epoch = copy.deepcopy(head), score, epoch + 1
                bar.update()
        why = (
            "the best on the validation list" if validation else "the last, since there is no validation list"
        )
        log.info(f"Testing epoch {best_epoch} of {epochs}: {why}.")
        return {"linear_sgd": subject.score(best, queries)} if rank() == 0 else {}

    def describe(self, subject: Subject, sections: Sections) -> Sections:
        (epochs, drops, batch_size), validation = self._plan(subject), _validation(subject)
        settings = {"epochs": epochs, "drops": drops, "lr": self.lr, "batch_size": batch_size}
        settings |= asdict(View.of(subject.settings["probe"]))
        return {"sgd_probe": settings | {"best_epoch_on": validation.fingerprint() if validation else None}}

    def _plan(self, subject: Subject) -> tuple[int, tuple[float, float], int]:
        images = subject.probe
        usual, drops = _FEW if len(images) < min(100 * subject.classes, len(subject.splits.train)) else _FULL
        return self.epochs or usual, drops, self.batch_size or (128 if images.resident else 512)


def _validation(subject: Subject) -> ImageSet | None:
    splits = subject.splits
    return splits.listed_validation() if splits.listed_validation else splits.validation
