"""One table for all records with the same data and evaluator, whatever their networks and budgets."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ltssl.formats.identity import budget_of, evaluator_of, images_of
from ltssl.formats.nested import canonical, flatten
from ltssl.formats.record import Record
from ltssl.leaderboard import protocol_columns
from ltssl.leaderboard.measured import Draft, rows_of
from ltssl.leaderboard.names import brief, distinctions
from ltssl.leaderboard.table import MISSING, Column, Row, Table, mark_best

STANDING = "Comparison"
Member = tuple[Draft, Column]


def compared(drafts: Sequence[Draft]) -> list[Draft]:
    """From the strict tables of one metric."""
    groups: dict[str, list[Member]] = defaultdict(list)
    for draft in drafts:
        for column in draft.table.columns:
            record = draft.columns[column.key]
            evaluator = evaluator_of(record)
            if "cut" in record and evaluator["name"] == "gap":
                evaluator = protocol_columns.shared_by_table(record)["evaluator"]
            hardware = protocol_columns.hardware(record) if draft.table.metric.name == "time" else None
            groups[canonical([images_of(record["data"]), evaluator, hardware])].append((draft, column))
    return [_joined(members) for members in groups.values()]


def _joined(members: list[Member]) -> Draft:
    first, column = members[0][0], replace(members[0][1], protocol="")
    listed = [
        (_moved(row, own.key, column.key), draft.runs[own.key][row.recipe])
        for draft, own in members
        for row in draft.table.rows
        if own.key in row.entries
    ]
    listed.sort(key=lambda pair: pair[0].order)
    rows, records = [row for row, _ in listed], [record for _, record in listed]
    named = rows_of({row.recipe: record for row, record in listed if record["config"]["epochs"]})
    for row in rows:  # namesakes from different tables must now be told apart
        row.label = named.get(row.recipe, row).label
    facts = _facts(rows, records)
    varying = [title for title, values in facts.items() if len(set(values)) > 1]
    for place, row in enumerate(rows):
        row.facts = [facts[title][place] for title in varying]
    common = [f"{title.lower()} {facts[title][0]}" for title in list(facts)[:4] if title not in varying]
    shots = records[0]["config"]["data"].get("probe_shots")
    setting = ", ".join(
        ["Same images and evaluator", *common, *([protocol_columns.shots_name(shots)] if shots else [])]
    )
    table = Table(
        first.table.metric, first.table.stats, STANDING, f"{setting}.", [column], rows, facts=varying
    )
    if any(draft.table.standing == protocol_columns.SMALL for draft, _ in members):
        table.remarks.append("Rows of a small recipe are not comparable with any published figure.")
    if varying:
        table.remarks.append(
            "The rows differ in the settings beside their names, so this is no equal contest."
        )
    mark_best(table)
    return Draft(
        table,
        {column.key: records[0]},
        {column.key: dict(zip(map(str, range(len(rows))), records, strict=True))},
    )


def _moved(row: Row, old: str, new: str) -> Row:
    entry = row.entries[old]
    cells = {key: replace(cell, best=False) for key, cell in entry.cells.items()}
    followers = [_moved(follower, old, new) for follower in row.followers if old in follower.entries]
    return replace(row, entries={new: replace(entry, cells=cells)}, followers=followers)


def _facts(rows: list[Row], records: list[Record]) -> dict[str, list[str]]:
    def trained(record: Record, key: str) -> str:
        return f"{record['config'][key]:,}" if record["config"]["epochs"] else MISSING

    pools = [record["config"].get("pool") for record in records]
    return {
        "Backbone": _backbones(records),
        "Size": [brief(budget_of(record)["size"]) for record in records],
        "Epochs": [trained(record, "epochs") for record in records],
        "Batch": [trained(record, "batch_size") for record in records],
        "Labels": ["yes" if row.uses_labels else "no" for row in rows],
        "Extra data": [f"{pool['size']:,}" if pool else "no" for pool in pools],
    }


def _backbones(records: list[Record]) -> list[str]:
    """Each one's name, and the arguments that tell it from others of that name."""
    sections = [flatten(budget_of(record)["backbone"]) for record in records]
    names = [
        str(section.get("name") if section["type"] == "timm" else section["type"]) for section in sections
    ]
    for name in set(names):
        places = [place for place, other in enumerate(names) if other == name]
        for place, extra in zip(places, distinctions([sections[place] for place in places]), strict=True):
            names[place] += f" ({extra})" if extra else ""
    return names
