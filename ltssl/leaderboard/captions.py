"""What a table's setting, columns and networks are called."""

from collections.abc import Mapping, Sequence
from typing import Any

from ltssl.formats.identity import budget_of, starts_from_weights
from ltssl.formats.nested import canonical, flatten
from ltssl.formats.ratio import rounded_ratio
from ltssl.formats.record import Record
from ltssl.leaderboard.frame import Result, grouped
from ltssl.leaderboard.names import DATA, brief, data_name, distinctions, in_order, place, spoken
from ltssl.leaderboard.placing import is_frozen, network_of
from ltssl.leaderboard.table import MISSING, Column, Stat


def setting(records: Sequence[Record], metric: str) -> str:
    """Write the main facts of the protocol on which all of the records agree."""
    each = [_phrases(record, metric) for record in records]
    agreed = [texts[0] for texts in zip(*each, strict=True) if texts[0] and len(set(texts)) == 1]
    return ", ".join(agreed)


def _phrases(record: Record, metric: str) -> list[str]:
    budget, settings = budget_of(record), record["evaluator"]["settings"]
    epochs = f"{budget['epochs']:,} epoch{'' if budget['epochs'] == 1 else 's'}"
    training = ["frozen", ""] if is_frozen(record) else [epochs, f"batch {budget['batch_size']:,}"]
    if flatten(settings).get(f"{metric}.labels") == "train":
        labels = "all training labels"
    else:  # a protocol that fits to the probe's images has settings that say so
        labels = _probe_name(record) if "probe" in canonical(settings) else ""
    pooling = "" if _pooling(record) == MISSING else f"pooled by {_pooling(record)}"
    return [_backbone_name(budget["backbone"]), pooling, f"{brief(budget['size'])} px", *training, labels]


def _pooling(record: Record) -> str:
    pooling = record.get("model", {}).get("pooling")
    return pooling if pooling and starts_from_weights(record["config"]) else MISSING


def _probe_name(record: Record) -> str:
    """Give the probe's real size, which validation images or small classes may have reduced."""
    shots, data = record["config"]["data"].get("probe_shots"), record["data"]
    size, classes = data["sizes"]["probe"], len(data["class_names"])
    held_out = (data.get("validation") or {}).get("size", 0)
    if shots is None or not size:
        return ""
    if shots == "all" and not held_out:
        return shots_name(shots)
    if size % classes == 0 and shots in (size / classes, (size + held_out) / classes):
        return shots_name(size // classes)
    return f"probe on {size:,} labels"


def shots_name(shots: int | str) -> str:
    return "full-shot probe" if shots == "all" else f"{shots}-shot probe"


def _backbone_name(section: Mapping[str, Any]) -> str:
    kind = section["type"]
    if kind == "cifar_resnet" and {"layers", "channels"} <= section.keys():
        name, width = f"ResNet-{2 + 2 * sum(section['layers'])}", section["channels"][-1]
        return name if width == 512 else f"{name} with {width} features"
    if kind == "small_vit" and {"depth", "patch"} <= section.keys():
        return f"{section['depth']}-block ViT/{section['patch']}"
    if kind in ("timm", "transformers"):
        return str(section.get("name")).rpartition(":")[2]
    return "ResNet-50" if kind == "resnet50" else kind


def facts(records: Sequence[Record], names: Sequence[str]) -> dict[str, list[str]]:
    """Give, by heading, each part of the budget in which rows differ and that their `names` do not say."""
    networks = [flatten(network_of(record)) | {"options.img_size": None} for record in records]
    backbones = list(map(_backbone_name, networks))
    for places in grouped(range(len(records)), backbones.__getitem__).values():
        for index, extra in zip(places, distinctions([networks[i] for i in places], spoken), strict=True):
            backbones[index] += f" ({extra})" if extra else ""
    named = all(backbone in name for backbone, name in zip(backbones, names, strict=True))
    found = {"Backbone": [] if named else backbones, "Size": [brief(budget_of(r)["size"]) for r in records]}
    found["Pooling"] = list(map(_pooling, records))
    for title, key in (("Epochs", "epochs"), ("Batch", "batch_size")):
        found[title] = [MISSING if is_frozen(record) else f"{record['config'][key]:,}" for record in records]
    return {title: values for title, values in found.items() if len(set(values) - {MISSING}) > 1}


def hardware(record: Record) -> str:
    found = record["environment"].get("hardware")
    return ", ".join(map(brief, found.values())) if isinstance(found, dict) else brief(found)


def machine(record: Record) -> str:
    return ", ".join(filter(None, [hardware(record), record["environment"].get("precision")]))


def cut_name(ratio: Any, profile: Any) -> str:
    """Name a cut, as in `R100`, `R10 step` or `balanced, size of R100`."""
    name = "" if ratio is None else f"R{brief(ratio)}"
    if profile == "balanced":
        return f"balanced, size of {name}" if name else "balanced"
    return name if profile in (None, "exp") else f"{name} {profile}".strip()


def ratio_of(record: Record) -> float | None:
    """Give the imbalance ratio that the config asks for, or else that of the classes as they are."""
    data, counts = record["config"]["data"], list(filter(None, record["data"]["class_counts"]))
    if data.get("imbalance_ratio") and data.get("profile") != "balanced":
        return data["imbalance_ratio"]
    return round(max(counts) / min(counts)) if counts else None


def columns(heads: Mapping[str, Result], stats: tuple[Stat, ...], timed: bool = False) -> list[Column]:
    """Make a column from one result of each, in order, and each with a title of its own."""
    keys = sorted(heads, key=lambda key: (order(heads[key].record), key))
    alike = grouped(keys, lambda key: (heads[key].record["data"]["name"], _detail(heads[key], timed)))
    several = len({name for name, _ in alike}) > 1
    made = []
    for (name, detail), own in alike.items():
        extras = distinctions([flatten(heads[key].data) for key in own])
        for key, extra in zip(own, extras, strict=True):
            record = heads[key].record
            mark = f"protocol {record['hashes']['protocol'][:6]}" if extras.count(extra) > 1 else ""
            whole = ", ".join(filter(None, (detail, extra, mark)))
            title = f"{data_name(name)} {whole}".strip() if several or not whole else whole
            made.append(Column(key, title, stats, name, whole, ratio_of(record)))
    return made


def images(column: Column) -> str:
    return f"{data_name(column.data)} {column.detail}".strip()


def _detail(result: Result, timed: bool) -> str:
    data, target = result.data, result.record["evaluator"].get("target")
    cut = cut_name(data.get("imbalance_ratio"), data.get("profile"))
    rounded = rounded_ratio(data, result.record["data"]["class_counts"])
    parts = (
        f"{cut} ({rounded:g} after rounding)" if rounded else cut,
        f"split {data['published_split']}" if data.get("published_split") else "",
        f"{data['cuts']} cuts" if result.cut else "",
        f"subsample={brief(data['subsample'])}" if data.get("subsample") not in (None, 1) else "",
        f"tested on {target['name'].removeprefix('folder:')}" if target else "",
        hardware(result.record) if timed else "",
    )
    return ", ".join(filter(None, parts))


def order(record: Record) -> tuple[Any, ...]:
    data, size = record["config"]["data"], record["data"]["sizes"]["train"] or 0
    ratio = in_order(data.get("imbalance_ratio"))[1]
    return place(record["data"]["name"], DATA), data.get("profile") == "balanced", -ratio, -size
