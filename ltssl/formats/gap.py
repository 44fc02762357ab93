"""The robustness gap: the accuracy lost by pre-training on imbalanced rather than balanced images."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ltssl.errors import UserError
from ltssl.formats.accuracy import class_mean, is_unbalanced
from ltssl.formats.identity import budget_of, evaluator_of, recipe_of
from ltssl.formats.metrics import Metric, accuracies, declared
from ltssl.formats.nested import canonical, differences
from ltssl.formats.record import Record, make_record


def gap_record(imbalanced: Record, balanced: Record) -> Record:
    """The gap of each accuracy: `absolute` in points, `relative` in percent of the balanced accuracy."""
    if problem := _mismatch(imbalanced, balanced):
        raise UserError(f"No robustness gap between these runs: {problem}")
    gaps, by_class = {}, is_unbalanced(imbalanced) or is_unbalanced(balanced)
    for name in _shared_accuracies(imbalanced, balanced):
        summaries = accuracies(balanced)[name], accuracies(imbalanced)[name]
        high, low = (class_mean(summary) if by_class else summary["avg"] for summary in summaries)
        relative = 100 * (high - low) / high if high else None
        gaps[name] = {"balanced": high, "imbalanced": low, "absolute": high - low, "relative": relative}
    measured_by = dict(imbalanced["evaluator"])
    target = measured_by.pop("target", None)
    settings = {"evaluator": measured_by, "balanced": balanced["data"]["fingerprints"]}
    settings |= {"accuracy": "class_mean"} if by_class else {}
    note = "The test set is unbalanced, so these accuracies are class means." if by_class else ""
    return make_record(
        config=imbalanced["config"],
        revisions=imbalanced["revisions"],
        code=imbalanced.get("code"),
        uses_labels=imbalanced["uses_labels"] or balanced["uses_labels"],
        label_free_weights=imbalanced.get("label_free_weights", False),
        relative_steps=imbalanced.get("relative_steps", 1),
        data=imbalanced["data"],
        evaluator={"name": "gap", "revision": 1, "settings": settings}
        | ({"target": target} if target else {}),
        metrics={"gap": gaps},
        declared={f"gap.{name}": Metric(declared(imbalanced, name).title, note=note) for name in gaps},
        time=imbalanced["time"],
        environment=imbalanced["environment"],
    )


def derive_gaps(records: Iterable[Record]) -> list[Record]:
    """A gap record for each long-tailed run that has a balanced twin of its size and seed."""
    records = list(records)
    if not any(record["config"]["data"].get("profile") == "balanced" for record in records):
        return []
    twins: dict[str, tuple[list[Record], list[Record]]] = defaultdict(lambda: ([], []))
    for record in records:
        data = record["config"]["data"]
        key = canonical(
            [_setting(record), record["config"]["seed"], data.get("split_seed"), data.get("published_split")]
        )
        twins[key][data.get("profile") == "balanced"].append(record)
    return [
        gap_record(run, twin)
        for long_tailed, balanced in twins.values()
        for run in long_tailed
        for twin in _nearest_in_size(run, balanced)
        if not _mismatch(run, twin)
    ]


def _nearest_in_size(run: Record, twins: list[Record]) -> list[Record]:
    nearest = min((abs(_size(twin) - _size(run)) for twin in twins), default=0)
    return [twin for twin in twins if abs(_size(twin) - _size(run)) == nearest]


def _size(record: Record) -> int:
    return record["data"]["sizes"]["train"] or 0


def _skew(record: Record) -> float:
    counts = record["data"]["class_counts"] or [1]
    return max(counts) / max(min(counts), 1)


def _shared_accuracies(a: Record, b: Record) -> list[str]:
    return [name for name in accuracies(a) if name in accuracies(b)]


def _without_checkpoints(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without_checkpoints(item) for key, item in value.items() if key != "checkpoint"}


def _setting(record: Record) -> dict[str, Any]:
    """Return what both runs must share. Each may start from a checkpoint trained on its own images."""
    prints = record["data"]["fingerprints"]
    return {
        "test set": prints["test"],
        "probe set": "the training set" if prints["probe"] == prints["train"] else prints["probe"],
        "evaluator": evaluator_of(record),
        "protocol": budget_of(record),
        "recipe": _without_checkpoints(recipe_of(record)),
    }


def _mismatch(imbalanced: Record, balanced: Record) -> str | None:
    if lines := differences(_setting(imbalanced), _setting(balanced)):
        listing = "\n  ".join(lines)
        return f"they differ in more than the training images.\n  {listing}\nRun both with the same settings."
    if not _shared_accuracies(imbalanced, balanced):
        return "they have no accuracy in common. Evaluate both on labelled data first."
    # Each class's count is rounded once, so the totals may differ by one image a class.
    if abs(_size(imbalanced) - _size(balanced)) > len(imbalanced["data"]["class_counts"]):
        return (
            f"they train on {_size(imbalanced):,} and {_size(balanced):,} images. Train the balanced run "
            "on as many, with the same config and data.profile=balanced."
        )
    if _skew(balanced) >= _skew(imbalanced):
        return (
            f"the balanced run has imbalance ratio {_skew(balanced):.3g} and the imbalanced one "
            f"{_skew(imbalanced):.3g}. Give the long-tailed run first, and second one with "
            "data.profile=balanced."
        )
    return None
