"""Short labels that tell records apart. Seeds of one config share a label."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

from ltssl.formats.nested import flatten
from ltssl.formats.record import Record
from ltssl.leaderboard.frame import Result
from ltssl.leaderboard.names import distinctions, model_name
from ltssl.leaderboard.placing import is_pretrained_model
from ltssl.leaderboard.table import LABELS_MARK

_IGNORED = ("name", "recipe", "seed", "runtime", "evaluation")
# Worth showing even between different methods. Other keys are shown only between runs of one name.
_IMAGES, _BUDGET = ("data", "evaluator", "target"), ("epochs", "batch_size", "backbone")
_NAMED = ("type", "name", "pretrained", "digest")  # the model's name says these


def settings_of(record: Record) -> dict[str, Any]:
    """All that was chosen for a record but its seed, under dotted keys."""
    evaluator = dict(record["evaluator"])
    target = evaluator.pop("target", None)
    if evaluator["name"] == "gap":
        evaluator = evaluator["settings"].get("evaluator", {})
    config = {key: value for key, value in record["config"].items() if key not in _IGNORED}
    if model_name(record):
        config["backbone"] = {key: value for key, value in config["backbone"].items() if key not in _NAMED}
    if is_pretrained_model(record):  # it used no setting of training
        config = {"data": config["data"], "augment": {"size": config["augment"].get("size")}}
    return flatten(
        {
            **config,
            "revisions": record["revisions"],
            "evaluator": evaluator,
            "target": target and target["name"],
        }
    )


def labels(results: Sequence[Result], without: Collection[str] = ()) -> list[str]:
    """Label each result, ignoring the keys `without`. A selected one's tuned settings are not shown."""
    records, names = [one.record for one in results], [one.name for one in results]
    flats = [{k: v for k, v in settings_of(record).items() if k not in without} for record in records]
    recipes = [record["config"].get("recipe") for record in records]

    def within(groups: Sequence[Hashable], keep: Callable[[str], bool]) -> dict[int, str]:
        members = defaultdict(list)
        for index, group in enumerate(groups):
            members[group].append(index)
        found: dict[int, str] = {}
        for indices in members.values():
            kept = [{k: v for k, v in flats[i].items() if keep(k.partition(".")[0])} for i in indices]
            found.update(zip(indices, distinctions(kept), strict=True))
        return found

    images = within(recipes, lambda key: key in _IMAGES)
    frozen = map(is_pretrained_model, records)  # these have no budget to compare
    budget = within(list(zip(recipes, frozen, strict=True)), lambda key: key in _BUDGET)
    recipe = within(list(zip(recipes, names, strict=True)), lambda key: key not in _IMAGES + _BUDGET)
    mixed = len(set(recipes)) > 1
    made = []
    for index, record in enumerate(records):
        tuned = "" if results[index].chosen else recipe[index]
        extra = ", ".join(
            filter(None, (recipes[index] if mixed else "", images[index], budget[index], tuned))
        )
        mark = f" {LABELS_MARK}" if record["uses_labels"] else ""
        made.append(names[index] + (f" ({extra})" if extra else "") + mark)
    return made
