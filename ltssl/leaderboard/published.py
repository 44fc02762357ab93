"""Published figures as tables of their own, and as rows beside measured ones."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from ltssl.formats.record import Record
from ltssl.formats.reported import Paper, departures
from ltssl.formats.schema import ACCURACIES, GROUPS
from ltssl.leaderboard import protocol_columns
from ltssl.leaderboard.filters import Filters
from ltssl.leaderboard.measured import Draft
from ltssl.leaderboard.metrics import Metric
from ltssl.leaderboard.names import in_order, row_name
from ltssl.leaderboard.table import Cell, Column, Entry, Row, Table, mark_best

Figure = Mapping[str, Any]


def published_tables(paper: Paper, metric: Metric, filters: Filters) -> list[Table]:
    """The paper's tables of one metric, with Std and Improv. computed from the accuracies."""
    by_table = defaultdict(list)
    for figure in _figures(paper, metric):
        if filters.keeps_figure(figure):
            by_table[figure["table"]].append(figure)
    return [_table(paper, number, metric, figures) for number, figures in by_table.items()]


def _figures(paper: Paper, metric: Metric) -> list[Figure]:
    return [
        figure for figure in paper["figures"] if figure["metric"] == metric.name and metric.name in ACCURACIES
    ]


def _entry(figure: Figure) -> Entry:
    values = {key: figure[key] for key in (*GROUPS, "avg") if figure.get(key) is not None}
    if all(group in values for group in GROUPS):
        values["group_std"] = statistics.stdev(values[group] for group in GROUPS)
    return Entry({key: Cell(value) for key, value in values.items()})


def _source(number: int | str) -> str:
    return f"Table {number}" if isinstance(number, int) else number


def _table(paper: Paper, number: int | str, metric: Metric, figures: Sequence[Figure]) -> Table:
    columns: dict[str, Column] = {}
    rows: dict[tuple[Any, ...], Row] = {}
    for figure in figures:
        parts = [protocol_columns.cut_name(figure.get("ratio"), figure.get("profile"))]
        parts += [f"split {figure['split']}"] if figure.get("split") else []
        parts += [protocol_columns.shots_name(figure["shots"])] if figure.get("shots") else []
        detail = ", ".join(filter(None, parts))
        key = f"{figure['data']} {detail}"
        columns.setdefault(key, Column(key, figure["data"], detail))
        method, plugins, variant = figure["method"], tuple(sorted(figure["plugins"])), figure.get("variant")
        label = row_name({"type": method}, plugins) + (f" ({variant})" if variant else "")
        row = Row(label, method, plugins, uses_labels=figure.get("uses_labels", False))
        rows.setdefault((method, plugins, variant), row).entries[key] = _entry(figure)
    for (method, plugins, variant), row in rows.items():
        if plugins and (base := rows.get((method, (), variant))):
            row.followers.append(_improvement(row, base))

    present = {key for row in rows.values() for entry in row.entries.values() for key in entry.cells}
    table = Table(
        metric,
        tuple(stat for stat in metric.stats if stat.key in present),
        f"Published ({paper['name']}, {_source(number)})",
        f"Figures from {paper['source']}. They are never averaged or ranked with measured ones.",
        list(columns.values()),
        sorted(rows.values(), key=lambda row: row.order),
        published=True,
        remarks=[note] if (note := paper["notes"].get(str(number))) else [],
    )
    mark_best(table)
    return table


def _improvement(row: Row, base: Row) -> Row:
    entries = {}
    for column in row.entries.keys() & base.entries.keys():
        ours, theirs = row.entries[column].cells, base.entries[column].cells
        entries[column] = Entry(
            {key: Cell(ours[key].mean - theirs[key].mean) for key in ours if key in theirs}
        )
    return Row(
        "Improv.", row.method, row.plugins, "improvement", uses_labels=row.uses_labels, entries=entries
    )


def add_beside(draft: Draft, paper: Paper) -> None:
    """Put a paper's figure under each measured row that has the paper's method, data and settings."""
    table = draft.table
    if table.standing != protocol_columns.PAPER:
        return
    last = {(row.method, row.plugins, row.variant): row for row in table.rows}
    beside: dict[tuple[str, tuple[str, ...], str | None], Row] = {}
    sources = set()
    for column, record in draft.columns.items():
        if departures(record, paper) != []:
            continue
        for figure in _figures(paper, table.metric):
            method, plugins = figure["method"], tuple(sorted(figure["plugins"]))
            key = method, plugins, figure.get("variant")
            if key in last and same_data(figure, record):
                label = f"{row_name({'type': method}, plugins)}, published"
                row = Row(label, method, plugins, "published", uses_labels=figure.get("uses_labels", False))
                entries = beside.setdefault(key, row).entries
                if column not in entries:
                    entries[column] = _entry(figure)
                    sources.add(figure["table"])
    for key, row in beside.items():
        last[key].followers.append(row)
    if numbers := ", ".join(map(_source, sorted(sources, key=in_order))):
        table.remarks.append(
            f"Published rows are from {paper['source']}, {numbers}. They are "
            "never averaged or ranked with measured rows, whose long-tailed subset may hold other images."
        )


def same_data(figure: Figure, record: Record) -> bool:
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
