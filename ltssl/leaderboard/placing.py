"""What a record shares with others: its table's protocol, its row's recipe and its starting weights."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from ltssl.formats.identity import (
    budget_of,
    evaluator_of,
    images_of,
    recipe_of,
    scoring_of,
    starts_from_weights,
)
from ltssl.formats.nested import digest, flatten
from ltssl.formats.record import Record

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
_WHICH_WEIGHTS = ("type", "name", "pretrained", "checkpoint", "digest", "prefix")
_INPUT = ("mean", "std", "interpolation", "square")  # all that a frozen model reads of `augment` but its size


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def is_frozen(record: Record) -> bool:
    return not record["config"]["epochs"]


def is_pretrained_model(record: Record) -> bool:
    return is_frozen(record) and starts_from_weights(record["config"])


def fits_all_labels(record: Record, metric: str) -> bool:
    """Tell whether a metric's classifier learnt from all training labels, and not from the probe's."""
    return flatten(record["evaluator"]["settings"]).get(f"{metric}.labels") == "train"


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


def family_of(record: Record) -> str:
    """Give a key that a run shares with its base: all but its plug-ins and what they may change."""
    changed = dict.fromkeys(("plugins", "pool", "schedule", "revisions"))
    return digest([recipe_of(record) | changed, budget_of(record)])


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
