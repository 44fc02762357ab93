"""A finished table, as every output format receives it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from ltssl.leaderboard.metrics import Metric, Stat, main_stat
from ltssl.leaderboard.names import METHODS, PLUGINS, data_name, rank

MISSING = "–"
LABELS_MARK = "†"
SCHEDULE_MARK = "‡"
POOL_MARK = "§"
STEPS_MARK = "¶"

Kind = Literal["score", "improvement", "published"]


@dataclass
class Cell:
    """A mean, with the standard deviation over seeds for a score or a 95% interval for an improvement."""

    mean: float
    sd: float | None = None
    interval: tuple[float, float] | None = None
    best: bool = False


@dataclass
class Entry:
    """One row's results in one column. A stat that does not exist, such as an empty group, has no cell."""

    cells: dict[str, Cell]
    seeds: int | None = None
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
    """One protocol: the only place where results may be ranked. `unbalanced` describes its test set."""

    key: str
    data: str
    detail: str = ""
    protocol: str = ""
    unbalanced: bool = False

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
    """Methods by protocols, for one metric. `standing` says how it relates to the published protocol."""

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

    def facts_of(self, row: Row) -> list[str]:
        return row.facts or [""] * len(self.facts)

    @property
    def main(self) -> Stat:
        return main_stat(self.stats)

    @property
    def notes(self) -> list[str]:
        """What is printed under the table: how to read it, then what is particular to it."""
        return [self.legend, *self.remarks] if self.legend else self.remarks

    @cached_property
    def data(self) -> list[str]:
        return list(dict.fromkeys(data_name(column.data) for column in self.columns))

    @property
    def title(self) -> str:
        return f"{self.standing}: {self.metric.title} on {', '.join(self.data)}"

    @property
    def lines(self) -> list[Row]:
        return [line for row in self.rows for line in (row, *row.followers)]

    def heading(self, column: Column) -> str:
        """The column's title, without the data set's name where the table has only one."""
        return column.detail if column.detail and len(self.data) == 1 else column.title


def mark_best(table: Table) -> None:
    """Mark the best score of each column and stat, among two or more rows that read no labels."""
    rivals: dict[tuple[str, Stat], list[Cell]] = {}
    misleading = {(column.key, "avg") for column in table.columns if column.unbalanced}
    for row in table.rows:
        for key, entry in row.entries.items():
            for stat in (stat for stat in table.stats if (key, stat.key) not in misleading):
                if stat.better and stat.key in entry.cells and not row.uses_labels:
                    rivals.setdefault((key, stat), []).append(entry.cells[stat.key])
    for (_, stat), cells in rivals.items():
        scores = [stat.better * round(cell.mean, stat.digits) for cell in cells]
        top = max(scores)
        for cell, score in zip(cells, scores, strict=True):
            cell.best = len(cells) > 1 and score == top
