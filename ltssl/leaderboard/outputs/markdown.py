"""Markdown, padded so that it also reads well in a terminal."""

import re
from collections.abc import Sequence

from ltssl.leaderboard.outputs.grid import Line, blocks, printable, subheadings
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
        parts += [f"### {number}. {escape(table.title)}", escape(table.subtitle)]
        parts += [_block(table, columns, lines) for columns, lines in blocks(table, WIDTH)]
        parts += map(escape, table.notes)
    return "\n\n".join(parts) + "\n"


def _block(table: Table, columns: list[Column], lines: list[Line]) -> str:
    head = ["Method", *table.facts]
    for column in columns:
        first, *rest = subheadings(table)
        head += [f"{escape(table.heading(column))}: {first}", *rest]
    return padded([head, *(_cells(line) for line in lines)])


def padded(grid: list[list[str]]) -> str:
    widths = [max(3, *map(len, cells)) for cells in zip(*grid, strict=True)]
    grid.insert(1, [":" + "-" * (widths[0] - 1), *("-" * (width - 1) + ":" for width in widths[1:])])
    filled = ([cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])] for cells in grid)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in filled)


def _cells(line: Line) -> list[str]:
    cells = [escape(line.label), *map(escape, line.facts)]
    for text in line.texts:
        cells.append(
            (f"**{text.value}**" if text.best else text.value) + (f" ± {text.sd}" if text.sd else "")
        )
    if line.row.kind == "published":
        return [f"*{cell.strip()}*" if cell else "" for cell in cells]
    return cells
