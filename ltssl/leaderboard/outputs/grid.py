"""A table as lines of text. Each format gives the style in which they are written."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ltssl.leaderboard.table import MISSING, Cell, Column, Entry, Row, Stat, Table

WIDTH = 140  # characters of a block
# Also the marks that turn the direction of writing, and halves of surrogate pairs.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
Line = tuple[Row, list[str]]


def printable(text: str) -> str:
    """Put `text` on one line, with spaces for control characters."""
    return _CONTROL.sub(" ", text)


@dataclass(frozen=True)
class Style:
    """How a format writes the parts of a table. The defaults give plain text."""

    escape: Callable[[str], str] = printable
    number: Callable[[str], str] = str
    link: Callable[[str, str], str] = lambda text, address: text
    best: str = "%s"
    spread: str = " ± %s"
    interval: str = "%s"
    published: str = "%s"
    indent: str = ""


PLAIN = Style()


def headings(table: Table) -> list[str]:
    return [*(["Rank"] if table.ranked else []), table.heading, *table.facts]


def counts_seeds(table: Table) -> bool:
    """Tell whether columns end in n. A benchmark leaves seeds, spreads and intervals to the page."""
    return not table.ranked and any(entry.seeds for row in table.rows for entry in row.entries.values())


def subheadings(table: Table, column: Column) -> list[str]:
    return [*(stat.title for stat in column.stats), *(["n"] if counts_seeds(table) else [])]


def head(table: Table, columns: Sequence[Column]) -> list[str]:
    """Give the headings on one line, with each column's title before its first."""
    titles = headings(table)
    for column in columns:
        first, *rest = subheadings(table, column)
        titles += [f"{column.title}: {first}" if column.title else first, *rest]
    return titles


def figure(table: Table, row: Row, column: Column, stat: Stat, style: Style) -> str:
    if (cell := row.cell(column, stat)) is None:
        return style.number(MISSING) if row.kind == "score" else ""
    if row.kind == "count":
        return f"{cell.mean:,.0f}"
    text = style.number(f"{cell.mean:{'+' if row.base else ''}z.{stat.digits}f}")
    text = style.best % text if cell.best else text
    if row.kind == "score" and not table.ranked and round(cell.sd or 0, stat.digits):
        text += style.spread % f"{cell.sd:.{stat.digits}f}"
    return text


def interval(table: Table, row: Row, column: Column, stat: Stat, style: Style) -> str:
    cell = row.cell(column, stat)
    if cell is None or cell.interval is None or (table.ranked and not row.base):
        return ""
    low, high = (f"{end:z.{stat.digits}f}" for end in cell.interval)
    return style.interval % style.number(f"[{low}, {high}]")


def image_counts(table: Table) -> list[Row]:
    """Make the row that counts the test images behind the scores' intervals, if they have any."""
    entries = {
        key: Entry({stat: Cell(cell.images) for stat, cell in entry.cells.items() if cell.images})
        for row in table.rows
        for key, entry in row.entries.items()
        if any(cell.images for cell in entry.cells.values())
    }
    return [Row("Test images", entries, kind="count")] if entries and not table.ranked else []


def lines(table: Table, columns: Sequence[Column], style: Style = PLAIN) -> Iterator[Line]:
    """Write the rows that have something in `columns`, each above its 95% intervals if it has any."""
    counted = counts_seeds(table)
    for row in [*table.lines, *image_counts(table)]:
        if columns and not any(column.key in row.entries for column in columns):
            continue
        figures, intervals = [], []
        for column in columns:
            figures += [figure(table, row, column, stat, style) for stat in column.stats]
            intervals += [interval(table, row, column, stat, style) for stat in column.stats]
            if counted:
                entry = row.entries.get(column.key, Entry({}))
                figures.append(str(entry.seeds or ""))
                intervals.append(entry.source and style.interval % entry.source)
        label = style.link(style.escape(row.shown), row.link) if row.link else style.escape(row.shown)
        rank = [str(row.rank or "")] if table.ranked else []
        cells = [label, *(style.escape(row.facts.get(heading, "")) for heading in table.facts), *figures]
        if row.kind == "published":
            cells = [cell and style.published % cell for cell in cells]
        if row.kind in ("improvement", "published"):
            cells[0] = style.indent + cells[0]
        yield row, [*rank, *cells]
        if any(intervals):
            label = style.indent + style.interval % style.escape("95% CI")
            yield row, [*rank, label, *[""] * len(table.facts), *intervals]


def blocks(table: Table) -> list[list[Column]]:
    """Cut the columns into runs that are about `WIDTH` wide at most.

    A benchmark stays whole, and a comparison keeps three columns side by side, as papers do their ratios.
    """
    if table.ranked or len(table.columns) < 2:
        return [table.columns] if table.rows else []
    texts = [head(table, table.columns), *(cells for _, cells in lines(table, table.columns))]
    widths, left = [2 + max(map(len, cells)) for cells in zip(*texts, strict=True)], len(headings(table))
    fitting = len(table.columns) * (WIDTH - widths[0]) // sum(widths[left:])
    size = max(fitting, 3 if table.facts else 1)
    return [table.columns[start : start + size] for start in range(0, len(table.columns), size)]
