"""What the page of one evaluation says. report.html lays it out."""

from pathlib import Path
from typing import Any

import numpy as np

from ltssl.errors import UserError
from ltssl.formats.figures import save_figure
from ltssl.formats.history import read_history
from ltssl.formats.index import home_of
from ltssl.formats.record import Stored
from ltssl.leaderboard.by_class import Scored, too_few_images
from ltssl.leaderboard.metrics import metrics_of
from ltssl.leaderboard.names import data_name, run_name
from ltssl.leaderboard.notes import seen_in_pretraining
from ltssl.leaderboard.outputs.html import filled
from ltssl.leaderboard.uncertainty import by_class_group, hits
from ltssl.logs import log
from ltssl.plots import style
from ltssl.plots.curves import TRAINING, curves
from ltssl.plots.runs import PlottedRun
from ltssl.reporting.pictures import Pictures, drawn
from ltssl.runs.report import labels_only_in_weights, score_table, verdict_table
from ltssl.runs.run_folder import RunFolder
from ltssl.runs.verdict import start_beside

_PAIRS, _OF_A_PAIR, _MISTAKES = 10, 5, 24


def page(scored: Scored, root: Path | None = None, images: bool = True) -> str:
    """Return the page. `root` says where the images now are. Without `images`, it names and shows none."""
    record, test = Stored(scored.record, scored.file), scored.predictions
    start = start_beside(record)
    metrics = [metric for metric in metrics_of([record]) if metric.of_test_images]
    return filled(
        Path(__file__).with_name("report.html"),
        scored=scored,
        record=record,
        data=scored.data,
        name=run_name(record),
        inherited=labels_only_in_weights(record["config"]),
        data_name=data_name,
        seen=seen_in_pretraining(record),
        score=scored.metric.read(record),
        intervals=by_class_group(hits(test, scored.metric.key), test, {}) if test else {},
        advice=too_few_images(record, test) if test else "",
        scores=score_table(dict.fromkeys(metrics, record)),
        verdict=verdict_table(start, record) if start else None,
        curves=_curves(scored),
        pictures=_pictures(scored, root) if images else None,
        pairs=_pairs(scored) if test else [],
        mistakes=_mistakes(scored)[:_MISTAKES].tolist() if test and images else [],
    )


def _pictures(scored: Scored, root: Path | None) -> Pictures | None:
    try:
        return Pictures(scored, root)
    except UserError as error:
        if root:
            raise
        log.warning(f"The page shows no images. {error}")
        return None


def _curves(scored: Scored) -> str:
    folder = RunFolder(home_of(scored.file))
    if not (scored.record["config"]["epochs"] and folder.history.exists()):
        return ""
    run = PlottedRun(folder.path, run_name(scored.record), epochs=read_history(folder.history)["epochs"])
    with style.applied():
        figure = curves([run], TRAINING)
        return drawn(lambda path: save_figure(figure, path, dpi=100), "png") if figure else ""


def _mistakes(scored: Scored) -> np.ndarray:
    """Return the places of the wrong predictions, the most confident first."""
    test, key = scored.predictions, scored.metric.key
    assert test is not None
    wrong = np.flatnonzero(test.predicted[key] != test.labels)
    return wrong[np.argsort(-test.confidence[key][wrong], kind="stable")] if key in test.confidence else wrong


def _pairs(scored: Scored) -> list[dict[str, Any]]:
    """Return the commonest confusions, each with the places of its most confident mistakes."""
    test, wrong = scored.predictions, _mistakes(scored)
    assert test is not None
    labels, predicted = test.labels[wrong], test.predicted[scored.metric.key][wrong]
    return [
        {
            "label": scored.name(label),
            "taken_for": scored.name(other),
            "times": times,
            "of": np.count_nonzero(test.labels == label),
            "places": wrong[(labels == label) & (predicted == other)][:_OF_A_PAIR],
        }
        for label, other, times in scored.mistakes()[:_PAIRS]
    ]
