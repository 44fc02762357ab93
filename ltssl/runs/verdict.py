"""Whether a run from weights did them any good."""

from collections.abc import Mapping
from typing import Any, cast

from ltssl.data import Splits
from ltssl.formats import Record
from ltssl.formats.identity import evaluator_of, images_of, starts_from_weights
from ltssl.formats.loading import find
from ltssl.formats.record import Stored
from ltssl.leaderboard.metrics import metrics_of
from ltssl.leaderboard.placing import is_frozen, start_of
from ltssl.logs import log
from ltssl.runs import report
from ltssl.runs.evaluating import evaluate_run
from ltssl.runs.evaluation_request import Request
from ltssl.runs.images import Load
from ltssl.runs.opening import frozen_config, load_outside
from ltssl.runs.run import Run


def score_start(run: Run, request: Request, load: Load) -> None:
    """Evaluate a trained run's starting weights as `request` asks, and keep the record in its folder."""
    if not (run.training and starts_from_weights(run.config)):
        return
    splits = run.images(load)
    if request.to is None and splits.test is None:
        return
    log.info("Scoring the starting weights in the same way.")
    start, backbone = load_outside(frozen_config(run.config), run.label_free_weights)

    def same_images(section: Mapping[str, Any]) -> Splits:
        return splits if section == start.config["data"] else load(section)

    evaluate_run(start.writing_to(run.folder.path), backbone, request, same_images, told=True)


def verdict_on(record: Record) -> str | None:
    """For the record of a run from weights, once `score_start` has run."""
    if is_frozen(record) or not starts_from_weights(record["config"]):
        return None
    if not record["data"]["sizes"]["test"] and "target" not in record["evaluator"]:
        return "Without labels, nothing tells whether this training helped the starting weights."
    found = find([cast(Stored, record).file.parent])
    alike = [
        Stored(other, found.files[id(other)])
        for other in found.records
        if (evaluator_of(other), images_of(other["data"]))
        == (evaluator_of(record), images_of(record["data"]))
    ]
    start = next((other for other in alike if is_frozen(other) and start_of(other) == start_of(record)), None)
    after = next((other for other in alike if other["hashes"] == record["hashes"]), None)
    scored = any(metric.of_test_images for metric in metrics_of([record]))
    return report.verdict(start, after) if start and after and scored else None
