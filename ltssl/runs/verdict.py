"""Whether a run from weights did them any good."""

from ltssl.data import Splits
from ltssl.formats import Record
from ltssl.formats.identity import evaluator_of, images_of, starts_from_weights
from ltssl.formats.loading import find
from ltssl.formats.record import Stored
from ltssl.leaderboard.placing import is_frozen, start_of
from ltssl.logs import log
from ltssl.runs import report
from ltssl.runs.evaluating import evaluate_run
from ltssl.runs.evaluation_request import Request
from ltssl.runs.folder import RunFolder
from ltssl.runs.opening import frozen_config, load_outside
from ltssl.runs.run import Run


def score_start(run: Run, splits: Splits, reuse: bool) -> None:
    """Evaluate the run's starting weights as the run was evaluated, and keep the record in its folder."""
    if not starts_from_weights(run.config) or splits.test is None:
        return
    log.info("Scoring the starting weights in the same way.")
    start, backbone = load_outside(frozen_config(run.config))
    evaluate_run(
        start.writing_to(run.folder.path), backbone, Request(reuse=reuse), lambda _: splits, told=True
    )


def verdict_on(record: Record, folder: RunFolder) -> str | None:
    """For the record of a run from weights, once `score_start` has run."""
    if not starts_from_weights(record["config"]):
        return None
    found = find([folder.path])
    alike = [
        Stored(other, found.files[id(other)])
        for other in found.records
        if (evaluator_of(other), images_of(other["data"]))
        == (evaluator_of(record), images_of(record["data"]))
    ]
    start = next((other for other in alike if is_frozen(other) and start_of(other) == start_of(record)), None)
    after = next((other for other in alike if other["hashes"] == record["hashes"]), None)
    if not (start and after):
        return "Without labels, nothing tells whether this training helped the starting weights."
    return report.verdict(start, after)
