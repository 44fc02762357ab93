"""The grid of text that Markdown and LaTeX share, cut into blocks that fit a page."""

from collections.abc import Iterator
from dataclasses import dataclass

from ltssl.leaderboard.captions import COMPARISON
from ltssl.leaderboard.metrics import Stat
from ltssl.leaderboard.table import MISSING, Column, Row, Table


@dataclass(frozen=True)
class Text:
    value: str
    sd: str = ""
    best: bool = False


@dataclass
class Line:
    """A row's label and texts, or those of the confidence intervals under it."""

    row: Row
    label: str
    texts: list[Text]
    facts: list[str]
    intervals: bool = False


def printable(text: str) -> str:
    """`text` on one line, with spaces for control characters."""
    return "".join(char if char.isprintable() else " " for char in text)


def subheadings(table: Table) -> list[str]:
    return [stat.title for stat in table.stats] + ([] if table.published else ["n"])


def text_of(row: Row, column: Column, stat: Stat) -> Text:
    cell = row.cell(column, stat)
    if cell is None:
        return Text(MISSING if column.key in row.entries and row.kind != "count" else "")
    varies = row.kind == "score" and round(cell.sd or 0, stat.digits)
    spread = f"{cell.sd:.{stat.digits}f}" if varies else ""
    return Text(row.number(cell.mean, stat), spread, cell.best)


def blocks(table: Table, width: int) -> Iterator[tuple[list[Column], list[Line]]]:
    """Runs of columns, each about `width` characters wide at most, with the lines that they fill.

    A comparison keeps three side by side at any width, as papers do their ratios.
    """
    filled: dict[str, list[tuple[int, Row]]] = {column.key: [] for column in table.columns}
    for place, row in enumerate([*table.lines, *filter(None, [table.counts])]):
        for key in row.entries:
            filled[key].append((place, row))

    def lines(columns: list[Column]) -> list[Line]:
        rows = dict(pair for column in columns for pair in filled[column.key])
        return [line for place in sorted(rows) for line in _lines(table, rows[place], columns)]

    room = width - max(len(row.shown) for row in table.lines)
    run: list[Column] = []
    used = 0
    for column in table.columns:
        needed = _width(table, column, lines([column]))
        if len(run) >= (3 if table.standing == COMPARISON else 1) and used + needed > room:
            yield run, lines(run)
            run, used = [], 0
        run.append(column)
        used += needed
    yield run, lines(run)


def _width(table: Table, column: Column, lines: list[Line]) -> int:
    widths = (
        2 + max(len(title), *(len(line.texts[i].value + line.texts[i].sd) for line in lines))
        for i, title in enumerate(subheadings(table))
    )
    return max(sum(widths), len(table.heading(column)) + 2)


def _lines(table: Table, row: Row, columns: list[Column]) -> Iterator[Line]:
    texts, intervals = [], []
    for column in columns:
        texts += [text_of(row, column, stat) for stat in table.stats]
        intervals += [Text(row.interval(row.cell(column, stat), stat)) for stat in table.stats]
        if not table.published:
            texts.append(Text(row.seeds(column)))
            shown = any(text.value for text in intervals[-len(table.stats) :])
            intervals.append(Text(row.entries[column.key].source if shown else ""))
    yield Line(row, row.shown, texts, table.facts_of(row))
    if any(text.value for text in intervals):
        yield Line(row, "95% CI", intervals, [""] * len(table.facts), intervals=True)
