"""Markdown, padded so that it also reads well in a terminal, and the same without its marks."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from ltssl.leaderboard.outputs import grid
from ltssl.leaderboard.table import Column, Table

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


def escape(text: str) -> str:
    # An underscore between two letters or digits never starts emphasis, so `a_b` stays readable.
    text = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", grid.printable(text))
    return re.sub("[&<>]", lambda match: _ENTITIES[match[0]], text)


def _link(text: str, address: str) -> str:
    return f"[{text}]({quote(address, safe=':/?=#%')})"


_STYLE = grid.Style(escape, link=_link, best="**%s**", published="*%s*")


def render(tables: Sequence[Table]) -> str:
    return "\n".join(section(table, f"{number}. ") for number, table in enumerate(tables, 1))


def section(table: Table, number: str = "") -> str:
    title = f"{table.title} ({table.name})" if table.ranked else table.title
    parts = [table.title and f"### {number}{escape(title)}", escape(table.setting), escape(table.answer)]
    for columns in grid.blocks(table):
        head, *rows = _aligned(table, columns, _STYLE)
        rule = ["-" * (len(title) - 1) for title in head]
        rule = [f":{dashes}" if place <= table.ranked else f"{dashes}:" for place, dashes in enumerate(rule)]
        parts.append("\n".join(f"| {' | '.join(cells)} |" for cells in (head, rule, *rows)))
    return "\n\n".join(filter(None, [*parts, *map(escape, table.footnotes)])) + "\n"


def render_plain(tables: Sequence[Table]) -> str:
    """Write the tables for a terminal: aligned, with no rules, links or emphasis."""
    parts = []
    for table in tables:
        lines = [table.title, table.setting, table.answer]
        for columns in grid.blocks(table):
            lines += ("   ".join(cells).rstrip() for cells in _aligned(table, columns, grid.PLAIN))
        parts.append("\n".join(map(grid.printable, filter(None, [*lines, *table.footnotes]))))
    return "\n\n".join(parts) + "\n"


def _aligned(table: Table, columns: list[Column], style: grid.Style) -> list[list[str]]:
    """Pad the ranks and names on the right, and all other cells on the left."""
    head, left = list(map(style.escape, grid.head(table, columns))), 2 if table.ranked else 1
    rows = [head, *(cells for _, cells in grid.lines(table, columns, style))]
    widths = [max(3, *map(len, cells)) for cells in zip(*rows, strict=True)]
    return [[*map(str.ljust, row[:left], widths), *map(str.rjust, row[left:], widths[left:])] for row in rows]
