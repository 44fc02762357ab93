"""Testing every labelled image once, for data whose rare classes have too few test images."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field

from ltssl.data import ImageSet
from ltssl.data.splitter import folds
from ltssl.errors import UserError, some
from ltssl.evaluation.protocol import Protocol
from ltssl.evaluation.protocols.logistic import Regression
from ltssl.evaluation.subject import Subject, Tested
from ltssl.formats.metrics import Metric
from ltssl.logs import log
from ltssl.ops import rank
from ltssl.registry import EVALUATORS


@EVALUATORS.register_module("cross_validation")
@dataclass(frozen=True, kw_only=True)
class CrossValidation(Regression, Protocol):
    """Logistic regression that tests each image that no rule chose, in folds that keep each group whole."""

    folds: Annotated[int, Field(ge=2)] = 5

    def __call__(self, subject: Subject) -> dict[str, Any]:
        if subject.pretraining == "with labels":
            raise UserError(
                "These weights were trained on the labels that cross-validation would test, so the score "
                "would be too high. Use --protocol logistic, which tests held-out images alone."
            )
        tested, fair = _all_labelled(subject)
        if not fair.any():
            raise UserError(
                "A rule of `ltssl select` chose every labelled image, so a score on them would be biased. "
                "Label the rows that are marked test, or draw some with --test-share."
            )
        fold = self._folds(tested)
        features = torch.cat([subject.embedded(images) for images in _labelled(subject)])
        if rank() > 0:
            return {}
        labels, predicted = torch.as_tensor(tested.labels), torch.zeros(len(fold), dtype=torch.long)
        confidence = torch.zeros(len(fold), dtype=torch.float64)
        for number in np.unique(fold[fair]):
            log.info(f"Fold {number + 1} of {self.folds}")
            held = fold == number
            groups = None if tested.groups is None else tested.groups[~held]
            head = self.fit(subject, features[~held], labels[~held], groups).head
            confidence[held], predicted[held] = head(features[held].double()).softmax(1).max(1)
        if alone := [subject.splits.class_names[c] for c in np.unique(_unlearned(tested, fold, fair))]:
            log.warning(f"One fold holds all the images of {some(alone)}, so their recall here is 0.")
        scored = {key: column[fair] for key, column in vars(tested).items() if column is not None}
        accuracy = subject.accuracy(predicted.numpy()[fair], replace(tested, **scored))
        accuracy.confidence = confidence.float().numpy()[fair]
        return {"cross_validation": accuracy}

    def _folds(self, tested: Tested) -> np.ndarray:
        """The same for every seed and model, whatever order the images are stored in."""
        order = tested.order()
        groups = None if tested.groups is None else tested.groups[order]
        if groups is not None:  # numbered by their first image
            _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
            groups = firsts[members]
        try:
            return folds(tested.labels[order], groups, self.folds, 0)[order.argsort()]
        except UserError as error:
            raise UserError(f"{error} Lower `evaluation.cross_validation.folds`, or label more.") from None

    def declare(self, subject: Subject) -> Mapping[str, Metric]:
        tested, fair = _all_labelled(subject)
        digests = tested.digests[fair]
        seen = np.isin(digests, subject.splits.train.digests()).sum() if subject.pretraining else 0
        saw = (
            f"Pre-training saw {seen:,} of them, without labels"
            if seen
            else "ltssl pre-trained on none of them"
            if subject.pretraining
            else "Weights from elsewhere may have been trained on them"
        )
        note = f"Cross-validation tested {len(digests):,} images in {self.folds} folds. {saw}."
        if not fair.all():
            note += f" It only learned from the {np.count_nonzero(~fair):,} images that a rule chose."
        if (count := len(_unlearned(tested, self._folds(tested), fair))) or not fair.all():
            note += f" For {count:,} tested ({count / len(digests):.1%}), the class had no training label."
        return {"cross_validation": Metric("cross-validation", headline=True, note=note)}


def _unlearned(tested: Tested, fold: np.ndarray, fair: np.ndarray) -> np.ndarray:
    """Return the label of each scored image whose whole class lies in its own fold."""
    folds_of_class = np.bincount(np.unique([tested.labels, fold], axis=1)[0])
    return tested.labels[fair & (folds_of_class[tested.labels] == 1)]


def _all_labelled(subject: Subject) -> tuple[Tested, np.ndarray]:
    """Return the labelled images, and which of them were drawn by chance."""
    parts = _labelled(subject)
    return Tested.of(*parts), ~np.concatenate([subject.splits.chosen(images) for images in parts])


def _labelled(subject: Subject) -> list[ImageSet]:
    """Each labelled image once, although the splits overlap."""
    parts, taken = [], set[tuple[bytes, str]]()
    for images in filter(None, [subject.test, subject.labelled, subject.probe, subject.splits.validation]):
        # Copies count apart only where their group keeps them in one fold.
        names = [""] * len(images) if images.groups is None else images.names()
        rows = {key: row for row, key in enumerate(zip(images.digests(), names, strict=True))}
        parts.append(images.subset([row for key, row in rows.items() if key not in taken]))
        taken |= rows.keys()
    return [images for images in parts if len(images)]
