"""A finished table, as every output format receives it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from ltssl.formats.record import Record

if TYPE_CHECKING:
    from ltssl.leaderboard.frame import Result
    from ltssl.leaderboard.statistics import Runs

MISSING = "–"
LABELS_MARK, SCHEDULE_MARK, POOL_MARK, STEPS_MARK = "†", "‡", "§", "¶"


@dataclass(frozen=True)
class Stat:
    """One figure of a metric. `better` is +1 if higher wins, -1 if lower wins, and 0 if neither."""

    key: str
    title: str
    better: int = 1
    digits: int = 2


@dataclass
class Cell:
    """A mean, with its standard deviation over seeds, its 95% interval and its test images, if known."""

    mean: float
    sd: float | None = None
    interval: tuple[float, float] | None = None
    images: int | None = None
    best: bool = False


@dataclass
class Entry:
    """One row's cells in one column, by stat. A stat that does not exist, as of an empty group, has none."""

    cells: dict[str, Cell]
    seeds: int | None = None
    source: str = ""  # of its intervals: seeds, cuts, images or both
    runs: "Runs | None" = None  # behind a measured score


@dataclass(frozen=True)
class Column:
    """The figures of one set of images, under one heading. `data` and `detail` say which images."""

    key: str
    title: str
    stats: tuple[Stat, ...]
    data: str = ""
    detail: str = ""
    ratio: float | None = None


@dataclass
class Row:
    """A recipe's entries by column. Its gains and published figures stand under it as `followers`."""

    label: str
    entries: dict[str, Entry] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)  # cells of text before the figures, by heading
    kind: Literal["score", "improvement", "published", "count"] = "score"
    method: str = ""
    plugins: tuple[str, ...] = ()
    marks: dict[str, str] = field(default_factory=dict)  # each with its meaning
    results: list["Result"] = field(default_factory=list)
    followers: list["Row"] = field(default_factory=list)
    base: "Row | None" = None  # what an improvement is over
    rank: int | None = None
    link: str = ""

    @property
    def shown(self) -> str:
        return " ".join([self.label, *self.marks])

    @property
    def runs(self) -> dict[str, "Runs"]:
        return {column: entry.runs for column, entry in self.entries.items() if entry.runs}

    @property
    def record(self) -> Record:
        return self.results[0].record

    def cell(self, column: Column, stat: Stat) -> Cell | None:
        entry = self.entries.get(column.key)
        return entry.cells.get(stat.key) if entry else None


@dataclass
class Table:
    """Rows by columns. `legend` says how to read any such table, and `notes` what is particular to this."""

    title: str
    columns: list[Column]
    rows: list[Row]
    setting: str = ""
    notes: list[str] = field(default_factory=list)
    legend: str = ""
    heading: str = "Method"
    name: str = ""  # by which --metric or --benchmark asks for it
    kind: Literal["measured", "published", "benchmark"] = "measured"
    subject: str = ""  # its images, where its columns do not name them
    answer: str = ""  # to a benchmark's question

    @property
    def ranked(self) -> bool:
        return self.kind == "benchmark"

    @property
    def facts(self) -> list[str]:
        return list(self.rows[0].facts) if self.rows else []

    @property
    def lines(self) -> list[Row]:
        return [line for row in self.rows for line in (row, *row.followers)]

    @property
    def footnotes(self) -> list[str]:
        """List the paragraphs under the table: its notes, what its marks mean, and its legend."""
        marks = dict.fromkeys(
            f"{mark} {meaning}" for row in self.lines for mark, meaning in row.marks.items()
        )
        return list(filter(None, [*self.notes, " ".join(marks), self.legend]))

    def measured(self) -> Iterator[tuple[Row, Column, "Runs"]]:
        for row in self.rows:
            runs = row.runs
            yield from ((row, column, runs[column.key]) for column in self.columns if column.key in runs)
