"""A finished table, as every output format receives it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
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
    """A mean, with its standard deviation over seeds and its 95% interval, where it has them."""

    mean: float
    sd: float | None = None
    interval: tuple[float, float] | None = None
    best: bool = False


@dataclass
class Entry:
    """One row's cells in one column, by stat. A stat that does not exist, as of an empty group, has none."""

    cells: dict[str, Cell]
    seeds: int | None = None
    source: str = ""  # of its intervals: seeds, cuts, images or both
    runs: "Runs | None" = None  # behind a measured score
    command: str = ""  # that reproduces its first seed, or that would measure it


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
    facts: list[str] = field(default_factory=list)  # under the table's `facts`
    kind: Literal["score", "improvement", "published", "count"] = "score"
    method: str = ""
    plugins: tuple[str, ...] = ()
    uses_labels: bool = False
    extra_data: bool = False
    more_steps: bool = False
    followers: list["Row"] = field(default_factory=list)
    base: "Row | None" = None  # what an improvement is over
    rank: int | None = None
    link: str = ""

    @property
    def shown(self) -> str:
        marks = {LABELS_MARK: self.uses_labels, POOL_MARK: self.extra_data, STEPS_MARK: self.more_steps}
        return " ".join([self.label, *(mark for mark, applies in marks.items() if applies)])

    @property
    def runs(self) -> dict[str, "Runs"]:
        return {column: entry.runs for column, entry in self.entries.items() if entry.runs}

    @property
    def record(self) -> dict[str, Any]:
        """Return the first record of a measured row."""
        return next(iter(self.runs.values())).first

    def cell(self, column: Column, stat: Stat) -> Cell | None:
        entry = self.entries.get(column.key)
        return entry.cells.get(stat.key) if entry else None


@dataclass
class Table:
    """Rows by columns. `facts` are the headings of cells of text, which stand before the figures.

    `legend` says how to read any such table, and `notes` what is particular to this one.
    """

    title: str
    columns: list[Column]
    rows: list[Row]
    setting: str = ""
    notes: list[str] = field(default_factory=list)
    legend: str = ""
    facts: list[str] = field(default_factory=list)
    heading: str = "Method"
    metric: str = ""  # its name for --metric
    kind: Literal["measured", "published", "benchmark"] = "measured"
    name: str = ""  # of a benchmark
    subject: str = ""  # its images, where its columns do not name them
    answer: str = ""  # to a benchmark's question
    counts: Row | None = None  # of the test images

    @property
    def lines(self) -> list[Row]:
        return [line for row in self.rows for line in (row, *row.followers)]

    def measured(self) -> Iterator[tuple[Row, Column, "Runs"]]:
        for row in self.rows:
            runs = row.runs
            yield from ((row, column, runs[column.key]) for column in self.columns if column.key in runs)
