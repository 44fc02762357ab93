"""Treating several cuts of equal settings as one protocol, as the field does with its five splits."""

from ltssl.formats.identity import evaluator_of, recipe_of
from ltssl.formats.nested import digest
from ltssl.formats.record import Record
from ltssl.leaderboard.placing import shared_by_table

_OF_ONE_CUT = ("split_seed", "published_split")
_OF_ONE_ROW = ("pool", "pool_root")


def pooled(record: Record) -> Record:
    """A stand-in for tables, whose hashes leave out which cut it is. `cut` says that instead."""
    if (probe := record["evaluator"]["settings"].get("sgd_probe", {})).get("best_epoch_on"):
        own = {"sgd_probe": probe | {"best_epoch_on": "each cut's validation part"}}
        record = record | {"evaluator": record["evaluator"] | {"settings": own}}
    if record["evaluator"]["name"] == "gap":  # each cut has its own balanced control
        record = record | {"evaluator": record["evaluator"] | shared_by_table(record)["evaluator"]}
    config, data = record["config"], record["data"]
    settings = {key: value for key, value in config["data"].items() if key not in _OF_ONE_CUT + _OF_ONE_ROW}
    official = "published_split" in config["data"]
    images = digest([settings, official, data["name"], data["class_names"], data["sizes"]])
    protocol = digest([images, shared_by_table(record), evaluator_of(record).get("target")])
    if "pool" in config and config["data"].get("pool") == "unused":  # other images for each cut, by one rule
        config = config | {"pool": config["pool"] | {"fingerprint": "unused"}}
    return record | {
        "cut": record["hashes"]["protocol"],
        "hashes": {"protocol": protocol, "recipe": digest(recipe_of(record | {"config": config}))},
        "config": config | {"data": settings | {"cuts": "official" if official else "seeded"}},
        "data": data | {"fingerprints": dict.fromkeys(data["fingerprints"], images), "groups": {}},
    }
