"""CSV in long form: one line for each row and column of each table."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ltssl.leaderboard.outputs.grid import printable
from ltssl.leaderboard.table import LABELS_MARK, POOL_MARK, STEPS_MARK, Column, Entry, Row, Table

_MARKS = {"uses_labels": LABELS_MARK, "extra_data": POOL_MARK, "more_steps": STEPS_MARK}


def escape(text: str) -> str:
    """Put an apostrophe before text that starts like a formula, which a spreadsheet would run."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def marked(text: str) -> str:
    """Add the mark by which spreadsheets know UTF-8, if it matters."""
    return text if text.isascii() else f"\ufeff{text}"


def written(lines: Sequence[Mapping[str, Any]]) -> str:
    """Write `lines` under a header of all their keys."""
    out, keys = io.StringIO(), list(dict.fromkeys(key for line in lines for key in line))
    writer = csv.DictWriter(out, keys, lineterminator="\n")
    writer.writeheader()
    for line in lines:
        writer.writerow({key: escape(it) if isinstance(it, str) else it for key, it in line.items()})
    return out.getvalue()


def render(tables: Sequence[Table]) -> str:
    return written([line for number, table in enumerate(tables, 1) for line in _lines(number, table)])


def _lines(number: int, table: Table) -> Iterator[dict[str, Any]]:
    notes = " ".join(note for note in table.footnotes if note != table.legend)
    for leader in table.rows:
        for row in (leader, *leader.followers):
            named = leader if row.base else row
            for column in (column for column in table.columns if column.key in row.entries):
                entry = row.entries[column.key]
                yield {
                    "table": number,
                    "metric": table.name,
                    "data": column.data,
                    "column": column.detail,
                    "name": named.label,
                    "kind": "improvement" if row.base else "score",
                    "source": "published" if "published" in (table.kind, row.kind) else "measured",
                    **({"rank": row.rank} if table.ranked else {}),
                    "seeds": entry.seeds,
                    **_numbers(entry, column),
                    "interval_from": entry.source,
                    **{f"{key}_images": cell.images for key, cell in entry.cells.items() if cell.images},
                    "method": named.method,
                    "plugins": " ".join(named.plugins),
                    **{key: mark in named.marks for key, mark in _MARKS.items()},
                    **{heading.lower(): fact for heading, fact in row.facts.items()},
                    "protocol": _hashes(named, column).get("protocol"),
                    "recipe": _hashes(named, column).get("recipe"),
                    "base_recipe": _hashes(row.base, column).get("recipe"),
                    "gain": row.shown if row.base else "",
                    "setting": table.setting,
                    "notes": notes,
                }


def _hashes(row: Row | None, column: Column) -> dict[str, str]:
    runs = row.entries[column.key].runs if row else None
    return runs.first["hashes"] if runs else {}


def _numbers(entry: Entry, column: Column) -> dict[str, float | None]:
    """Give every figure of an entry, also those that its column does not show."""
    numbers, digits = {}, 2 + max(2, *(stat.digits for stat in column.stats))
    for key in dict.fromkeys([*(stat.key for stat in column.stats), *entry.cells]):
        cell = entry.cells.get(key)
        values = (cell.mean, cell.sd, *(cell.interval or (None, None))) if cell else (None,) * 4
        for suffix, value in zip(("", "_sd", "_ci_low", "_ci_high"), values, strict=True):
            numbers[key + suffix] = None if value is None else round(value, digits)
    return numbers
