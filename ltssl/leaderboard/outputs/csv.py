"""CSV in long form: one line for each row and column of each table."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import Any

from ltssl.leaderboard.outputs.grid import printable
from ltssl.leaderboard.table import Column, Row, Table


def escape(text: str) -> str:
    """Put an apostrophe before text that starts like a formula, which a spreadsheet would run."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def marked(text: str) -> str:
    """Add the mark by which spreadsheets know UTF-8, if it matters."""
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
    for leader in table.rows:
        for row in (leader, *leader.followers):
            named = leader if row.base else row
            for column in table.columns:
                if (entry := row.entries.get(column.key)) is None or not (entry.cells or row.base):
                    continue
                yield {
                    "table": number,
                    "metric": table.metric,
                    "data": column.data,
                    "column": column.detail,
                    "name": named.label,
                    "kind": "improvement" if row.base else "score",
                    "source": "published" if "published" in (table.kind, row.kind) else "measured",
                    **({"rank": row.rank} if table.kind == "benchmark" else {}),
                    "seeds": entry.seeds,
                    **_numbers(row, column),
                    "interval_from": entry.source,
                    **({} if row.kind == "published" else _counts(table, column)),
                    "method": row.method,
                    "plugins": " ".join(row.plugins),
                    "uses_labels": named.uses_labels,
                    "extra_data": named.extra_data,
                    "more_steps": named.more_steps,
                    **{title.lower(): fact for title, fact in zip(table.facts, row.facts, strict=False)},
                    "protocol": _hashes(named, column).get("protocol"),
                    "recipe": _hashes(named, column).get("recipe"),
                    "base_recipe": _hashes(row.base, column).get("recipe"),
                    "gain": row.label if row.base else "",
                    "setting": table.setting,
                    "notes": " ".join(table.notes),
                }


def _hashes(row: Row | None, column: Column) -> dict[str, str]:
    runs = row.entries[column.key].runs if row else None
    return runs.first["hashes"] if runs else {}


def _counts(table: Table, column: Column) -> dict[str, float]:
    entry = table.counts and table.counts.entries.get(column.key)
    return {f"{key}_images": cell.mean for key, cell in entry.cells.items()} if entry else {}


def _numbers(row: Row, column: Column) -> dict[str, float | None]:
    """Give every figure of an entry, also those that its column does not show."""
    numbers, cells = {}, row.entries[column.key].cells
    digits = 2 + max(2, *(stat.digits for stat in column.stats))
    for key in dict.fromkeys([*(stat.key for stat in column.stats), *cells]):
        cell = cells.get(key)
        values = (cell.mean, cell.sd, *(cell.interval or (None, None))) if cell else (None,) * 4
        for suffix, value in zip(("", "_sd", "_ci_low", "_ci_high"), values, strict=True):
            numbers[key + suffix] = None if value is None else round(value, digits)
    return numbers
