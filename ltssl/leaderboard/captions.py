"""What a table says of its runs, in words: its standing, its setting, and how it differs from others."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ltssl.formats.identity import budget_of
from ltssl.formats.nested import flatten
from ltssl.formats.record import Record
from ltssl.formats.reported import built_in_papers, departures
from ltssl.leaderboard.names import brief, distinctions, spoken
from ltssl.leaderboard.placing import is_frozen, is_pretrained_model, network_of, shared_by_table
from ltssl.leaderboard.protocol_columns import shots_name
from ltssl.leaderboard.table import MISSING, Table

# A table of data that no paper measured has no standing.
STANDINGS = (
    "Comparison",
    "Paper's settings",
    "Not the paper's protocol",
    "",
    "Frozen models",
    "Small recipe",
)
COMPARISON, PAPER, OTHER, NONE, FROZEN, SMALL = STANDINGS
SMALL_RECIPES = ("digits_lt", "cifar100_lt_cpu")
_SECTIONS = {
    "augment": "image size",
    "batch_size": "batch size",
    "evaluator": "evaluation",
    "sizes": "images",
}


def standing(record: Record) -> str:
    if is_pretrained_model(record):
        return FROZEN
    if record["config"].get("recipe") in SMALL_RECIPES:
        return SMALL
    nearest = _departures(record)
    return NONE if nearest is None else OTHER if nearest else PAPER


def _departures(record: Record) -> list[str] | None:
    """From the nearest paper, if any has its data."""
    known = [found for paper in built_in_papers() if (found := departures(record, paper)) is not None]
    return min(known, key=len, default=None)


def describe(table: Table, heads: Sequence[Record], rows: Sequence[Record]) -> None:
    """From a record of each column, and one of each row."""
    compare = table.standing == COMPARISON
    if compare or is_frozen(heads[0]):
        _add_facts(table, rows, compare)
    phrases = _phrases(rows if compare or is_frozen(heads[0]) else heads)
    table.setting = ", ".join(text for key, text in phrases.items() if text and key != "protocol") + "."
    table.setting = table.setting if table.setting != "." else ""
    if table.standing == SMALL or (compare and SMALL in map(standing, rows)):
        table.caveat = "A recipe sized for a CPU is not comparable with any published figure."
    elif table.standing == OTHER:
        lines = list(dict.fromkeys(line for head in heads for line in _departures(head) or ()))
        sections = dict.fromkeys(line.split()[0].partition(".")[0] for line in lines)
        words = ", ".join(_SECTIONS.get(section, section) for section in sections)
        table.caveat = f"Not comparable with published figures, which differ in: {words}."
        table.details = f"Here {'; '.join(lines)}."
    if compare and table.facts:
        table.remarks.append(
            "The rows differ in the settings beside their names, so this is no equal contest."
        )


def backbone_name(section: Mapping[str, Any]) -> str:
    kind = section["type"]
    if kind == "cifar_resnet" and {"layers", "channels"} <= section.keys():
        width = section["channels"][-1]
        return f"ResNet-{2 + 2 * sum(section['layers'])}" + f" with {width} features" * (width != 512)
    if kind == "small_vit" and {"depth", "patch"} <= section.keys():
        return f"{section['depth']}-block ViT/{section['patch']}"
    if kind in ("timm", "transformers"):
        return str(section.get("name")).rpartition(":")[2]
    return "ResNet-50" if kind == "resnet50" else kind


def _phrases(records: Sequence[Record]) -> dict[str, str]:
    """The main facts of a protocol. One in which the records differ is empty."""
    each = [_phrases_of(record) for record in records]
    return {key: text if all(other[key] == text for other in each) else "" for key, text in each[0].items()}


def _phrases_of(record: Record) -> dict[str, str]:
    budget, shots = budget_of(record), record["config"]["data"].get("probe_shots")
    frozen, evaluator = is_frozen(record), record["evaluator"]
    labels = "" if shots is None or evaluator["name"] == "cross_validation" else shots_name(shots)
    on_train = flatten(evaluator["settings"]).get(f"{evaluator['name']}.labels") == "train"
    return {
        "backbone": backbone_name(budget["backbone"]),
        "size": f"{brief(budget['size'])} px",
        "epochs": "frozen" if frozen else f"{budget['epochs']:,} epoch{'s' * (budget['epochs'] != 1)}",
        "batch": "" if frozen else f"batch {budget['batch_size']:,}",
        "labels": "probe on the training labels" if on_train else labels,
        "protocol": f"{evaluator['name'].replace('_', ' ')} protocol",
    }


def _add_facts(table: Table, records: Sequence[Record], compare: bool) -> None:
    """A column of text for each setting in which the rows differ, and that their names do not give."""

    def trained(key: str) -> list[str]:
        return [MISSING if is_frozen(record) else f"{record['config'][key]:,}" for record in records]

    pools = [record["config"].get("pool") for record in records]
    facts = {"Backbone": _backbones(records)}
    if all(name in row.label for name, row in zip(facts["Backbone"], table.rows, strict=True)):
        facts = {}
    if compare:
        facts |= {
            "Size": [brief(budget_of(record)["size"]) for record in records],
            "Epochs": trained("epochs"),
            "Batch": trained("batch_size"),
            "Labels": ["yes" if row.uses_labels else "no" for row in table.rows],
            "Extra data": [f"{pool['size']:,}" if pool else "no" for pool in pools],
        }
    table.facts = [title for title, values in facts.items() if len(set(values)) > 1]
    for place, row in enumerate(table.rows):
        row.facts = [facts[title][place] for title in table.facts]


def _backbones(records: Sequence[Record]) -> list[str]:
    """Each one's name, and the arguments that tell it from others of that name."""
    sections = [flatten(network_of(record)) for record in records]
    for section in sections:
        section.pop("options.img_size", None)  # it follows the size, which has a column of its own
    names = list(map(backbone_name, sections))
    for places in _alike(range(len(names)), names.__getitem__):
        for place, extra in zip(places, distinctions([sections[i] for i in places], spoken), strict=True):
            names[place] += f" ({extra})" if extra else ""
    return names


def facts_apart(groups: Sequence[Sequence[Record]]) -> list[list[str]]:
    """For each group of records, the main facts in which the groups differ."""
    phrases = list(map(_phrases, groups))
    keys = [key for key in phrases[0] if len({own[key] for own in phrases} - {""}) > 1]
    return [[own[key] for key in keys if own[key]] for own in phrases]


def tell_apart(tables: Sequence[Table], records: Sequence[Sequence[Record]]) -> None:
    """Tables of one subject name what differs in their `records`: the main facts, or else any setting."""
    everywhere = range(len(tables))
    for places in _alike(everywhere, lambda place: tables[place].subject):
        for place, facts in zip(places, facts_apart([records[place] for place in places]), strict=True):
            tables[place].apart = facts
    for places in _alike(everywhere, lambda place: (tables[place].subject, *tables[place].apart)):
        shared = [shared_by_table(records[i][0], tables[i].standing == COMPARISON) for i in places]
        extras = distinctions(list(map(_in_words, shared)), spoken)
        for place, extra in zip(places, extras, strict=True):
            if extras.count(extra) > 1:
                extra = ", ".join(filter(None, (extra, tables[place].standing.lower())))
            tables[place].apart.append(extra or "default settings")


def _in_words(shared: Mapping[str, Any]) -> dict[str, Any]:
    """Flat, with an evaluator's keys named after their section, so that its `epochs` are not the run's."""
    evaluator = dict(shared["evaluator"])
    own = flatten(evaluator.pop("settings")) | flatten(evaluator, "protocol.")
    own = {" ".join(key.split(".")[-2:]): value for key, value in own.items()}
    return flatten({**shared, "evaluator": own})


def _alike(places: Iterable[int], key: Callable[[int], Any]) -> list[list[int]]:
    """The groups of two or more with one key."""
    groups = defaultdict(list)
    for place in places:
        groups[key(place)].append(place)
    return [group for group in groups.values() if len(group) > 1]
