"""The linear probe of the S²LA paper, which is the default protocol."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ltssl.arguments import Count, NonNegative, Positive, complete
from ltssl.device import Placement, Replay
from ltssl.device.cards import free_memory
from ltssl.device.cpu.denormals import without_denormals
from ltssl.evaluation.clustering import cluster_nmi
from ltssl.evaluation.features import View
from ltssl.evaluation.protocol import Protocol, Sections, sections_of
from ltssl.evaluation.protocols.knn import Knn
from ltssl.evaluation.protocols.logistic import Logistic
from ltssl.evaluation.subject import Subject, labels_of, sample
from ltssl.formats.metrics import Metric
from ltssl.logs import progress_bar
from ltssl.ops import rank
from ltssl.optim import OptimizerSettings, set_rates, trained_state
from ltssl.registry import EVALUATORS


@EVALUATORS.register_module("probe")
@dataclass(frozen=True, kw_only=True)
class Probe(View, Protocol):
    """The linear probe, kNN and NMI, on frozen features. On unbalanced data, also a class-balanced probe.
    `logistic` comes first on `folder` data, for pretrained weights, and if `evaluation.logistic` is given.

    Adam trains on features that are extracted once, with a rate that decays exponentially by epoch.
    """

    metrics = {
        **Logistic.metrics,
        "linear": Metric("linear probe", headline=True),
        "linear_balanced": Metric("class-balanced linear probe", headline=True),
        **Knn.metrics,
        "nmi": Metric("NMI of k-means clusters", better="higher"),
        "geometric_nmi": Metric("NMI of geometric labels", better="higher"),  # from the run's history
    }
    in_every_config = True
    sections = ("probe", "knn", "logistic")

    epochs: Count = 500
    batch_size: Count = 1000
    lr: Positive = 1e-2
    final_lr: Positive = 1e-6
    weight_decay: NonNegative = 5e-6

    def __call__(self, subject: Subject) -> dict[str, Any]:
        found = {}
        if lead := _lead(subject):
            logistic = Logistic(**lead["logistic"])
            subject = subject.at(logistic.precision)  # so that the test images are embedded once
            found = logistic(subject)
        bank, queries = self.features(subject)
        held_out = subject.splits.validation
        checks = None if held_out is None else subject.embedded(held_out)
        if rank() > 0:
            return {}
        head, truth = self.fit(subject, bank), np.asarray(subject.test.labels)
        found["linear"] = subject.score(head, queries)
        if checks is not None:
            found.setdefault("validation", {})["linear"] = subject.score(head, checks, held_out)
        if subject.unbalanced:
            balanced = self.fit(subject, bank, balanced=True)
            found["linear_balanced"] = subject.score(balanced, queries, adjustment=1)
        found["knn"] = Knn(**subject.settings["knn"]).score(subject, bank, queries)
        found["nmi"] = cluster_nmi(queries, truth, len(np.union1d(labels_of(subject.probe), truth)))
        rows = sample(len(queries))
        subject.kept.embedding = {"features": queries.numpy()[rows], "labels": truth[rows]}
        return found

    def describe(self, subject: Subject, sections: Sections) -> Sections:
        usual = Knn(**sections["knn"]).describe(subject, {key: sections[key] for key in ("probe", "knn")})
        return usual | _lead(subject)

    def features(self, subject: Subject) -> tuple[Tensor, Tensor]:
        """Embed one random view of each probe image, and the test images."""
        return subject.embedded(subject.probe, self), subject.embedded(subject.test)

    def fit(self, subject: Subject, bank: Tensor, balanced: bool = False) -> nn.Linear:
        labels = labels_of(subject.probe)
        return fit_linear(bank, labels, subject.classes, self, subject.embed.placement, balanced)

    def rate(self, epoch: int) -> float:
        return self.lr * (self.final_lr / self.lr) ** (epoch / max(self.epochs - 1, 1))


def _lead(subject: Subject) -> Sections:
    """The settings of the logistic regression, if it comes first. A user's protocol may have its name."""
    given = sections_of("probe", subject.settings).get("logistic")
    if given is None and not (subject.own_images or subject.pretrained):
        return {}
    return {"logistic": complete(Logistic, given or {}, "evaluation.logistic")}


def fit_linear(
    features: Tensor, labels: Tensor, classes: int, probe: Probe, placement: Placement, balanced: bool = False
) -> nn.Linear:
    """A classifier of `features`, on the CPU. It starts at zero and its batches have a fixed seed.

    If `balanced`, each class has the same total weight in the loss.
    """
    device, counts = placement.device, labels.bincount(minlength=classes)
    weights = (len(labels) / (counts.count_nonzero() * counts.clamp(min=1))).to(device)
    fits = device.type != "cuda" or features.nbytes < free_memory(device) / 2
    if fits:
        features, labels = features.to(device), labels.to(device)
    head = nn.utils.skip_init(nn.Linear, features.shape[1], classes, device=device)
    for parameter in head.parameters():
        nn.init.zeros_(parameter)
    optimizer = OptimizerSettings(probe.lr, "adam", weight_decay=probe.weight_decay).build(head.parameters())

    def one_epoch(order: Tensor) -> None:
        for rows in order.split(probe.batch_size):
            optimizer.zero_grad()
            logits, truth = head(features[rows].to(device)), labels[rows].to(device)
            if balanced:  # not torch's weighted mean, which would weigh each batch equally
                F.cross_entropy(logits, truth, weights, reduction="none").mean().backward()
            else:
                F.cross_entropy(logits, truth).backward()
            optimizer.step()

    run_epoch = Replay(one_epoch, partial(trained_state, head, optimizer), placement.graph and fits)
    generator = torch.Generator().manual_seed(0)
    with progress_bar(probe.epochs, "Linear probe") as bar, without_denormals(device) as run:
        for epoch in range(probe.epochs):
            set_rates(optimizer, probe.rate(epoch))
            run(run_epoch, torch.randperm(len(features), generator=generator).to(features.device))
            bar.update()
    return head.requires_grad_(False).cpu()
