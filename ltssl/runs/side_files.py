"""What an evaluation keeps beside its record: each test image's prediction, and what made it."""

from functools import cache
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from ltssl.data import ImageSet, Splits
from ltssl.evaluation.cache import weights_digest
from ltssl.evaluation.subject import Accuracy, Tested
from ltssl.formats import Record
from ltssl.formats.metrics import accuracies
from ltssl.formats.models import SUFFIX, classifiers_path, write_model
from ltssl.formats.predictions import Predictions, owner, write_predictions
from ltssl.leaderboard.names import tested_data
from ltssl.runs.learned import with_labels_of
from ltssl.runs.model import Model, about_network
from ltssl.runs.run import Run


def keep_beside(
    record: Record, path: Path, metrics: dict[str, Any], run: Run, backbone: nn.Module, splits: Splits
) -> None:
    """The record goes to `path` afterwards, so one that exists is never without these files."""
    scored = {name: it for name, it in accuracies({"metrics": metrics}).items() if isinstance(it, Accuracy)}
    if scored:
        write_predictions(_predictions(scored), record, path)
    if fitted := {name: it for name, it in scored.items() if isinstance(it.head, nn.Linear)}:
        _keep_classifiers(record, path, fitted, run, backbone, splits)


def _keep_classifiers(
    record: Record, path: Path, fitted: dict[str, Accuracy], run: Run, backbone: nn.Module, splits: Splits
) -> None:
    like = next((it.images for it in fitted.values() if isinstance(it.images, ImageSet)), None)
    about = about_network(run, backbone, tested_data(record), like)

    @cache
    def kept(network: nn.Module) -> dict[str, str | None]:
        digest = weights_digest(network, by_name=True)
        if network is backbone and run.home and run.home.path == run.folder.path:
            return {"digest": digest, "file": None}  # the checkpoint holds it
        file = f"{'backbone' if network is backbone else 'finetuned'}-{digest[:8]}{SUFFIX}"
        tuned: dict[str, Any] = {}
        if network is not backbone:
            tuned = {
                "uses_labels": True,
                "learned": with_labels_of(run.learned, splits.labelled, splits.probe),
            }
        Model(network, about | tuned).save(run.folder.evaluations / file)
        return {"digest": digest, "file": file}

    tensors: dict[str, Tensor] = {}
    for name, accuracy in fitted.items():
        head: Any = accuracy.head
        bias = head.weight.new_zeros(len(head.weight)) if head.bias is None else head.bias
        tensors |= {f"{name}.weight": head.weight, f"{name}.bias": bias}
    networks = {name: kept(backbone if it.tuned is None else it.tuned) for name, it in fitted.items()}
    fits = {name: {"counts": it.counts, "adjustment": it.adjustment} for name, it in fitted.items()}
    described = {"record": owner(record), "networks": networks, "network": about, "fits": fits}
    write_model(classifiers_path(path), "classifiers", tensors, described)


def _predictions(scored: dict[str, Accuracy]) -> Predictions:
    images = next(iter(scored.values())).images
    tested = images if isinstance(images, Tested) else Tested.of(images)
    rows = tested.order()
    scored = {name: it for name, it in scored.items() if it.images is images}
    predicted = {name: it.predicted[rows] for name, it in scored.items()}
    confidence = {name: it.confidence[rows] for name, it in scored.items() if it.confidence is not None}
    groups, names = (None if column is None else column[rows] for column in (tested.groups, tested.names))
    return Predictions(tested.labels[rows], predicted, rows, groups, names, confidence)
