"""Published figures as tables of their own, and as rows beside measured ones."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ltssl.formats.record import Record
from ltssl.formats.reported import Paper, departures
from ltssl.formats.schema import GROUPS
from ltssl.leaderboard.captions import cut_name, shots_name
from ltssl.leaderboard.filters import Filters
from ltssl.leaderboard.frame import grouped
from ltssl.leaderboard.metrics import Measure
from ltssl.leaderboard.names import data_name, in_order, method_order, model_name, row_name
from ltssl.leaderboard.placing import is_frozen
from ltssl.leaderboard.table import Cell, Column, Entry, Row, Table

Figure = Mapping[str, Any]


def published_tables(paper: Paper, metric: Measure, filters: Filters) -> list[Table]:
    """Make the paper's tables of one metric, with Std and Improv. computed from the accuracies."""
    tables = grouped(filter(filters.keeps_figure, _figures(paper, metric)), lambda figure: figure["table"])
    return [_table(paper, number, metric, figures) for number, figures in tables.items()]


def _figures(paper: Paper, metric: Measure) -> list[Figure]:
    return [figure for figure in paper["figures"] if figure["metric"] == metric.key and metric.of_test_images]


def row_key(figure: Figure) -> tuple[str, tuple[str, ...], str | None]:
    return figure["method"], tuple(sorted(figure["plugins"])), figure.get("variant")


def key_of(record: Record) -> tuple[str, tuple[str, ...], str | None]:
    """Give the `row_key` of the figures that a record's method would have in a paper."""
    method = record["config"]["method"]
    variant = "temperature schedule" if isinstance(method.get("temperature"), dict) else None
    return (
        method["type"],
        tuple(sorted(record["config"]["plugins"])),
        model_name(record) if is_frozen(record) else variant,
    )


def published_row(figure: Figure, suffix: str = "") -> Row:
    """Make an empty row for a figure. The `variant` of an `external` one is the name of a frozen model."""
    method, plugins, variant = row_key(figure)
    label = row_name({"type": method}, plugins)
    if variant:
        label = variant if method == "external" else f"{label} ({variant})"
    return Row(label + suffix, {}, [], "published", method, plugins, figure.get("uses_labels", False))


def published_entry(figure: Figure) -> Entry:
    values = {key: figure[key] for key in (*GROUPS, "avg") if figure.get(key) is not None}
    if all(group in values for group in GROUPS):
        values["group_std"] = statistics.stdev(values[group] for group in GROUPS)
    return Entry({key: Cell(value) for key, value in values.items()})


def source_name(number: int | str) -> str:
    return f"Table {number}" if isinstance(number, int) else number


def _detail(figure: Figure) -> str:
    parts = (
        cut_name(figure.get("ratio"), figure.get("profile")),
        f"split {figure['split']}" if figure.get("split") else "",
        shots_name(figure["shots"]) if figure.get("shots") else "",
    )
    return ", ".join(filter(None, parts))


def _table(paper: Paper, number: int | str, metric: Measure, figures: Sequence[Figure]) -> Table:
    data = dict.fromkeys(data_name(figure["data"]) for figure in figures)
    stats = tuple(stat for stat in metric.stats if any(stat.key in published_entry(f).cells for f in figures))
    columns, rows = {}, dict[Any, Row]()
    for figure in figures:
        detail = _detail(figure)
        key = f"{data_name(figure['data'])} {detail}".strip()
        title = detail if detail and len(data) == 1 else key
        columns[key] = Column(key, title, stats, figure["data"], detail, figure.get("ratio"))
        row = rows.setdefault(row_key(figure), replace(published_row(figure), kind="score"))
        row.entries[key] = published_entry(figure)
    for (method, plugins, variant), row in rows.items():
        if plugins and (base := rows.get((method, (), variant))):
            entries = {
                key: _gain(row.entries[key], base.entries[key]) for key in row.entries if key in base.entries
            }
            row.followers.append(Row("Improv.", entries, [], "improvement", method, plugins, base=base))
    return Table(
        f"Published ({paper['name']}, {source_name(number)}): {metric.title} on {', '.join(data)}",
        list(columns.values()),
        sorted(rows.values(), key=lambda row: method_order(row.method, row.plugins)),
        f"Figures from {paper['source']}. They are never averaged or ranked with measured ones.",
        notes=[note] if (note := paper["notes"].get(str(number))) else [],
        metric=metric.name,
        kind="published",
    )


def _gain(entry: Entry, base: Entry) -> Entry:
    return Entry(
        {
            key: Cell(cell.mean - base.cells[key].mean)
            for key, cell in entry.cells.items()
            if key in base.cells
        }
    )


def add_beside(table: Table, papers: Sequence[Paper]) -> None:
    """Put a paper's figure under each row that has its method, data and settings, or say what departs."""
    nearest = []
    for paper in papers:
        beside, last, sources = dict[Any, Row](), {}, set()
        for row, column, runs in table.measured():
            key = key_of(runs.first)
            own = (f for f in _figures(paper, runs.metric) if row_key(f) == key and _same_data(f, runs.first))
            if (figure := next(own, None)) is None or (apart := departures(runs.first, paper)) is None:
                continue
            nearest.append(apart)
            if not apart:
                line = beside.setdefault(key, published_row(figure, ", published"))
                line.entries[column.key], last[key] = published_entry(figure), row
                sources.add(figure["table"])
        for key, line in beside.items():
            last[key].followers.append(line)
        if numbers := ", ".join(map(source_name, sorted(sources, key=in_order))):
            table.notes.append(
                f"Published rows are from {paper['source']}, {numbers}. They are never averaged or ranked "
                "with measured rows, whose long-tailed subset may hold other images."
            )
    if apart := min(nearest, key=len, default=None):
        table.notes.append(f"Not comparable with published figures: here {'; '.join(apart)}.")


def _same_data(figure: Figure, record: Record) -> bool:
    data = record["config"]["data"]
    return (
        figure["data"] == record["data"]["name"]
        and figure.get("ratio") == data.get("imbalance_ratio")
        and figure.get("shots") in (None, data.get("probe_shots"))
        and figure.get("split") == data.get("published_split")
        and data.get("profile") in (None, "exp")
        and data.get("subsample") in (None, 1)
        and not (figure.get("profile") or record["evaluator"].get("target"))
    )
