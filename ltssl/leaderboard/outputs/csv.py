"""CSV in long form: one line for each row and column of each table."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import Any

from ltssl.leaderboard.outputs.grid import printable
from ltssl.leaderboard.table import Entry, Table


def escape(text: str) -> str:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def marked(text: str) -> str:
    """With the mark by which spreadsheets know UTF-8, if it matters."""
    return text if text.isascii() else f"\ufeff{text}"


def render(tables: Sequence[Table]) -> str:
    lines = [line for number, table in enumerate(tables, 1) for line in _lines(number, table)]
    out = io.StringIO()
    writer = csv.DictWriter(
        out, list(dict.fromkeys(key for line in lines for key in line)), lineterminator="\n"
    )
    writer.writeheader()
    for line in lines:
        writer.writerow(
            {key: escape(value) if isinstance(value, str) else value for key, value in line.items()}
        )
    return out.getvalue()


def _lines(number: int, table: Table) -> Iterator[dict[str, Any]]:
    columns = {column.key: (place, column) for place, column in enumerate(table.columns)}
    notes = " ".join(filter(None, [*table.remarks, table.details]))
    for leader in table.rows:
        for row in (leader, *leader.followers):
            for _, column in sorted(columns[key] for key in row.entries):
                entry = row.entries[column.key]
                published = table.published or row.kind == "published"
                yield {
                    "table": number,
                    "metric": table.metric.name,
                    "data": column.data,
                    "column": column.detail,
                    "name": (leader if row.kind == "improvement" else row).label,
                    "kind": "improvement" if row.kind == "improvement" else "score",
                    "source": "published" if published else "measured",
                    "seeds": entry.seeds,
                    **_numbers(table, entry),
                    "interval_from": entry.source,
                    **({} if published else _counts(table, column.key)),
                    "method": row.method,
                    "plugins": " ".join(row.plugins),
                    "uses_labels": row.uses_labels,
                    "extra_data": leader.extra_data and not published,
                    "more_steps": leader.more_steps and not published,
                    **{
                        title.lower(): fact
                        for title, fact in zip(table.facts, table.facts_of(row), strict=True)
                    },
                    "protocol": entry.protocol,
                    "recipe": row.recipe,
                    "base_recipe": row.base,
                    "gain": row.label if row.kind == "improvement" else "",
                    "standing": table.standing,
                    "setting": f"{table.setting} {table.caveat}".strip(),
                    "notes": notes,
                }


def _counts(table: Table, column: str) -> dict[str, float]:
    entry = table.counts and table.counts.entries.get(column)
    return {f"{key}_images": cell.mean for key, cell in entry.cells.items()} if entry else {}


def _numbers(table: Table, entry: Entry) -> dict[str, float | None]:
    numbers = {}
    for stat in table.metric.stats:
        cell = entry.cells.get(stat.key)
        values = (cell.mean, cell.sd, *(cell.interval or (None, None))) if cell else (None,) * 4
        for suffix, value in zip(("", "_sd", "_ci_low", "_ci_high"), values, strict=True):
            numbers[stat.key + suffix] = None if value is None else round(value, stat.digits + 2)
    return numbers
