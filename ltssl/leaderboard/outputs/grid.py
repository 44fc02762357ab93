"""A table as a grid of text, which the formats share, cut into blocks that fit a page."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ltssl.leaderboard.table import MISSING, Cell, Column, Row, Stat, Table

# Also the marks that turn the direction of writing, and halves of surrogate pairs.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Text:
    value: str
    sd: str = ""
    best: bool = False


@dataclass(frozen=True)
class Line:
    """A row's cells of text and its figures, or those of the 95% intervals under it."""

    row: Row
    labels: list[str]
    texts: list[Text]
    intervals: bool = False


def printable(text: str) -> str:
    """Put `text` on one line, with spaces for control characters."""
    return _CONTROL.sub(" ", text)


def number(row: Row, value: float, stat: Stat) -> str:
    if row.kind == "count":
        return f"{value:,.0f}"
    return f"{value:{'+' if row.kind == 'improvement' else ''}z.{stat.digits}f}"


def interval(cell: Cell | None, stat: Stat) -> str:
    if cell is None or cell.interval is None:
        return ""
    return "[{}, {}]".format(*(f"{end:z.{stat.digits}f}" for end in cell.interval))


class Grid:
    """A benchmark's table has ranks, and leaves spreads, seeds and its scores' intervals to the page."""

    def __init__(self, table: Table) -> None:
        self.table, self.ranked = table, table.kind == "benchmark"
        entries = (entry for row in table.rows for entry in row.entries.values())
        self.counted = not self.ranked and any(entry.seeds is not None for entry in entries)
        self.headings = [*(["Rank"] if self.ranked else []), table.heading, *table.facts]

    def subheadings(self, column: Column) -> list[str]:
        return [*(stat.title for stat in column.stats), *(["n"] if self.counted else [])]

    def text(self, row: Row, column: Column, stat: Stat) -> Text:
        if (cell := row.cell(column, stat)) is None:
            absent = row.kind == "score" if self.ranked else column.key in row.entries and row.kind != "count"
            return Text(MISSING if absent else "")
        varies = row.kind == "score" and not self.ranked and round(cell.sd or 0, stat.digits)
        return Text(number(row, cell.mean, stat), f"{cell.sd:.{stat.digits}f}" if varies else "", cell.best)

    def blocks(self, width: int) -> Iterator[tuple[list[Column], list[Line]]]:
        """Cut the table into runs of columns, each about `width` characters wide at most, with their lines.

        A benchmark stays whole, and a comparison keeps three columns side by side, as papers do their ratios.
        """
        table = self.table
        least = len(table.columns) if self.ranked else 3 if table.facts else 1
        room = width - max((len(row.shown) for row in table.lines), default=0)
        run: list[Column] = []
        used = 0
        for column in table.columns:
            cells = zip(
                self.subheadings(column), *(map(_plain, it.texts) for it in self.lines([column])), strict=True
            )
            needed = max(sum(2 + max(map(len, texts)) for texts in cells), len(column.title) + 2)
            if len(run) >= least and used + needed > room:
                yield run, self.lines(run)
                run, used = [], 0
            run.append(column)
            used += needed
        yield run, self.lines(run)

    def lines(self, columns: Sequence[Column]) -> list[Line]:
        """Lay out the rows that have something in `columns`, or all rows if there is no column."""
        rows = [*self.table.lines, *filter(None, [self.table.counts])]
        rows = [row for row in rows if not columns or any(column.key in row.entries for column in columns)]
        return [line for row in rows for line in self._lines(row, columns)]

    def _lines(self, row: Row, columns: Sequence[Column]) -> Iterator[Line]:
        texts, intervals = [], []
        for column in columns:
            entry, own = row.entries.get(column.key), [interval(row.cell(column, s), s) for s in column.stats]
            texts += [self.text(row, column, stat) for stat in column.stats]
            intervals += own
            if self.counted:
                texts.append(Text("" if entry is None or entry.seeds is None else str(entry.seeds)))
                intervals.append(entry.source if entry and any(own) else "")
        blank = [""] * len(self.table.facts)
        yield Line(
            row, [*([str(row.rank or "")] if self.ranked else []), row.shown, *(row.facts or blank)], texts
        )
        if any(intervals) and not (self.ranked and row.kind == "score"):
            yield Line(
                row, [*([""] if self.ranked else []), "95% CI", *blank], list(map(Text, intervals)), True
            )


def _plain(text: Text) -> str:
    return text.value + text.sd
