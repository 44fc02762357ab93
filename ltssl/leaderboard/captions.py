"""What a table's setting, columns and networks are called."""

from collections.abc import Mapping, Sequence
from typing import Any

from ltssl.formats.identity import budget_of, starts_from_weights
from ltssl.formats.nested import canonical, flatten
from ltssl.formats.ratio import rounded_ratio
from ltssl.formats.record import Record
from ltssl.leaderboard.frame import Result
from ltssl.leaderboard.names import DATA, apart, brief, data_name, in_order, place
from ltssl.leaderboard.placing import fits_all_labels, grouped, is_frozen, network_of
from ltssl.leaderboard.table import MISSING, Column, Stat

# A fact stands in the caption where the rows agree, and else in a column with this heading.
_FACTS = {
    "Backbone": "{}",
    "Pooling": "pooled by {}",
    "Size": "{} px",
    "Epochs": "{} epochs",
    "Batch": "batch {}",
}


def _facts(record: Record) -> dict[str, str]:
    budget = budget_of(record)
    found = {"Backbone": _backbone_name(budget["backbone"]), "Size": brief(budget["size"])}
    if starts_from_weights(record["config"]) and (pooling := record.get("model", {}).get("pooling")):
        found["Pooling"] = pooling
    if not is_frozen(record):
        found |= {"Epochs": f"{budget['epochs']:,}", "Batch": f"{budget['batch_size']:,}"}
    return found


def setting(records: Sequence[Record], metric: str) -> str:
    """Write the main facts of the protocol on which all of the records agree."""
    each, said = list(map(_facts, records)), []
    for heading, phrase in _FACTS.items():
        if len(values := {facts[heading] for facts in each if heading in facts}) == 1:
            said.append(phrase.format(*values))
    if all(map(is_frozen, records)):
        said.append("frozen")
    if len(labels := {_labels(record, metric) for record in records}) == 1:
        said += filter(None, labels)
    return ", ".join("1 epoch" if phrase == "1 epochs" else phrase for phrase in said)


def facts(records: Sequence[Record], names: Sequence[str]) -> list[dict[str, str]]:
    """Give for each row the facts in which the rows differ, and that their `names` do not say."""
    each = list(map(_facts, records))
    networks = [flatten(network_of(record)) | {"options.img_size": None} for record in records]
    for own, extra in zip(each, apart([own["Backbone"] for own in each], networks), strict=True):
        own["Backbone"] += extra
    headings = [heading for heading in _FACTS if len({own[heading] for own in each if heading in own}) > 1]
    if all(own["Backbone"] in name for own, name in zip(each, names, strict=True)):
        headings = [heading for heading in headings if heading != "Backbone"]
    return [{heading: own.get(heading, MISSING) for heading in headings} for own in each]


def _labels(record: Record, metric: str) -> str:
    """Say what the classifier was fitted to. Validation images or small classes may have reduced a probe."""
    shots, data = record["config"]["data"].get("probe_shots"), record["data"]
    size, classes = data["sizes"]["probe"], len(data["class_names"])
    held_out = (data.get("validation") or {}).get("size", 0)
    if fits_all_labels(record, metric):
        return "all training labels"
    if shots is None or not size or "probe" not in canonical(record["evaluator"]["settings"]):
        return ""
    if size % classes == 0 and shots in (size / classes, (size + held_out) / classes):
        return f"{size // classes}-shot probe"
    return f"probe on {size:,} labels"


def _backbone_name(section: Mapping[str, Any]) -> str:
    if section["type"] == "cifar_resnet" and {"layers", "channels"} <= section.keys():
        name, width = f"ResNet-{2 + 2 * sum(section['layers'])}", section["channels"][-1]
        return name if width == 512 else f"{name} with {width} features"
    return str(section.get("name") or section["type"]).rpartition(":")[2]


def machine(record: Record) -> str:
    hardware = record["environment"].get("hardware")
    parts = hardware.values() if isinstance(hardware, dict) else [hardware]
    return ", ".join(map(brief, filter(None, [*parts, record["environment"].get("precision")])))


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


def columns(results: Sequence[Result], stats: tuple[Stat, ...], timed: bool = False) -> list[Column]:
    """Make the results' columns, in order, and each with a title of its own."""
    heads = [own[0] for own in grouped(results, lambda one: one.column).values()]
    heads.sort(key=lambda one: (order(one.record), one.column))
    named = [(one.record["data"]["name"], _detail(one, timed)) for one in heads]
    for settings in ([flatten(one.data) for one in heads], [{"images": one.column[:6]} for one in heads]):
        extras = apart(named, settings)
        named = [
            (data, (detail + extra).strip()) for (data, detail), extra in zip(named, extras, strict=True)
        ]
    several = len({data for data, _ in named}) > 1
    made = []
    for one, (data, detail) in zip(heads, named, strict=True):
        title = f"{data_name(data)} {detail}".strip() if several or not detail else detail
        made.append(Column(one.column, title, stats, data, detail, ratio_of(one.record)))
    return made


def images(result: Result) -> str:
    return f"{data_name(result.record['data']['name'])} {_detail(result)}".strip()


def _detail(result: Result, timed: bool = False) -> str:
    data, target = result.data, result.record["evaluator"].get("target")
    cut = cut_name(data.get("imbalance_ratio"), data.get("profile"))
    rounded = rounded_ratio(data, result.record["data"]["class_counts"])
    parts = (
        f"{cut} ({rounded:g} after rounding)" if rounded else cut,
        f"split {data['published_split']}" if data.get("published_split") else "",
        f"{data['cuts']} cuts" if result.cut else "",
        f"subsample={brief(data['subsample'])}" if data.get("subsample") not in (None, 1) else "",
        f"tested on {target['name'].removeprefix('folder:')}" if target else "",
        machine(result.record) if timed else "",
    )
    return ", ".join(filter(None, parts))


def order(record: Record) -> tuple[Any, ...]:
    data, size = record["config"]["data"], record["data"]["sizes"]["train"] or 0
    ratio = in_order(data.get("imbalance_ratio"))[1]
    return place(record["data"]["name"], DATA), data.get("profile") == "balanced", -ratio, -size
