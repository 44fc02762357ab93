"""The evaluations of other long-tailed papers: SDCLR's probe, and the scores of Kukleva et al."""

import copy
from dataclasses import asdict
from typing import Any, Literal

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from torch import Tensor, nn

from ltssl.arguments import Count, Positive
from ltssl.data import ImageSet
from ltssl.data.longtail import few_shot
from ltssl.errors import UserError
from ltssl.evaluation.features import PLAIN, View
from ltssl.evaluation.protocols import Measurement, Subject, labelled
from ltssl.logs import log, progress_bar
from ltssl.ops import rank, unit
from ltssl.registry import EVALUATORS
from ltssl.schedules import Schedule, derive_seed

_FULL, _FEW = (30, (1 / 3, 2 / 3)), (100, (0.4, 0.6))  # the epochs, and when the rate drops


def _labels(images: ImageSet) -> Tensor:
    return torch.as_tensor(images.labels)


@EVALUATORS.register_module("sgd_probe")
def sgd_probe(
    subject: Subject,
    epochs: Count | None = None,
    lr: Positive = 30.0,
    batch_size: Count | None = None,
) -> Measurement:
    """SDCLR's linear probe: SGD on views that are drawn anew in every epoch."""
    (images, test), splits = labelled(subject.splits), subject.splits
    view = View(**{key: subject.settings["probe"][key] for key in asdict(PLAIN)})
    labels, classes = _labels(images), len(splits.class_names)
    batch_size = batch_size or (128 if images.resident else 512)
    usual, drops = _FEW if len(images) < min(100 * classes, len(splits.train)) else _FULL
    epochs, schedule = epochs or usual, Schedule(milestones=drops)
    validation = splits.listed_validation() if splits.listed_validation else splits.validation
    settings = {"epochs": epochs, "drops": drops, "lr": lr, "batch_size": batch_size, **asdict(view)}
    settings["best_epoch_on"] = None if validation is None else validation.fingerprint()
    queries = subject.embed(subject.backbone, test)
    held_out = (
        None if validation is None else (subject.embed(subject.backbone, validation), _labels(validation))
    )

    torch.manual_seed(0)
    head = nn.Linear(queries.shape[1], classes)
    optimizer = torch.optim.SGD(head.parameters(), lr, momentum=0.9)
    best, best_score, best_epoch = head, -1.0, epochs
    with progress_bar(epochs, "SGD probe") as bar:
        for epoch in range(epochs):
            features = subject.embed(subject.backbone, images, view, everywhere=False, draw=epoch)
            optimizer.param_groups[0]["lr"] = schedule.rate(lr, epoch, epochs)
            order = torch.randperm(len(features), generator=torch.Generator().manual_seed(derive_seed(epoch)))
            for rows in order.split(batch_size) if len(order) else ():  # only the first rank has features
                optimizer.zero_grad()
                F.cross_entropy(head(features[rows]), labels[rows]).backward()
                optimizer.step()
            if held_out and (score := float((head(held_out[0]).argmax(1) == held_out[1]).sum())) > best_score:
                best, best_score, best_epoch = copy.deepcopy(head), score, epoch + 1
            bar.update()
    why = "the best on the validation list" if held_out else "the last, since there is no validation list"
    log.info(f"Testing epoch {best_epoch} of {epochs}: {why}.")
    metrics = {"linear_sgd": subject.accuracy(best(queries).argmax(1))} if rank() == 0 else {}
    return Measurement({"name": "sgd_probe", "revision": 1, "settings": {"sgd_probe": settings}}, metrics)


@EVALUATORS.register_module("long_tail")
def long_tail(subject: Subject, few_shots: Literal["rarest", "probe"] = "rarest") -> Measurement:
    """kNN@1, kNN@10 and two SVMs, all fitted to the labels of the long-tailed training set."""
    (probe, test), train = labelled(subject.splits), subject.splits.train
    if train.labels is None:
        raise UserError("These scores need the labels of the training images, and these have none.")

    def features(images: ImageSet, view: View = PLAIN) -> np.ndarray:
        return unit(subject.embed(subject.backbone, images, view, everywhere=False)).numpy()

    flipped = subject.settings["probe"]["flip"]  # a recipe turns it off where a mirror image is another class
    view = View(pad=subject.settings["probe"]["pad"], flip=flipped) if train.resident else PLAIN
    bank, queries = features(train, view), features(test)
    few: Any = (features(probe, view), probe.labels) if few_shots == "probe" else None
    settings = {"few_shots": few_shots, "pad": view.pad, "flip": view.flip}
    found = Measurement({"name": "long_tail", "revision": 1, "settings": {"long_tail": settings}})
    if rank() == 0:
        rows = few_shot(train.labels, int(np.unique(train.labels, return_counts=True)[1].min()), 0)
        fitted = {
            "knn1": KNeighborsClassifier(1).fit(bank, train.labels),
            "knn10": KNeighborsClassifier(min(10, len(bank))).fit(bank, train.labels),
            "svm_few_shot": LinearSVC(random_state=42).fit(*(few or (bank[rows], train.labels[rows]))),
            "svm": LinearSVC(random_state=42).fit(bank, train.labels),
        }
        found.metrics = {name: subject.accuracy(model.predict(queries)) for name, model in fitted.items()}
    return found
