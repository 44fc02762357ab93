"""What a record shares with others: its table's protocol, its row's recipe and its starting weights."""

from typing import Any

from ltssl.formats.identity import (
    budget_of,
    evaluator_of,
    images_of,
    recipe_of,
    scoring_of,
    starts_from_weights,
)
from ltssl.formats.nested import digest
from ltssl.formats.record import Record

_WHICH_WEIGHTS = ("type", "name", "pretrained", "checkpoint", "digest", "prefix")
_INPUT = ("mean", "std", "interpolation", "square")  # all that a frozen model reads of `augment` but its size


def is_frozen(record: Record) -> bool:
    return not record["config"]["epochs"]


def is_pretrained_model(record: Record) -> bool:
    return is_frozen(record) and starts_from_weights(record["config"])


def shared_by_table(record: Record, compare: bool = False) -> dict[str, Any]:
    """Return all of the protocol but its images. Frozen models' networks may differ, and with `compare`
    every network and budget may."""
    budget = {"size": budget_of(record)["size"], "epochs": 0} if is_frozen(record) else budget_of(record)
    return ({"data": record["data"]["name"]} if compare else budget) | {
        "evaluator": scoring_of(record),
        "decode": record["data"]["decode"],
        "probe_shots": record["config"]["data"].get("probe_shots"),
    }


def recipe_in_effect(record: Record) -> dict[str, Any]:
    """Return the recipe, without the keys of training if there was none."""
    recipe = recipe_of(record)
    if not is_frozen(record):
        return recipe
    backbone = weights_of(record) if is_pretrained_model(record) else recipe["backbone"]
    return {"backbone": backbone, "augment": _input_of(record), "revisions": recipe["revisions"]}


def network_of(record: Record) -> dict[str, Any]:
    """Return the backbone's keys that say nothing of its weights."""
    left_out = ("digest", "prefix", "label_free")
    return {key: value for key, value in budget_of(record)["backbone"].items() if key not in left_out}


def weights_of(record: Record) -> dict[str, Any]:
    backbone = record["config"]["backbone"]
    return {key: backbone[key] for key in _WHICH_WEIGHTS if backbone.get(key)}


def start_of(record: Record) -> str:
    """Give a key that a frozen model shares with the runs from it that are scored in the same way."""
    scoring = [images_of(record["data"]), evaluator_of(record), budget_of(record)["size"]]
    return digest([weights_of(record), _input_of(record), scoring])


def _input_of(record: Record) -> dict[str, Any]:
    return {key: record["config"]["augment"].get(key) for key in _INPUT}
