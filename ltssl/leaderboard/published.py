"""Published figures as tables of their own, and as rows beside measured ones."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ltssl.formats.record import Record
from ltssl.formats.reported import Paper, departures
from ltssl.formats.schema import GROUPS
from ltssl.leaderboard.captions import cut_name
from ltssl.leaderboard.filters import Filters
from ltssl.leaderboard.metrics import Measure
from ltssl.leaderboard.names import data_name, method_order, model_name, row_name
from ltssl.leaderboard.notes import SAW_LABELS
from ltssl.leaderboard.placing import grouped, is_frozen
from ltssl.leaderboard.table import Cell, Column, Entry, Row, Table

Figure = Mapping[str, Any]
Key = tuple[str, tuple[str, ...], str | None]  # a method, its plug-ins and its variant


def published_rows(placed: Iterable[tuple[str, Figure]], suffix: str = ", published") -> dict[Key, Row]:
    """Make the rows of figures, each given with its column. The variant of `external` names a model."""
    rows: dict[Key, Row] = {}
    for column, figure in placed:
        method, plugins, variant = key = _key(figure)
        label = row_name({"type": method}, plugins)
        if variant:
            label = variant if method == "external" else f"{label} ({variant})"
        marks = SAW_LABELS if figure.get("uses_labels") else {}
        row = rows.setdefault(key, Row(label + suffix, {}, {}, "published", method, plugins, marks))
        values = {stat: figure[stat] for stat in (*GROUPS, "avg") if figure.get(stat) is not None}
        if all(group in values for group in GROUPS):
            values["group_std"] = statistics.stdev(values[group] for group in GROUPS)
        row.entries[column] = Entry({stat: Cell(value) for stat, value in values.items()})
    return rows


def _key(figure: Figure) -> Key:
    return figure["method"], tuple(sorted(figure["plugins"])), figure.get("variant")


def key_of(record: Record) -> Key:
    """Give the key of the row that a record's method would have in a paper."""
    method, plugins = record["config"]["method"], tuple(sorted(record["config"]["plugins"]))
    variant = "temperature schedule" if isinstance(method.get("temperature"), dict) else None
    return method["type"], plugins, model_name(record) if is_frozen(record) else variant


def credit(paper: Paper, number: int | str) -> str:
    return (
        f"Published figures are from {paper['source']}, {_source(number)}. They are never averaged or ranked "
        "with measured ones, whose long-tailed subsets may hold other images."
    )


def _source(number: int | str) -> str:
    return f"Table {number}" if isinstance(number, int) else number


def _figures(paper: Paper, metric: Measure) -> list[Figure]:
    return [figure for figure in paper["figures"] if figure["metric"] == metric.key and metric.of_test_images]


def published_tables(paper: Paper, metric: Measure, filters: Filters) -> list[Table]:
    """Make the paper's tables of one metric, with Std and Improv. computed from the accuracies."""
    tables = grouped(filter(filters.keeps_figure, _figures(paper, metric)), lambda figure: figure["table"])
    return [_table(paper, number, metric, figures) for number, figures in tables.items()]


def _table(paper: Paper, number: int | str, metric: Measure, figures: Sequence[Figure]) -> Table:
    data = dict.fromkeys(data_name(figure["data"]) for figure in figures)
    placed = [(f"{data_name(figure['data'])} {_detail(figure)}".strip(), figure) for figure in figures]
    rows = {key: replace(row, kind="score") for key, row in published_rows(placed, suffix="").items()}
    given = {key for row in rows.values() for entry in row.entries.values() for key in entry.cells}
    stats, columns = tuple(stat for stat in metric.stats if stat.key in given), []
    for key, figure in dict(placed).items():
        title = (len(data) == 1 and _detail(figure)) or key
        columns.append(Column(key, title, stats, figure["data"], _detail(figure), figure.get("ratio")))
    for (method, plugins, variant), row in rows.items():
        if plugins and (base := rows.get((method, (), variant))):
            gains = {
                key: _gain(it, base.entries[key]) for key, it in row.entries.items() if key in base.entries
            }
            row.followers.append(Row("Improv.", gains, {}, "improvement", method, base=base))
    return Table(
        f"Published ({paper['name']}, {_source(number)}): {metric.title} on {', '.join(data)}",
        columns,
        sorted(rows.values(), key=lambda row: method_order(row.method, row.plugins)),
        credit(paper, number),
        notes=[paper["notes"].get(str(number), "")],
        name=metric.name,
        kind="published",
    )


def _detail(figure: Figure) -> str:
    parts = (
        cut_name(figure.get("ratio"), figure.get("profile")),
        f"split {figure['split']}" if figure.get("split") else "",
        f"{figure['shots']}-shot probe".replace("all-", "full-") if figure.get("shots") else "",
    )
    return ", ".join(filter(None, parts))


def _gain(entry: Entry, base: Entry) -> Entry:
    common = [key for key in entry.cells if key in base.cells]
    return Entry({key: Cell(entry.cells[key].mean - base.cells[key].mean) for key in common})


def add_beside(table: Table, papers: Sequence[Paper]) -> None:
    """Put a paper's figure under each row that has its method, data and settings, or say what departs."""
    nearest, credits = [], set()
    for paper in papers:
        for row in table.rows:
            placed = []
            for column, runs in row.runs.items():
                figure = next((one for one in _figures(paper, runs.metric) if _is_of(one, runs.first)), None)
                if figure is None or (apart := departures(runs.first, paper)) is None:
                    continue
                nearest.append(apart)
                if not apart:
                    placed.append((column, figure))
                    credits.add(credit(paper, figure["table"]))
            row.followers += published_rows(placed).values()
    table.notes += sorted(credits)
    if apart := min(nearest, key=len, default=None):
        table.notes.append(f"Not comparable with published figures: here {'; '.join(apart)}.")


def _is_of(figure: Figure, record: Record) -> bool:
    """Tell whether a figure is of the record's method and data."""
    data = record["config"]["data"]
    return (
        figure["data"] == record["data"]["name"]
        and _key(figure) == key_of(record)
        and figure.get("ratio") == data.get("imbalance_ratio")
        and figure.get("shots") in (None, data.get("probe_shots"))
        and figure.get("split") == data.get("published_split")
        and data.get("profile") in (None, "exp")
        and data.get("subsample") in (None, 1)
        and not (figure.get("profile") or record["evaluator"].get("target"))
    )
