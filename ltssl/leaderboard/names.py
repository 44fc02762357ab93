"""What methods, plug-ins and data sets are called in tables and figures, and in which order."""

import json
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ltssl.formats.identity import starts_from_weights
from ltssl.formats.nested import canonical, flatten
from ltssl.formats.record import Record

METHODS = {
    "untrained": "Untrained",
    "external": "Frozen model",
    "simclr": "SimCLR",
    "focal": "Focal",
    "sdclr": "SDCLR",
    "bcl": "BCL",
    "bcl_d": "BCL-D",
    "hcl": "HCL",
    "isogclr": "iSogCLR",
    "sela": "SeLa",
    "simsiam": "SimSiam",
    "moco": "MoCo v2",
    "rwsam": "rwSAM",
    "byol": "BYOL",
    "vicreg": "VICReg",
    "barlow_twins": "Barlow Twins",
    "swav": "SwAV",
    "dino": "DINO",
    "mae": "MAE",
    "msn": "MSN",
    "supervised": "Supervised",
}
PLUGINS = {
    "s2la": "S²LA",
    "s2la_random": "S²LA (random classifier)",
    "s2la_learned": "S²LA (learned prototypes)",
    "etf_projector": "ETF projector",
    "la_soft": "I-1 (soft LA)",
    "la_hard": "I-2 (hard LA)",
    "posthoc_soft": "I-3 (soft post-hoc)",
    "posthoc_hard": "I-4 (hard post-hoc)",
    "joint": "joint optimisation",
    "fixed_prior": "fixed prior",
    "oracle": "oracle",
    "colt": "COLT",
    "colt_random": "COLT (random selection)",
    "equal_steps": "equal steps",
}
DATA = {
    "cifar10_lt": "CIFAR-10-LT",
    "cifar100_lt": "CIFAR-100-LT",
    "imagenet_lt": "ImageNet-LT",
    "places_lt": "Places-LT",
    "imagenet100_lt": "ImageNet-100-LT",
    "inaturalist2018": "iNaturalist 2018",
    "digits_lt": "Digits-LT",
}


def data_name(name: str) -> str:
    """A user's own data goes by its bare name, unless that is a built-in's."""
    own = name.removeprefix("folder:")
    return DATA.get(name, name if own in DATA or own in DATA.values() or not own else own)


def tested_data(record: Record) -> dict[str, Any]:
    """The description of the data set that a record's accuracies are of."""
    return record["evaluator"].get("target") or record["data"]


def is_own_data(record: Record) -> bool:
    """Whether it was tested on anything but the field's long-tailed benchmarks."""
    return tested_data(record)["name"] not in DATA


def folded(name: str) -> str:
    """So that `simclr+s2la` finds `SimCLR + S²LA`."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def row_name(
    method: Mapping[str, Any], plugins: Iterable[str], names: Mapping[str, str] | None = None
) -> str:
    """`BCL + S²LA`, or `rwSAM(SimSiam)` for a method that wraps another. `names` are the user's own."""
    names = names or {}
    name = METHODS.get(method["type"], method["type"])
    name = "PMSN" if name == "MSN" and method.get("power") else name
    name = "SogCLR" if name == "iSogCLR" and method.get("eta") == 0 else name
    name = names.get(method["type"], name)
    if isinstance(base := method.get("base"), dict) and isinstance(base.get("type"), str):
        name += f"({row_name(base, (), names)})"
    return " + ".join([name, *(names.get(one, PLUGINS.get(one, one)) for one in sorted(plugins))])


def model_name(record: Record) -> str | None:
    """Of the pretrained model that a record measures or starts from, if that is known."""
    config = record["config"]
    if not starts_from_weights(config):
        return None
    if not config["backbone"].get("checkpoint") and "name" in config["backbone"]:
        return str(config["backbone"]["name"]).rpartition(":")[2]
    if config["epochs"]:
        return record.get("start")
    return config["name"].removesuffix("_" + str(config.get("recipe")).removesuffix(".py"))  # its file's


def run_name(record: Record) -> str:
    """`BCL + S²LA`, the name of a frozen model, or `SimCLR from` such a name."""
    config, names, model = record["config"], record.get("names", {}), model_name(record)
    model = names.get(model, model)
    if label := record.get("label") or (not config["epochs"] and model):
        return label
    name = row_name(config["method"], config["plugins"], names)
    return f"{name} from {model or 'given weights'}" if starts_from_weights(config) else name


def capitalised(title: str) -> str:
    """`Linear probe`, but `kNN`."""
    return title[:1].upper() + title[1:] if title.partition(" ")[0].islower() else title


def rank(name: str, known: Mapping[str, str]) -> tuple[int, str]:
    """A sort key: built-in names in the order above, then the others alphabetically."""
    return list(known).index(name) if name in known else len(known), name


def brief(value: Any) -> str:
    """A config value, short enough for a label."""
    if isinstance(value, str):
        return value[:15] + "".join(value.partition("#")[1:]) if value.startswith("sha256:") else value
    return "none" if value is None else canonical(value)


def varying(flats: Sequence[Mapping[str, Any]]) -> list[str]:
    """The keys whose value is not the same in all of the flat dicts."""
    keys = sorted({key for flat in flats for key in flat})
    return [key for key in keys if len({canonical(flat.get(key)) for flat in flats}) > 1]


def _keyed(key: str, value: Any) -> str:
    return f"{key}={brief(value)}"


def spoken(key: str, value: Any) -> str:
    """A setting as a caption says it: `stem stride 2`, `layers 1/1/2/2` or `no flip`."""
    words = key.replace("_", " ").replace(".", " ")
    if isinstance(value, bool):
        return f"{'with' if value else 'no'} {words}"
    return f"{words} {'/'.join(map(brief, value)) if isinstance(value, list) else brief(value)}"


def distinctions(flats: Sequence[Mapping[str, Any]], say: Callable[[str, Any], str] = _keyed) -> list[str]:
    """For each flat dict, the values that tell it from the others, as in `tau=0.1, lr=0.3`."""
    keys = varying(flats) if len(flats) > 1 else []
    endings = Counter(key.rpartition(".")[2] for key in keys)
    short = {key: key.rpartition(".")[2] for key in keys}
    short = {
        key: end if endings[end] == 1 and not key.startswith("revisions.") else key
        for key, end in short.items()
    }
    return [
        ", ".join(say(short[key], flat[key]) for key in keys if flat.get(key) is not None) for flat in flats
    ]


def in_words(first: Mapping[str, Any], second: Mapping[str, Any], here: str, there: str) -> list[str]:
    """A clause for each key in which two dicts differ, as in `epochs is 30 here and 60 in table 1`."""
    flats = [flatten(first), flatten(second)]

    def shown(value: Any) -> str:
        return "not set" if value is None else brief(value)

    return [
        f"{key} is {shown(flats[0].get(key))} {here} and {shown(flats[1].get(key))} {there}"
        for key in varying(flats)
    ]


def in_order(value: Any) -> tuple[int, float, str]:
    """A sort key for any config value: unset first, then numbers by size, then the rest."""
    if value is None:
        return 0, 0, ""
    return (1, value, "") if isinstance(value, int | float) else (2, 0, json.dumps(value))
