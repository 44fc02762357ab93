"""What a run is, and how two runs differ. Resuming, sweeps, shared starts and tables all ask here.

A run is its settings, the revisions and the user's code that carry them out, and its images. Everything here
is plain data, with configs in the form that `config.shared` gives. Stored records depend on `hashes_of`, so a
change to what it covers needs a new record version.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from ltssl.errors import UserError
from ltssl.formats.nested import UNSET, differences, digest, flatten

Config = Mapping[str, Any]
# For each of the user's components, under `KIND.NAME@REVISION`: the digest of its code, and then those of
# other code that the user declared to give the same results.
Code = dict[str, list[int]]

# Config keys that change no result. Any key that is not listed counts, so a new one is safe by default.
_INCIDENTAL = ("name", "runtime", "custom_imports")
# `data` and `evaluation` enter the protocol hash through their effects: fingerprints and the evaluator.
UNHASHED = (*_INCIDENTAL, "recipe", "seed", "data", "evaluation")
# Keys of `data` that say where the images are or how they are tested. A fingerprint shows what they change.
_SHOWN_BY_IMAGES = ("probe_shots", "group_by", "validation", "pool", "pool_root")
_SHOWN_BY_FILES: tuple[str, ...] = (
    "name",
    "train_part",
    "test_part",
    "class_level",
    "label_column",
    "path_column",
)
_SHOWN_BY_FILES += ("split_column", "group_column", "unlabelled", "bit_depth", "exclude", "keep_labels")
# Keys of an evaluator that hold fingerprints: a transfer's target, a gap's control, and a validation list.
_IMAGES_OF_EVALUATOR = {"target", "balanced", "best_epoch_on"}
# Keys of `backbone` that choose the starting weights, which are part of the recipe.
WEIGHTS = ("checkpoint", "pretrained", "digest")


def starts_from_weights(config: dict[str, Any]) -> bool:
    return any(config["backbone"].get(key) for key in WEIGHTS)


def _start(backbone: dict[str, Any]) -> tuple[str, ...]:
    """List the keys that choose a backbone's first weights, be they loaded or random."""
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


def scoring_of(record: dict[str, Any]) -> dict[str, Any]:
    """Return how a record was scored: its evaluator in dotted keys, without those that identify images."""
    flat = flatten(record["evaluator"])
    return {key: value for key, value in flat.items() if _IMAGES_OF_EVALUATOR.isdisjoint(key.split("."))}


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


def settings_of(config: Config) -> dict[str, Any]:
    """The keys that decide what a run trains and measures. A record's `pool` is images, and no setting."""
    return {key: value for key, value in config.items() if key not in (*_INCIDENTAL, "pool")}


def cell_of(config: Config, revisions: Mapping[str, int]) -> str:
    """Return a digest that is equal for the seeds of one cell of a sweep."""
    return digest(settings_of(config) | {"seed": None, "revisions": revisions or None})


def start_of(config: Config) -> str:
    """Return a digest that is equal for runs that train alike until a plug-in starts."""
    return digest(settings_of(config) | {"plugins": None, "evaluation": None})


def check_same_run(saved: Mapping[str, Any], wanted: Mapping[str, Any], where: Any) -> None:
    """Refuse to go on with other settings, training images or code than a run began with.

    Each has a `config`, `revisions`, `code` and `data`, and may have a `pool`.
    """
    if lines := differences(_binding(saved), _binding(wanted)):
        components = ("method.", "plugins.", "backbone.", "data.")
        remedy = "Repeat the first command's settings, or start again in another --work-dir."
        if any(line.startswith(components) and f": {UNSET} != " in line for line in lines):
            remedy += (
                " If you gave your class a new argument whose default keeps the old results, annotate it "
                "like `margin: ltssl.Added[float] = 0.0`."
            )
        listing = "\n  ".join([f"Cannot resume {where}: the saved run and this one differ.", *lines])
        raise UserError(f"{listing}\n{remedy}")
    check_same_code(saved["code"], wanted["code"], where)


def _binding(run: Mapping[str, Any]) -> dict[str, Any]:
    data = run["config"]["data"]
    free = _SHOWN_BY_IMAGES + (_SHOWN_BY_FILES if data["type"] == "folder" else ())
    return settings_of(run["config"]) | {
        "data": {key: value for key, value in data.items() if key not in free},
        "revisions": run["revisions"],
        "images": {"train": run["data"]["fingerprints"]["train"], "pool": run.get("pool")},
        "decode": run["data"]["decode"].partition(" | ")[0],
    }


def other_images(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """The splits whose images differ between two descriptions of data."""
    return [split for split, mark in then["fingerprints"].items() if now["fingerprints"][split] != mark]


def code_key(kind: str, name: str, revision: int) -> str:
    return f"{kind}.{name}@{revision}"


def _named(key: str) -> tuple[str, str, str]:
    kind, _, rest = key.partition(".")
    name, _, revision = rest.rpartition("@")
    return kind, name, revision


def check_same_code(then: Code, now: Code, where: Any) -> None:
    """Stop if a user's component was edited, and its user has not said what that means for results."""
    for key in sorted(then.keys() & now.keys()):
        if not set(then[key]) & set(now[key]):
            kind, name, revision = _named(key)
            verb = "measure" if kind == "protocol" else "train"
            raise UserError(
                f"The code of your {kind} {name} has changed since {where} was made. Give its class or "
                "function one of these attributes, and run the command again.\n"
                f"  If the results are the same:  same_results = {sorted({*then[key], *now[key]})}\n"
                f"  To {verb} again, apart from the old results:  revision = {int(revision) + 1}"
            )


def keep_code_apart(records: Iterable[dict[str, Any]]) -> None:
    """Give other hashes to records that one component made with different code, so that none are averaged."""
    users = defaultdict(list)
    for record in records:
        for key in record.get("code", {}):
            users[key].append(record)
    for key, alike in users.items():
        versions: list[set[int]] = []
        for digests in (set(record["code"][key]) for record in alike):
            linked = [version for version in versions if version & digests]
            versions = [version for version in versions if version not in linked] + [digests.union(*linked)]
        kind, name, _ = _named(key)
        for record in alike if len(versions) > 1 else ():
            mark = min(next(version for version in versions if record["code"][key][0] in version))
            place = record["evaluator"]["settings"] if kind == "protocol" else record["revisions"]
            place[f"{name}.code"] = mark
            record["hashes"] = hashes_of(record)
