"""Which table, column and row a record belongs in.

Trained runs share a column only if their protocol hashes are equal. Frozen models spent no training here, so
their networks may differ. With `compare`, every network and budget may.
"""

from typing import Any

from ltssl.formats.identity import budget_of, evaluator_of, images_of, recipe_of, starts_from_weights
from ltssl.formats.nested import digest
from ltssl.formats.record import Record

_WHICH_WEIGHTS = ("type", "name", "pretrained", "checkpoint", "digest", "prefix")
_INPUT = ("mean", "std", "interpolation")  # all that a frozen model reads of `augment`, besides the size


def is_frozen(record: Record) -> bool:
    return not record["config"]["epochs"]


def is_pretrained_model(record: Record) -> bool:
    return is_frozen(record) and starts_from_weights(record["config"])


def shared_by_table(record: Record, compare: bool = False) -> dict[str, Any]:
    """What a table's columns have in common: all of the protocol but which images are used."""
    evaluator = evaluator_of(record)
    evaluator.pop("target", None)
    if evaluator["name"] == "gap":
        evaluator["settings"] = {**evaluator["settings"], "balanced": None}
    budget = {"size": budget_of(record)["size"], "epochs": 0} if is_frozen(record) else budget_of(record)
    return {
        **({"data": record["data"]["name"]} if compare else budget),
        "evaluator": evaluator,
        "decode": record["data"]["decode"],
        "probe_shots": record["config"]["data"].get("probe_shots"),
    }


def column_of(record: Record, compare: bool = False) -> str:
    if compare or is_frozen(record):
        return _images_and_evaluator(record, None if compare else budget_of(record)["size"])
    return record["hashes"]["protocol"]


def row_of(record: Record, compare: bool = False) -> str:
    if is_frozen(record):
        return digest([recipe_in_effect(record), network_of(record), budget_of(record)["size"]])
    return record["hashes"]["recipe"] + (digest(budget_of(record)) if compare else "")


def recipe_in_effect(record: Record) -> dict[str, Any]:
    """The recipe, without the keys of training if there was none."""
    recipe = recipe_of(record)
    if not is_frozen(record):
        return recipe
    backbone = weights_of(record) if is_pretrained_model(record) else recipe["backbone"]
    return {"backbone": backbone, "augment": _input_of(record), "revisions": recipe["revisions"]}


def network_of(record: Record) -> dict[str, Any]:
    """The backbone's keys that say nothing of its weights."""
    left_out = ("digest", "prefix", "label_free")
    return {key: value for key, value in budget_of(record)["backbone"].items() if key not in left_out}


def weights_of(record: Record) -> dict[str, Any]:
    backbone = record["config"]["backbone"]
    return {key: backbone[key] for key in _WHICH_WEIGHTS if backbone.get(key)}


def start_of(record: Record) -> str:
    """Equal for a frozen model and the runs that start from it, if they are scored in the same way."""
    scoring = _images_and_evaluator(record, budget_of(record)["size"])
    return digest([weights_of(record), _input_of(record), scoring])


def _input_of(record: Record) -> dict[str, Any]:
    return {key: record["config"]["augment"].get(key) for key in _INPUT}


def _images_and_evaluator(record: Record, size: int | None) -> str:
    return digest([images_of(record["data"]), evaluator_of(record), size])
