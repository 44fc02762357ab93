"""What a protocol is given: a backbone, its data, and the ways to embed and to score."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from ltssl.data import ImageSet, Splits
from ltssl.errors import UserError, unknown
from ltssl.evaluation.features import PLAIN, Embedder, View
from ltssl.evaluation.views import view_features
from ltssl.formats import accuracy_summary
from ltssl.ops.ranks import anywhere

Precision = Literal["fp32", "bf16", "auto"]  # auto: bf16 where training would use it
_SKEWED = 2  # the largest class over the smallest, from which a probe set counts as unbalanced


@dataclass(frozen=True)
class Tested:
    """What is kept of the images that an accuracy was measured on."""

    labels: np.ndarray
    digests: np.ndarray
    names: np.ndarray | None
    groups: np.ndarray | None

    @staticmethod
    def of(*parts: ImageSet) -> "Tested":
        def joined(columns: list[Any]) -> Any:
            return None if any(column is None for column in columns) else np.concatenate(columns)

        return Tested(
            joined([images.labels for images in parts]),
            joined([images.digests() for images in parts]),
            joined([None if images.resident else images.names() for images in parts]),
            joined([images.groups for images in parts]),
        )

    def order(self) -> np.ndarray:
        """The rows by content, which does not depend on where or how the images are stored."""
        return np.lexsort([self.labels, self.digests])


class Accuracy(dict[str, Any]):
    """An accuracy summary that remembers how it came about, so that this can be kept beside the record.

    `head` is the classifier that predicted, and `tuned` its backbone where that is not the subject's.
    `counts` are the class sizes that it was fitted to. For `adjustment`, see `Subject.score`.
    """

    predicted: np.ndarray
    images: ImageSet | Tested
    confidence: np.ndarray | None = None
    head: nn.Linear | None = None
    counts: list[int]
    adjustment: float
    tuned: nn.Module | None = None


@dataclass
class Kept:
    """What a measurement leaves beside its metrics.

    `embedding` is a sample of features, for plots. `progress` is a file that the record makes needless.
    """

    embedding: dict[str, np.ndarray] = field(default_factory=dict)
    progress: Path | None = None


@dataclass(frozen=True)
class Subject:
    """What is measured, and on what. `settings` is the config's `evaluation` section.

    A long measurement keeps its progress in `folder`, if there is one. `own_images` says that the data is
    a user's folder, and `pretrained` that the weights began elsewhere. `pretraining` says how ltssl trained
    the backbone on `splits.train`, if it did. `embedding_network` then builds it with its projector.
    """

    backbone: nn.Module
    splits: Splits
    embed: Embedder
    settings: Mapping[str, Any]
    seed: int
    folder: Path | None = None
    own_images: bool = False
    pretrained: bool = False
    pretraining: Literal["without labels", "with labels"] | None = None
    embedding_network: Callable[[], nn.Module] | None = None
    kept: Kept = field(default_factory=Kept)

    @property
    def classes(self) -> int:
        return len(self.splits.class_names)

    @property
    def probe(self) -> ImageSet:
        return self._labelled(self.splits.probe)

    @property
    def test(self) -> ImageSet:
        return self._labelled(self.splits.test)

    @property
    def labelled(self) -> ImageSet:
        """The training images that have a label, or else the probe's."""
        return self._labelled(self.splits.labelled)

    def _labelled(self, images: ImageSet | None) -> ImageSet:
        if images is None:
            raise UserError("These images have no labels to evaluate with. Sort them into class folders.")
        return images

    @property
    def unbalanced(self) -> bool:
        """Whether a classifier that is fitted to the probe's labels as they are would favour some classes."""
        probe, test = _skew(self.probe), _skew(self.test)
        return probe >= _SKEWED or (probe > 1 and test > 1)

    def at(self, precision: Precision) -> "Subject":
        """The same, with features that the backbone computes at `precision`."""
        bf16 = self.embed.placement.bf16 if precision == "auto" else precision == "bf16"
        return replace(self, embed=replace(self.embed, bf16=bf16))

    def projected(self) -> "Subject":
        """The same, with the features that the method's loss saw: those after its projector."""
        if self.embedding_network is None:
            raise UserError("Only a run that ltssl trained has a projector. Measure the backbone instead.")
        return replace(self, backbone=self.embedding_network())

    def split(self, name: str) -> ImageSet:
        splits = self.splits.parts
        splits = splits | ({"validation": self.splits.validation} if self.splits.validation else {})
        if name not in splits:
            raise unknown("split", name, splits)
        if (images := splits[name]) is None:
            raise UserError(f"The images have no labels, so there is no {name} split. Ask for train.")
        return images

    def features(self, part: str) -> tuple[np.ndarray, np.ndarray | None]:
        """The features [n, D] and labels [n] of a whole split, in its own order and with no augmentation."""
        images = self.split(part)
        labels = None if images.labels is None else images.labels.copy()
        return self.embed(self.backbone, images).numpy(), labels

    def embedded(self, images: ImageSet, view: View = PLAIN, draw: int = 0) -> Tensor:
        """Features for the first rank alone. The others help to compute them, and get no rows."""
        features = self.embed(self.backbone, images, view, everywhere=False, draw=draw)
        if anywhere(not features.sum().isfinite()):
            raise UserError(
                "The backbone's features are not finite. Train it again with a lower `optimizer.lr`."
            )
        return features

    def views(self, images: ImageSet, count: int = 2) -> Tensor:
        """The features [count, n, D] of random views of `images`, made as the run's `augment` makes them."""
        return view_features(self.backbone, images, self.embed, count)

    def accuracy(self, predictions: Any, images: ImageSet | Tested | None = None) -> Accuracy:
        """The accuracy summary of a predicted class for each test image, or for each of `images`."""
        predictions, images = torch.as_tensor(predictions).cpu(), self.test if images is None else images
        labels = np.asarray(images.labels)
        if predictions.shape != labels.shape or predictions.is_floating_point():
            raise UserError(
                f"An accuracy needs a class number for each of the {len(labels):,} test images, not "
                f"{predictions.dtype} of shape {list(predictions.shape)}."
            )
        predicted = predictions.long().numpy().copy()
        summary = Accuracy(accuracy_summary(predicted, labels, self.classes, self.splits.groups))
        summary.predicted, summary.images = predicted, images
        return summary

    def score(
        self,
        head: nn.Linear,
        features: Tensor,
        images: ImageSet | None = None,
        fitted_to: ImageSet | None = None,
        adjustment: float = 0,
    ) -> Accuracy:
        """Return the `accuracy` of `head` on those images' `features`, and keep `head` for predicting.

        `head` learned from the labels of `fitted_to`, by default the probe's. `adjustment` is 1 if it treats
        all classes as equally common, and 0 if it follows those labels' frequencies.
        """
        with torch.no_grad():
            logits = head(features.to(head.weight.dtype))
        summary = self.accuracy(logits.argmax(1), images)
        summary.confidence = logits.softmax(1).amax(1).float().cpu().numpy()
        summary.head, summary.adjustment = head, float(adjustment)
        summary.counts = labels_of(fitted_to or self.probe).bincount(minlength=self.classes).tolist()
        return summary


def labels_of(images: ImageSet) -> Tensor:
    return torch.as_tensor(images.labels)


def sample(count: int, most: int = 2000) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def _skew(images: ImageSet) -> float:
    counts = np.unique(np.asarray(images.labels), return_counts=True)[1]
    return counts.max() / counts.min()
