"""How one evaluation did on each class."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ltssl.errors import UserError
from ltssl.formats.identity import starts_from_weights
from ltssl.formats.index import Evaluation, evaluations_in, last_of
from ltssl.formats.loading import Warn
from ltssl.formats.predictions import Predictions, read_predictions
from ltssl.formats.record import Record
from ltssl.leaderboard.metrics import Measure, metrics_named, metrics_of
from ltssl.leaderboard.names import data_name, is_own_data, run_name, tested_data
from ltssl.leaderboard.notes import caveats
from ltssl.leaderboard.uncertainty import estimate, groups_of

if TYPE_CHECKING:
    import pandas as pd

ENOUGH = 10  # with fewer independent test images, a class's interval is usually over 50 points wide
COLUMNS = (
    *("class", "group", "train", "test", "recall", "recall_low", "recall_high", "precision"),
    *("mistaken_for", "mistakes"),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Scored(Evaluation):
    """One accuracy of an evaluation. Records of earlier releases have no `predictions`."""

    metric: Measure
    predictions: Predictions | None

    @property
    def title(self) -> str:
        what = self.metric.title.removesuffix(" accuracy (%)")
        return f"{run_name(self.record)} on {data_name(self.data['name'])}, {what}"

    @property
    def names(self) -> list[str]:
        return self.data["class_names"]

    @property
    def counts(self) -> list[int]:
        """Of each class's labelled training images."""
        return self.data["class_counts"] or [0] * len(self.names)

    @property
    def caveats(self) -> list[str]:
        """What the scores leave out, and what the protocol has noted."""
        return list(caveats(self.metric, self.record))

    def name(self, number: int) -> str:
        """Return a class's name. A user's protocol may predict a number that is no class."""
        return self.names[number] if 0 <= number < len(self.names) else "no class"

    def mistakes(self) -> list[tuple[int, int, int]]:
        """(class, what it was taken for, how often), the commonest first."""
        assert self.predictions is not None
        labels, predicted = self.predictions.labels, self.predictions.predicted[self.metric.key]
        pairs, times = np.unique(
            np.stack([labels, predicted])[:, labels != predicted], axis=1, return_counts=True
        )
        return [
            (int(pairs[0, i]), int(pairs[1, i]), int(times[i])) for i in np.argsort(-times, kind="stable")
        ]

    def lines(self) -> list[dict[str, Any]]:
        """The `COLUMNS` of each class, from the most training images down. What is not known is None."""
        groups = {index: name for name, classes in self.data["groups"].items() for index in classes}
        recalls = self.metric.value(self.record)["per_class"]
        lines = [
            dict.fromkeys(COLUMNS) | {"class": name, "group": groups.get(i), "train": count, "recall": recall}
            for i, (name, count, recall) in enumerate(zip(self.names, self.counts, recalls, strict=True))
        ]
        if test := self.predictions:
            predicted, units = test.predicted[self.metric.key], groups_of(test)
            right = predicted == test.labels
            for index, line in enumerate(lines):
                line["test"] = int((own := test.labels == index).sum())
                if line["test"]:
                    found = estimate(right[own].astype(float), test.labels[own], units[own])
                    line |= {"recall_low": found.low, "recall_high": found.high}
                if (called := predicted == index).any():
                    line["precision"] = 100 * float(right[called].mean())
            for index, other, times in reversed(self.mistakes()):
                lines[index] |= {"mistaken_for": self.name(other), "mistakes": times}
        return sorted(lines, key=lambda line: -line["train"])


def scored_in(
    path: str | Path,
    metric: str | None = None,
    warn: Warn = warnings.warn,
    needs: Callable[[Evaluation], bool] = lambda _: True,
    only: Callable[[Evaluation], bool] = lambda _: True,
) -> Scored:
    """The accuracy of a record, or of the last evaluation in the folder of one run or model.

    It considers `only` some evaluations, and of these, if there are any, those with what the caller `needs`.
    """
    path = Path(path).expanduser()
    if not (evaluations := list(filter(only, evaluations_in(path, warn)))):
        raise UserError(f"{path} holds evaluations of other weights by that name. Evaluate these first.")
    known = [one for one in metrics_of(it.record for it in evaluations) if one.of_test_images]
    if not known:
        raise UserError(
            f"{path} has no accuracy, so there is nothing to report. Evaluate on labelled images."
        )
    wanted = metrics_named([metric], known, warn) if metric else known
    fitting = [it for it in evaluations if any(one.value(it.record) for one in wanted)]
    last = last_of(evaluations, fitting, needs)
    keys = [one.key for one in wanted]
    chosen = next(one for one in metrics_of([last.record]) if one.of_test_images and one.key in keys)
    predictions = read_predictions(last.record, last.file)
    predicted = predictions if predictions and chosen.key in predictions.predicted else None
    return Scored(**vars(last), metric=chosen, predictions=predicted)


def report(run: str | Path, metric: str | None = None) -> "pd.DataFrame":
    """A row for each class of a run or record, as `ltssl report` prints it. Rates are in percent."""
    import pandas as pd

    return pd.DataFrame(scored_in(run, metric).lines(), columns=list(COLUMNS))


def too_few_images(record: Record, test: Predictions) -> str:
    """What to say of a user's test set whose rare classes are too small. Otherwise empty."""
    if not is_own_data(record):
        return ""
    data, grouped = tested_data(record), len(np.unique(groups_of(test))) < len(test.labels)
    classes = np.unique(np.stack([test.labels, groups_of(test)]), axis=1)[0]
    sizes = np.bincount(classes, minlength=len(data["class_names"]))
    if not (small := int((sizes < ENOUGH).sum())):
        return ""
    what = "groups of test images" if grouped else "test images"
    text = f"{small} of {len(sizes)} classes {'has' if small == 1 else 'have'} fewer than {ENOUGH} {what}."
    config, evaluator = record["config"], record["evaluator"]
    learnt_labels = record["uses_labels"] and config["epochs"] and not starts_from_weights(config)
    no_others = sum(data.get("reading", {}).get("chance_counts", [])) == len(test.labels)
    if evaluator["name"] == "cross_validation" or evaluator.get("target") or learnt_labels or no_others:
        return f"{text} Only more labelled images can make such a class's score surer."
    return f"{text} To test more images, evaluate with --protocol cross_validation."
