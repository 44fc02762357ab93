"""Whether a run from weights did them any good."""

from typing import cast

from ltssl.config.shared import shared
from ltssl.data import Splits
from ltssl.errors import UserError
from ltssl.formats import Record
from ltssl.formats.identity import starts_from_weights
from ltssl.formats.loading import find
from ltssl.formats.record import Stored
from ltssl.leaderboard.metrics import metrics_of
from ltssl.leaderboard.placing import is_frozen, start_of
from ltssl.logs import log
from ltssl.nets.pretrained import stated
from ltssl.runs import report
from ltssl.runs.backbones import frozen_config, load_outside
from ltssl.runs.evaluating import evaluate_run
from ltssl.runs.evaluation_request import Request
from ltssl.runs.images import Load
from ltssl.runs.run import Run


def score_start(run: Run, request: Request, load: Load, splits: Splits | None = None) -> None:
    """Evaluate a trained run's starting weights as `request` asks, and keep the record in its folder."""
    if not (run.training and starts_from_weights(run.config)):
        return
    splits = splits or run.images(load)
    if request.to is None and splits.test is None:
        return
    _check_unchanged(run)
    log.info("Scoring the starting weights in the same way.")
    start, backbone = load_outside(frozen_config(run.config), run.label_free_weights, of_a_run=True)
    evaluate_run(start.writing_to(run.folder.path), backbone, request, load, splits)


def _check_unchanged(run: Run) -> None:
    backbone, then = run.config["backbone"], run.shared_config["backbone"]
    now = shared({"backbone": backbone})["backbone"] | stated(backbone).get("backbone", {})
    if any(then.get(key) and now.get(key) != then[key] for key in ("checkpoint", "digest")):
        weights = backbone["checkpoint"] or backbone["name"]
        raise UserError(f"{weights} no longer holds the weights that the run began with.")


def _has_start(record: Record) -> bool:
    return not is_frozen(record) and starts_from_weights(record["config"])


def start_beside(record: Record) -> Stored | None:
    """The record that `score_start` made to go with a stored one, if it has."""
    if not _has_start(record):
        return None
    found, wanted = find([cast(Stored, record).file.parent]), (start_of(record), record["config"]["seed"])
    for other in found.records:
        if is_frozen(other) and (start_of(other), other["config"]["seed"]) == wanted:
            return Stored(other, found.files[id(other)])
    return None


def verdict_on(record: Record) -> str | None:
    """Return the verdict on the stored record of a run from weights, or None for any other."""
    if not _has_start(record):
        return None
    if not record["data"]["sizes"]["test"] and "target" not in record["evaluator"]:
        return "Without labels, nothing tells whether this training helped the starting weights."
    scored = any(metric.of_test_images for metric in metrics_of([record]))
    return report.verdict(start, record) if scored and (start := start_beside(record)) else None
