"""What runs and their settings are called. names.csv has the built-in titles, in the tables' order."""

import csv
import json
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ltssl.formats.identity import starts_from_weights
from ltssl.formats.nested import canonical
from ltssl.formats.record import Record
from ltssl.leaderboard.placing import grouped

with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as _file:
    KNOWN = {(line["kind"], line["name"]): line for line in csv.DictReader(_file)}
METHODS, PLUGINS, DATA = (
    {name: line["title"] for (kind, name), line in KNOWN.items() if kind == wanted}
    for wanted in ("method", "plugin", "data")
)


def data_name(name: str) -> str:
    """Give a data set's title. A user's own goes by its bare name, unless that is a built-in's."""
    own = name.removeprefix("folder:")
    return DATA.get(name, name if own in DATA or own in DATA.values() or not own else own)


def tested_data(record: Record) -> dict[str, Any]:
    """Return the description of the data set that a record's accuracies are of."""
    return record["evaluator"].get("target") or record["data"]


def is_own_data(record: Record) -> bool:
    """Tell whether a record was tested on anything but a built-in data set."""
    return tested_data(record)["name"] not in DATA


def folded(name: str) -> str:
    """Drop case, spaces and superscripts, so that `simclr+s2la` finds `SimCLR + S²LA`."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def row_name(
    method: Mapping[str, Any], plugins: Iterable[str], names: Mapping[str, str] | None = None
) -> str:
    """Name a method and its plug-ins, as in `BCL + S²LA` or `rwSAM(SimSiam)`. `names` are the user's."""
    names = names or {}
    name = METHODS.get(method["type"], method["type"])
    name = "PMSN" if name == "MSN" and method.get("power") else name
    name = "SogCLR" if name == "iSogCLR" and method.get("eta") == 0 else name
    name = names.get(method["type"], name)
    if isinstance(base := method.get("base"), dict) and isinstance(base.get("type"), str):
        name += f"({row_name(base, (), names)})"
    return " + ".join([name, *(names.get(one, PLUGINS.get(one, one)) for one in sorted(plugins))])


def model_name(record: Record) -> str | None:
    """Name the pretrained model that a record measures or starts from, if the record says."""
    config = record["config"]
    if not starts_from_weights(config):
        return None
    if not config["backbone"].get("checkpoint") and "name" in config["backbone"]:
        return str(config["backbone"]["name"]).rpartition(":")[2]
    if config["epochs"]:
        return None
    return config["name"].removesuffix("_" + str(config.get("recipe")).removesuffix(".py"))  # its file's


def run_name(record: Record, names: Mapping[str, str] | None = None, model: str | None = None) -> str:
    """Name a run: `BCL + S²LA`, a frozen model, or `SimCLR from` a model."""
    config, names, model = record["config"], names or {}, model or model_name(record) or ""
    model = names.get(model, model)
    if model and not config["epochs"]:
        return model
    name = row_name(config["method"], config["plugins"], names)
    return f"{name} from {model or 'given weights'}" if starts_from_weights(config) else name


def capitalised(title: str) -> str:
    """Capitalise a title such as `linear probe`, and leave one such as `kNN`."""
    return title[:1].upper() + title[1:] if title.partition(" ")[0].islower() else title


def place(name: str, known: Mapping[str, str]) -> tuple[int, str]:
    """Give a sort key that puts built-in names in their order, and then the others alphabetically."""
    return list(known).index(name) if name in known else len(known), name


def method_order(method: str, plugins: Iterable[str]) -> tuple[Any, ...]:
    return place(method, METHODS), [place(plugin, PLUGINS) for plugin in plugins]


def brief(value: Any) -> str:
    """Write a config value short enough for a label."""
    if isinstance(value, str):
        return value[:15] + "".join(value.partition("#")[1:]) if value.startswith("sha256:") else value
    return "none" if value is None else canonical(value)


def varying(flats: Sequence[Mapping[str, Any]]) -> list[str]:
    """List the keys whose value is not the same in all of the flat dicts."""
    keys = sorted({key for flat in flats for key in flat})
    return [key for key in keys if len({canonical(flat.get(key)) for flat in flats}) > 1]


def distinctions(flats: Sequence[Mapping[str, Any]], ending: int = 1) -> list[str]:
    """Write for each flat dict the values that tell it from the others, as in `tau=0.1, lr=0.3`.

    A key is cut to that many parts of its `ending`, unless another ends alike or it is a revision.
    """
    short = {key: ".".join(key.split(".")[-ending:]) for key in (varying(flats) if len(flats) > 1 else ())}
    uses = Counter(short.values())
    said = {key: key if uses[end] > 1 or key.startswith("revisions.") else end for key, end in short.items()}
    return [
        ", ".join(f"{said[key]}={brief(flat[key])}" for key in said if flat.get(key) is not None)
        for flat in flats
    ]


def apart(names: Sequence[Hashable], flats: Sequence[Mapping[str, Any]], ending: int = 1) -> list[str]:
    """Give what to add to each name, such as ` (tau=0.1)`, to tell it from others of that name."""
    extras = [""] * len(names)
    for places in grouped(range(len(names)), names.__getitem__).values():
        for index, extra in zip(places, distinctions([flats[i] for i in places], ending), strict=True):
            extras[index] = f" ({extra})" if extra else ""
    return extras


def in_order(value: Any) -> tuple[int, float, str]:
    """Give a sort key for any config value: unset first, then numbers by size, then the rest."""
    if value is None:
        return 0, 0, ""
    return (1, value, "") if isinstance(value, int | float) else (2, 0, json.dumps(value))
