"""The scores of Kukleva et al. (2023)."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from ltssl.data import ImageSet
from ltssl.data.longtail import few_shot
from ltssl.evaluation.features import PLAIN, View
from ltssl.evaluation.protocol import Protocol, Sections
from ltssl.evaluation.subject import Subject
from ltssl.formats.metrics import Metric
from ltssl.ops import rank, unit
from ltssl.registry import EVALUATORS


@EVALUATORS.register_module("long_tail")
@dataclass(frozen=True, kw_only=True)
class LongTail(Protocol):
    """kNN@1, kNN@10 and two SVMs, all fitted to the labels of the long-tailed training set."""

    metrics = {
        "knn1": Metric("kNN@1"),
        "knn10": Metric("kNN@10"),
        "svm_few_shot": Metric("few-shot SVM"),
        "svm": Metric("long-tailed SVM"),
    }

    few_shots: Literal["rarest", "probe"] = "rarest"

    def __call__(self, subject: Subject) -> dict[str, Any]:
        probe, train, view = subject.probe, subject.labelled, _view(subject)
        assert train.labels is not None

        def features(images: ImageSet, view: View = PLAIN) -> np.ndarray:
            return unit(subject.embedded(images, view)).numpy()

        bank, queries = features(train, view), features(subject.test)
        few: Any = (features(probe, view), probe.labels) if self.few_shots == "probe" else None
        if rank() > 0:
            return {}
        rows = few_shot(train.labels, int(np.unique(train.labels, return_counts=True)[1].min()), 0)
        fitted = {
            "knn1": KNeighborsClassifier(1).fit(bank, train.labels),
            "knn10": KNeighborsClassifier(min(10, len(bank))).fit(bank, train.labels),
            "svm_few_shot": LinearSVC(random_state=42).fit(*(few or (bank[rows], train.labels[rows]))),
            "svm": LinearSVC(random_state=42).fit(bank, train.labels),
        }
        return {name: subject.accuracy(model.predict(queries)) for name, model in fitted.items()}

    def describe(self, subject: Subject, sections: Sections) -> Sections:
        view = _view(subject)
        return {"long_tail": sections["long_tail"] | {"pad": view.pad, "flip": view.flip}}


def _view(subject: Subject) -> View:
    """A recipe turns the probe's flip off where a mirror image is another class."""
    probe = subject.settings["probe"]
    return View(pad=probe["pad"], flip=probe["flip"]) if subject.splits.train.resident else PLAIN
