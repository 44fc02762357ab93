"""Markdown, padded so that it also reads well in a terminal, and the same without its marks."""

import re
from collections.abc import Callable, Sequence
from urllib.parse import quote

from ltssl.leaderboard.outputs.grid import Grid, Line, printable
from ltssl.leaderboard.table import Column, Table

WIDTH = 135
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


def escape(text: str) -> str:
    # An underscore between two letters or digits never starts emphasis, so `a_b` stays readable.
    text = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
    return re.sub("[&<>]", lambda match: _ENTITIES[match[0]], text)


def render(tables: Sequence[Table]) -> str:
    parts = []
    for number, table in enumerate(tables, 1):
        grid, name = Grid(table), f" ({table.name})" if table.name else ""
        parts += [f"### {number}. {escape(table.title + name)}" if table.title else ""]
        parts += [escape(table.setting), escape(table.answer)]
        for columns, lines in grid.blocks(WIDTH) if table.rows else ():
            cells = [_head(grid, columns, escape), *map(_cells, lines)]
            parts.append(padded(cells, left=2 if grid.ranked else 1))
        parts += map(escape, [*table.notes, table.legend])
    return "\n\n".join(filter(None, parts)) + "\n"


def render_plain(tables: Sequence[Table]) -> str:
    """Write the tables for a terminal: aligned, with no rules, links or emphasis."""
    parts = []
    for table in tables:
        grid, name = Grid(table), f" ({table.name})" if table.name else ""
        lines = list(map(printable, [table.title + name, table.setting, table.answer]))
        for columns, block in grid.blocks(WIDTH) if table.rows else ():
            cells = [_head(grid, columns, printable)]
            for line in block:
                figures = (f"{text.value} ± {text.sd}" if text.sd else text.value for text in line.texts)
                cells.append([*map(printable, line.labels), *figures])
            lines += ("   ".join(row).rstrip() for row in _aligned(cells, 2 if grid.ranked else 1))
        parts.append("\n".join(filter(None, [*lines, *map(printable, [*table.notes, table.legend])])))
    return "\n\n".join(parts) + "\n"


def _head(grid: Grid, columns: list[Column], safe: Callable[[str], str]) -> list[str]:
    head = list(grid.headings)
    for column in columns:
        first, *rest = grid.subheadings(column)
        head += [f"{column.title}: {first}" if column.title else first, *rest]
    return list(map(safe, head))


def _aligned(grid: list[list[str]], left: int) -> list[list[str]]:
    """Pad the first `left` cells of each line on the right, and the others on the left."""
    widths = [max(3, *map(len, cells)) for cells in zip(*grid, strict=True)]
    return [[*map(str.ljust, row[:left], widths), *map(str.rjust, row[left:], widths[left:])] for row in grid]


def padded(grid: list[list[str]], left: int = 1) -> str:
    head, *rows = _aligned(grid, left)
    rule = [":".ljust(len(it), "-") if i < left else ":".rjust(len(it), "-") for i, it in enumerate(head)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, rule, *rows))


def _cells(line: Line) -> list[str]:
    cells = list(map(escape, line.labels))
    if line.row.link and not line.intervals:  # only a benchmark's rows have one, after their rank
        cells[1] = f"[{cells[1]}]({quote(line.row.link, safe=':/?=#%')})"
    for text in line.texts:
        value = f"**{text.value}**" if text.best else text.value
        cells.append(f"{value} ± {text.sd}" if text.sd else value)
    if line.row.kind == "published":
        return [f"*{cell.strip()}*" if cell else "" for cell in cells]
    return cells
