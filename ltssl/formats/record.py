"""The record: one immutable JSON file for each evaluation of a run."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ltssl.errors import UserError
from ltssl.formats import schema
from ltssl.formats.documents import check_document, read_json, write_document
from ltssl.formats.first_metrics import FIRST_METRICS
from ltssl.formats.identity import Code, hashes_of
from ltssl.formats.metrics import Metric, declarations
from ltssl.formats.nested import digest, plain
from ltssl.formats.scrub import scrub
from ltssl.formats.upgrade import header

Record = dict[str, Any]


class Stored(dict[str, Any]):
    """A record that knows its `file`, beside which its predictions lie."""

    def __init__(self, record: Record, file: str | Path) -> None:
        super().__init__(record)
        self.file = Path(file)


def make_record(
    *,
    config: Mapping[str, Any],
    revisions: Mapping[str, int],
    uses_labels: bool,
    data: Mapping[str, Any],
    evaluator: Mapping[str, Any],
    metrics: Mapping[str, Any],
    time: Mapping[str, Any],
    environment: Mapping[str, Any],
    code: Code | None = None,
    label_free_weights: bool = False,
    relative_steps: float = 1,
    model: Mapping[str, str] | None = None,
    declared: Mapping[str, Metric] = FIRST_METRICS,
) -> Record:
    """A validated record with its hashes and without local paths. The arguments are not changed."""
    record: Record = {
        **header("record"),
        "hashes": {},
        "config": scrub(plain(config)),
        "revisions": plain(revisions),
        **({"code": plain(code)} if code else {}),
        "uses_labels": uses_labels,
        **({"label_free_weights": True} if label_free_weights else {}),
        **({} if relative_steps == 1 else {"relative_steps": relative_steps}),
        **({"model": dict(model)} if model else {}),
        "data": plain(data),
        "evaluator": plain(evaluator),
        "metrics": {name: value for name, value in plain(metrics).items() if value is not None},
        "declared": declarations(metrics, declared),
        "time": plain(time),
        "environment": plain(environment),
    }
    record["evaluator"]["settings"] = scrub(record["evaluator"]["settings"])
    record["hashes"] = hashes_of(record)
    schema.Record.model_validate(record)
    return record


def write_record(record: Record, path: str | Path) -> None:
    write_document(record, path)


def read_record(path: str | Path) -> Record:
    """A validated record. A broken, foreign or newer file raises a `UserError` that names it."""
    return Stored(check_record(read_json(path), path), path)


def check_record(document: Any, path: str | Path) -> Record:
    record = check_document(document, path, "record", schema.Record)
    try:
        intact = record["hashes"] == hashes_of(record)
    except RecursionError:
        intact = False
    if not intact:
        raise UserError(
            f"{path} is a broken record: its hashes do not match its content, so it was edited. "
            "Restore it, or evaluate the run again."
        )
    return record


def record_name(record: Record) -> str:
    """A file name that depends only on the content: the run's name, evaluator, seed and a digest."""
    words = f"{record['config']['name'][:80]}-{record['evaluator']['name'][:24]}"
    slug = re.sub(r"[^a-z0-9_-]+", "_", words.lower()).strip("_-")
    return f"{slug}-seed{record['config']['seed']}-{digest(record)}.json"
