"""A finished table, as every output format receives it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from ltssl.leaderboard.metrics import Metric, Stat, main_stat
from ltssl.leaderboard.names import METHODS, PLUGINS, capitalised, data_name, rank

MISSING = "–"
LABELS_MARK = "†"
SCHEDULE_MARK = "‡"
POOL_MARK = "§"
STEPS_MARK = "¶"

Kind = Literal["score", "improvement", "published", "count"]


@dataclass
class Cell:
    """A mean, with its standard deviation over seeds and its 95% interval, where it has them."""

    mean: float
    sd: float | None = None
    interval: tuple[float, float] | None = None
    best: bool = False


@dataclass
class Entry:
    """One row's results in one column. A stat that does not exist, such as an empty group, has no cell."""

    cells: dict[str, Cell]
    seeds: int | None = None
    source: str = ""  # of its intervals: seeds, cuts, images or both
    protocol: str = ""
    command: str = ""  # that reproduces its first seed


@dataclass(frozen=True)
class Wanted:
    """A published figure, what was measured for it over `seeds`, and the command that measures it."""

    published: float
    measured: float | None
    seeds: int
    command: str


@dataclass(frozen=True)
class Column:
    """One set of images and one evaluation: the only place where results are ranked."""

    key: str
    data: str
    detail: str = ""
    unbalanced: bool = False  # its test set

    @property
    def title(self) -> str:
        return f"{data_name(self.data)} {self.detail}".strip()


@dataclass
class Row:
    """A recipe's scores. `followers` (improvements, published figures) stand under it, unranked."""

    label: str
    method: str
    plugins: tuple[str, ...]
    kind: Kind = "score"
    recipe: str = ""
    base: str = ""
    uses_labels: bool = False
    entries: dict[str, Entry] = field(default_factory=dict)
    followers: list["Row"] = field(default_factory=list)
    variant: str | None = None  # as published figures name it
    extra_data: bool = False
    more_steps: bool = False
    schedule_changes: list[str] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)  # under the table's `facts`
    key: str = ""
    start: bool = False  # the frozen model that the table's runs start from

    @property
    def shown(self) -> str:
        labelled = self.uses_labels and self.kind != "improvement"
        marks = {LABELS_MARK: labelled, POOL_MARK: self.extra_data, STEPS_MARK: self.more_steps}
        return " ".join([self.label, *(mark for mark, applies in marks.items() if applies)])

    @property
    def order(self) -> tuple[tuple[int, str], list[tuple[int, str]]]:
        return rank(self.method, METHODS), [rank(plugin, PLUGINS) for plugin in self.plugins]

    def cell(self, column: Column, stat: Stat) -> Cell | None:
        entry = self.entries.get(column.key)
        return entry.cells.get(stat.key) if entry else None

    def number(self, value: float, stat: Stat) -> str:
        if self.kind == "count":
            return f"{value:,.0f}"
        return f"{value:{'+' if self.kind == 'improvement' else ''}z.{stat.digits}f}"

    def interval(self, cell: Cell | None, stat: Stat) -> str:
        if cell is None or cell.interval is None:
            return ""
        return "[{}, {}]".format(*(f"{end:z.{stat.digits}f}" for end in cell.interval))

    def seeds(self, column: Column) -> str:
        entry = self.entries.get(column.key)
        return "" if entry is None or entry.seeds is None else str(entry.seeds)


@dataclass
class Table:
    """Methods by protocols, for one metric.

    `standing` and `caveat` say how it relates to the published protocol, and `details` which keys differ.
    `apart` tells it from tables of the same subject.
    """

    metric: Metric
    stats: tuple[Stat, ...]
    standing: str
    setting: str
    columns: list[Column]
    rows: list[Row]
    published: bool = False
    remarks: list[str] = field(default_factory=list)
    legend: str = ""
    facts: list[str] = field(default_factory=list)  # the headings of columns of text, before the numbers
    wanted: dict[str, dict[str, Wanted]] = field(default_factory=dict)
    caveat: str = ""
    details: str = ""
    apart: list[str] = field(default_factory=list)
    counts: Row | None = None  # of the test images

    def facts_of(self, row: Row) -> list[str]:
        return row.facts or [""] * len(self.facts)

    @property
    def main(self) -> Stat:
        return main_stat(self.stats)

    @cached_property
    def bars(self) -> Literal["interval", "sd", ""]:
        """What a chart draws around every score, so that all its bars mean the same."""
        cells = [cell for row in self.rows for entry in row.entries.values() for cell in entry.cells.values()]
        return (
            "interval" if any(cell.interval for cell in cells) else "sd" if any(c.sd for c in cells) else ""
        )

    def bar(self, cell: Cell) -> tuple[float, float]:
        spread = cell.sd if cell.sd and self.bars == "sd" else 0
        return cell.interval or (cell.mean - spread, cell.mean + spread)

    @property
    def notes(self) -> list[str]:
        """What is printed under the table: how to read it, then what is particular to it."""
        return [self.legend, *self.remarks] if self.legend else self.remarks

    @cached_property
    def data(self) -> list[str]:
        return list(dict.fromkeys(data_name(column.data) for column in self.columns))

    @property
    def subject(self) -> str:
        return f"{self.metric.title} on {', '.join(self.data)}"

    @property
    def title(self) -> str:
        text = self._subject_beside(self.standing)
        return f"{self.standing}: {text}" if self.standing else capitalised(text)

    @property
    def subtitle(self) -> str:
        return " ".join(filter(None, (self.setting, self.caveat, self.details)))

    @property
    def caption(self) -> str:
        """For a paper, whose readers have no use for the standing or the keys."""
        title = self.title if self.published else capitalised(self._subject_beside(self.setting))
        return f"{title}. {self.setting}".strip()

    def _subject_beside(self, said: str) -> str:
        apart = ", ".join(phrase for phrase in self.apart if phrase.lower() not in said.lower())
        return f"{self.subject} ({apart})" if apart else self.subject

    @property
    def lines(self) -> list[Row]:
        return [line for row in self.rows for line in (row, *row.followers)]

    def heading(self, column: Column) -> str:
        """The column's title, without the data set's name where the table has only one."""
        return column.detail if column.detail and len(self.data) == 1 else column.title
