"""Each test image's predicted class, in a file beside the record."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from ltssl.errors import UserError
from ltssl.files import atomic
from ltssl.formats.metrics import accuracies
from ltssl.formats.nested import digest

FORMAT, VERSION = "ltssl-predictions", 1
_PREDICTED = "predicted"
_COLUMNS = ("labels", "rows", "groups", "names")


@dataclass(frozen=True)
class Predictions:
    """One row for each test image. `predicted` has the class numbers of each accuracy, by its name.

    Rows are sorted by image content, so those of two records with the same test images pair by position.
    `rows` is each image's place in the test split. Images of one patient or site share a number in `groups`.
    `confidence` has the probability of each predicted class, for the accuracies whose classifier gives one.
    """

    labels: np.ndarray
    predicted: dict[str, np.ndarray]
    rows: np.ndarray
    groups: np.ndarray | None = None
    names: np.ndarray | None = None
    confidence: dict[str, np.ndarray] = field(default_factory=dict)


def predictions_path(record_path: str | Path) -> Path:
    return Path(record_path).with_suffix(".predictions.npz")


def owner(record: dict[str, Any]) -> str:
    """Return the digest by which a file beside a record shows that it belongs to it."""
    scores = {name: summary["per_class"] for name, summary in accuracies(record).items()}
    return digest([record["hashes"], record["config"]["seed"], scores])


def write_predictions(predictions: Predictions, record: dict[str, Any], record_path: str | Path) -> None:
    arrays: dict[str, Any] = {key: getattr(predictions, key) for key in _COLUMNS}
    arrays = {key: array for key, array in arrays.items() if array is not None}
    arrays |= {"metrics": list(predictions.predicted), _PREDICTED: list(predictions.predicted.values())}
    arrays |= {"confident": list(predictions.confidence), "confidence": list(predictions.confidence.values())}
    with atomic(predictions_path(record_path)) as partial, partial.open("wb") as file:
        np.savez_compressed(file, format=FORMAT, version=VERSION, record=owner(record), **arrays)


def read_predictions(record: dict[str, Any], record_path: str | Path) -> Predictions | None:
    """Read the predictions beside a record. Return None if there are none, or they are another's."""
    if not (path := predictions_path(record_path)).is_file():
        return None
    try:
        with np.load(path) as file:
            if file["version"] > VERSION:
                raise UserError(f"{path} was written by a later release. Upgrade ltssl.")
            if str(file["record"]) != owner(record):
                return None
            predicted = dict(zip(file["metrics"].tolist(), file[_PREDICTED], strict=True))
            confidence = dict(
                zip(map(str, file.get("confident", ())), file.get("confidence", ()), strict=True)
            )
            columns = {key: file[key] for key in _COLUMNS if key in file}
            return Predictions(predicted=predicted, confidence=confidence, **columns)
    except (OSError, ValueError, KeyError, EOFError, BadZipFile, ZlibError):
        raise UserError(f"{path} is damaged. Evaluate the run again, which writes it anew.") from None
