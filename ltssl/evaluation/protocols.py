"""The evaluation protocols. Each measures a backbone and names all that the measurement depends on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from ltssl.arguments import without_unset
from ltssl.data import ImageSet, Splits
from ltssl.errors import UserError, unknown
from ltssl.evaluation.features import Embedder
from ltssl.evaluation.finetune import Finetune, Transfer, finetuned
from ltssl.evaluation.linear import Probe, fit_linear, standardized
from ltssl.evaluation.neighbours import Knn, cluster_nmi, knn_predict
from ltssl.evaluation.tuning_state import TuningState
from ltssl.formats import accuracy_summary
from ltssl.logs import log
from ltssl.ops import rank, world_size
from ltssl.ops.ranks import anywhere

SECTIONS: dict[str, Any] = {"probe": Probe, "knn": Knn, "finetune": Finetune, "transfer": Transfer}
_REVISION = 1  # raise it when a change alters what a protocol measures
_EMBEDDED = 2000
_SKEWED = 2  # the largest class over the smallest, in a probe set that also gets a balanced probe


@dataclass(frozen=True)
class Subject:
    """What is measured, and on what. `settings` is the config's `evaluation` section.

    A long measurement keeps its progress in `folder`, if there is one.
    """

    backbone: nn.Module
    splits: Splits
    embed: Embedder
    settings: Mapping[str, Any]
    seed: int
    folder: Path | None = None

    def features(self, part: str) -> tuple[np.ndarray, np.ndarray | None]:
        """The features [n, D] and labels [n] of a whole part, in its own order and with no augmentation."""
        parts = self.splits.parts | ({"validation": self.splits.validation} if self.splits.validation else {})
        if part not in parts:
            raise unknown("part", part, parts)
        if (images := parts[part]) is None:
            raise UserError(f"The images have no labels, so there is no {part} part. Ask for train.")
        return self.embed(
            self.backbone, images
        ).numpy(), None if images.labels is None else images.labels.copy()

    def accuracy(self, predictions: Any) -> dict[str, Any]:
        """The accuracy summary of a predicted class for each test image."""
        predictions, test = torch.as_tensor(predictions).cpu(), labelled(self.splits)[1]
        if predictions.shape != (len(test),) or predictions.is_floating_point():
            raise UserError(
                f"An accuracy needs a class number for each of the {len(test):,} test images, not "
                f"{predictions.dtype} of shape {list(predictions.shape)}."
            )
        return _summary(predictions, self.splits)


@dataclass
class Measurement:
    """`metrics` is empty on all ranks but the first. `embedding` is a sample of test features, for plots.

    `progress` is a file that is no longer needed once the record is written.
    """

    evaluator: dict[str, Any]
    metrics: dict[str, Any] = field(default_factory=dict)
    embedding: dict[str, np.ndarray] = field(default_factory=dict)
    progress: Path | None = None


def _measurement(name: str, subject: Subject, *sections: str) -> Measurement:
    settings = {section: subject.settings[section] for section in sections}
    return Measurement({"name": name, "revision": _REVISION, "settings": settings})


def labelled(splits: Splits) -> tuple[ImageSet, ImageSet]:
    if splits.probe is None or splits.test is None:
        raise UserError("These images have no labels to evaluate with. Sort them into class folders.")
    return splits.probe, splits.test


def _summary(predictions: Tensor, splits: Splits, images: ImageSet | None = None) -> dict[str, Any]:
    labels = np.asarray((labelled(splits)[1] if images is None else images).labels)
    return accuracy_summary(predictions.numpy(), labels, len(splits.class_names), splits.groups)


def _features(subject: Subject) -> tuple[Tensor, Tensor, Tensor]:
    """Of the probe's images, their labels, and of the test images. Only the first rank gets features."""
    train, test = labelled(subject.splits)
    bank = subject.embed(subject.backbone, train, Probe(**subject.settings["probe"]), everywhere=False)
    queries = subject.embed(subject.backbone, test, everywhere=False)
    if anywhere(not (bank.sum().isfinite() and queries.sum().isfinite())):
        raise UserError("The backbone's features are not finite. Train it again with a lower `optimizer.lr`.")
    return bank, torch.as_tensor(train.labels), queries


def _head(subject: Subject, bank: Tensor, labels: Tensor, balanced: bool = False) -> nn.Module:
    classes, settings = len(subject.splits.class_names), Probe(**subject.settings["probe"])
    return fit_linear(bank, labels, classes, settings, subject.embed.placement, balanced)


def _linear(
    subject: Subject, bank: Tensor, labels: Tensor, queries: Tensor, balanced: bool = False
) -> dict[str, Any]:
    return _summary(_head(subject, bank, labels, balanced)(queries).argmax(1), subject.splits)


def _knn(subject: Subject, bank: Tensor, labels: Tensor, queries: Tensor) -> dict[str, Any]:
    classes, settings = len(subject.splits.class_names), Knn(**subject.settings["knn"])
    predictions = knn_predict(bank, labels, queries, classes, settings, subject.embed.placement)
    return _summary(predictions, subject.splits)


def _sample(count: int, most: int = _EMBEDDED) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def _skew(labels: Any) -> float:
    counts = np.unique(labels, return_counts=True)[1]
    return counts.max() / counts.min()


def probe(subject: Subject) -> Measurement:
    """The linear probe, kNN and NMI, on frozen features. On unbalanced data, also a class-balanced probe."""
    found, splits = _measurement("probe", subject, "probe", "knn"), subject.splits
    bank, labels, queries = _features(subject)
    held_out = splits.validation
    checks = None if held_out is None else subject.embed(subject.backbone, held_out, everywhere=False)
    if rank() == 0:
        truth, knn = np.asarray(labelled(splits)[1].labels), Knn(**subject.settings["knn"])
        if knn.clamped(labels) < knn.k:
            log.info(f"kNN uses k = {knn.clamped(labels)}, the probe's images per class, not {knn.k}.")
        head = _head(subject, bank, labels)
        found.metrics = {"linear": _summary(head(queries).argmax(1), splits)}
        if checks is not None:
            found.metrics["validation"] = {"linear": _summary(head(checks).argmax(1), splits, held_out)}
        if _skew(labels) >= _SKEWED or (_skew(labels) > 1 and _skew(truth) > 1):
            found.metrics["linear_balanced"] = _linear(subject, bank, labels, queries, balanced=True)
        found.metrics["knn"] = _knn(subject, bank, labels, queries)
        found.metrics["nmi"] = cluster_nmi(queries, truth, len(np.union1d(labels, truth)))
        rows = _sample(len(queries))
        found.embedding = {"features": queries.numpy()[rows], "labels": truth[rows]}
    return found


def unlabelled(subject: Subject) -> Measurement:
    """What is left without labels: a sample of the training images' features."""
    found, images = _measurement("none", subject), subject.splits.train
    found.embedding = {
        "features": subject.embed(subject.backbone, images.subset(_sample(len(images)))).numpy()
    }
    return found


def standardized_probe(subject: Subject) -> Measurement:
    """The linear probe, on features of mean 0 and variance 1."""
    found = _measurement("standardized", subject, "probe")
    bank, labels, queries = _features(subject)
    if rank() == 0:
        bank, queries = standardized(bank, queries)
        found.metrics = {"linear_standardized": _linear(subject, bank, labels, queries)}
    return found


def balanced_probe(subject: Subject) -> Measurement:
    """The linear probe, with the same weight for every class."""
    found, features = _measurement("balanced", subject, "probe"), _features(subject)
    if rank() == 0:
        found.metrics = {"linear_balanced": _linear(subject, *features, balanced=True)}
    return found


def _tuned(name: str, subject: Subject) -> Measurement:
    if world_size() > 1:
        raise UserError("Fine-tuning runs in one process. Start it without torchrun.")
    found, splits, embed = _measurement(name, subject, name), subject.splits, subject.embed
    _, test = labelled(splits)
    settings = SECTIONS[name](**subject.settings[name])
    images, classes, state = splits.train, len(splits.class_names), None
    if images.labels is None:
        raise UserError("Fine-tuning needs the labels of the training images, and these have none.")
    if subject.folder is not None:
        like = embed.augment
        view = [like.size, like.interpolation, like.mean, like.std, images.decode]
        about = [name, without_unset(SECTIONS[name], subject.settings[name]), view, images.fingerprint()]
        state = TuningState(subject.folder, subject.backbone, [*about, classes, subject.seed])
        found.progress = state.path
    model = finetuned(subject.backbone, images, classes, settings, embed, subject.seed, state)
    found.metrics = {name: _summary(embed(model, test).argmax(1), splits)}
    return found


def finetune(subject: Subject) -> Measurement:
    """Logit-adjusted fine-tuning of all layers on the long-tailed training set."""
    return _tuned("finetune", subject)


def transfer(subject: Subject) -> Measurement:
    """Fine-tuning of all layers on another data set, which `subject.splits` holds."""
    found = _tuned("transfer", subject)
    found.evaluator["target"] = subject.splits.describe()
    return found


def quick_knn(subject: Subject, bank: int | Literal["all"] = "all") -> float | None:
    """kNN's class mean among at most `bank` probe images, to follow training. None on other ranks."""
    images = labelled(subject.splits)[0]
    if bank != "all" and len(images) > bank:
        splits = replace(subject.splits, probe=images.subset(_sample(len(images), bank)))
        subject = replace(subject, splits=splits)
    features = _features(subject)
    return _knn(subject, *features)["class_mean"] if rank() == 0 else None


PROTOCOLS: dict[str, Callable[[Subject], Measurement]] = {
    "probe": probe,
    "standardized": standardized_probe,
    "balanced": balanced_probe,
    "finetune": finetune,
    "transfer": transfer,
}
