"""Published figures as tables of their own, and as rows beside measured ones."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from ltssl.formats.record import Record
from ltssl.formats.reported import Paper, departures
from ltssl.formats.schema import GROUPS
from ltssl.leaderboard import captions, protocol_columns
from ltssl.leaderboard.filters import Filters
from ltssl.leaderboard.measured import Draft
from ltssl.leaderboard.metrics import Metric
from ltssl.leaderboard.names import in_order, row_name
from ltssl.leaderboard.table import Cell, Column, Entry, Row, Table

Figure = Mapping[str, Any]


def published_tables(paper: Paper, metric: Metric, filters: Filters) -> list[Table]:
    """The paper's tables of one metric, with Std and Improv. computed from the accuracies."""
    by_table = defaultdict(list)
    for figure in _figures(paper, metric):
        if filters.keeps_figure(figure):
            by_table[figure["table"]].append(figure)
    return [_table(paper, number, metric, figures) for number, figures in by_table.items()]


def _figures(paper: Paper, metric: Metric) -> list[Figure]:
    return [figure for figure in paper["figures"] if figure["metric"] == metric.key and metric.of_test_images]


def _name(figure: Figure, names: Mapping[str, str] | None = None) -> str:
    """The `variant` of an `external` figure is the name of a frozen model."""
    if figure["method"] == "external" and (model := figure.get("variant")):
        return (names or {}).get(model, model)
    return row_name({"type": figure["method"]}, figure["plugins"], names)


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
        label = _name(figure) + (f" ({variant})" if variant and method != "external" else "")
        row = Row(label, method, plugins, uses_labels=figure.get("uses_labels", False))
        rows.setdefault((method, plugins, variant), row).entries[key] = _entry(figure)
    for (method, plugins, variant), row in rows.items():
        if plugins and (base := rows.get((method, (), variant))):
            row.followers.append(_improvement(row, base))

    present = {key for row in rows.values() for entry in row.entries.values() for key in entry.cells}
    return Table(
        metric,
        tuple(stat for stat in metric.stats if stat.key in present),
        f"Published ({paper['name']}, {_source(number)})",
        f"Figures from {paper['source']}. They are never averaged or ranked with measured ones.",
        list(columns.values()),
        sorted(rows.values(), key=lambda row: row.order),
        published=True,
        remarks=[note] if (note := paper["notes"].get(str(number))) else [],
    )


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
    table, figures = draft.table, _figures(paper, draft.table.metric)
    last: dict[tuple[Any, ...], Row] = {}
    beside: dict[tuple[Any, ...], Row] = {}
    sources = set()
    for row, column, runs in draft.entries if figures else ():
        key, record = (row.method, row.plugins, row.variant), runs.first
        own = [f for f in figures if (f["method"], tuple(sorted(f["plugins"])), f.get("variant")) == key]
        figure = next((figure for figure in own if same_data(figure, record)), None)
        if figure and captions.standing(record) != captions.SMALL and departures(record, paper) == []:
            label, labelled = f"{_name(figure, record.get('names'))}, published", figure.get("uses_labels")
            line = Row(label, row.method, row.plugins, "published", uses_labels=bool(labelled))
            beside.setdefault(key, line).entries[column] = _entry(figure)
            last[key] = row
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
