"""What an evaluation keeps beside its record."""

from pathlib import Path

from ltssl.evaluation import Measurement
from ltssl.evaluation.subject import Accuracy, Tested
from ltssl.formats import Record
from ltssl.formats.metrics import accuracies
from ltssl.formats.predictions import Predictions, write_predictions


def keep_beside(record: Record, path: Path, found: Measurement) -> None:
    """The record goes to `path` afterwards, so one that exists is never without these files."""
    scored = {
        name: value
        for name, value in accuracies({"metrics": found.metrics}).items()
        if isinstance(value, Accuracy)
    }
    if scored:
        write_predictions(_predictions(scored), record, path)


def _predictions(scored: dict[str, Accuracy]) -> Predictions:
    images = next(iter(scored.values())).images
    tested = images if isinstance(images, Tested) else Tested.of(images)
    rows = tested.order()
    predicted = {name: value.predicted[rows] for name, value in scored.items() if value.images is images}
    groups, names = (None if column is None else column[rows] for column in (tested.groups, tested.names))
    return Predictions(tested.labels[rows], predicted, rows, groups, names)
