"""The two hashes of a record. Equal protocols may be ranked together; equal recipes share a row.

Stored records depend on every line here: a change needs a new record version.
"""

from typing import Any

from ltssl.formats.nested import digest

# Config keys in neither hash. Any key that is not listed counts, so a new one is safe by default.
# `data` and `evaluation` enter the protocol through their effects: fingerprints and the evaluator.
UNHASHED = ("name", "recipe", "seed", "runtime", "custom_imports", "data", "evaluation")
# Keys of `backbone` that choose the starting weights, which are part of the recipe.
WEIGHTS = ("checkpoint", "pretrained", "digest")


def starts_from_weights(config: dict[str, Any]) -> bool:
    return any(config["backbone"].get(key) for key in WEIGHTS)


def _start(backbone: dict[str, Any]) -> tuple[str, ...]:
    """`WEIGHTS`, and the key that chooses how the small ResNet's random ones are drawn."""
    return (*WEIGHTS, "init") if backbone.get("type") == "cifar_resnet" else WEIGHTS


def images_of(data: dict[str, Any]) -> dict[str, Any]:
    """What identifies a data set, whatever it is called and wherever it is stored."""
    return {key: data[key] for key in ("fingerprints", "groups", "decode")}


def evaluator_of(record: dict[str, Any]) -> dict[str, Any]:
    """The evaluator, with its target data set reduced to what identifies it."""
    evaluator = dict(record["evaluator"])
    if target := evaluator.pop("target", None):
        evaluator["target"] = images_of(target)
    return evaluator


def budget_of(record: dict[str, Any]) -> dict[str, Any]:
    """The part of the protocol that comes from the config."""
    config, start = record["config"], _start(record["config"]["backbone"])
    return {
        "backbone": {key: value for key, value in config["backbone"].items() if key not in start},
        "size": config["augment"].get("size"),
        "epochs": config["epochs"],
        "batch_size": config["batch_size"],
    }


def protocol_of(record: dict[str, Any]) -> dict[str, Any]:
    """Everything that the protocol hash covers."""
    return {**budget_of(record), "data": images_of(record["data"]), "evaluator": evaluator_of(record)}


def recipe_of(record: dict[str, Any]) -> dict[str, Any]:
    """Everything that the recipe hash covers."""
    config = record["config"]
    recipe = {key: value for key, value in config.items() if key not in (*UNHASHED, "epochs", "batch_size")}
    # No weights is the same recipe whether the key is absent, None or False.
    backbone = config["backbone"]
    recipe["backbone"] = {key: backbone[key] for key in _start(backbone) if backbone.get(key)}
    recipe["augment"] = {key: value for key, value in config["augment"].items() if key != "size"}
    return {**recipe, "revisions": record["revisions"]}


def hashes_of(record: dict[str, Any]) -> dict[str, str]:
    return {"protocol": digest(protocol_of(record)), "recipe": digest(recipe_of(record))}
