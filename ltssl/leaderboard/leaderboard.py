"""From records and published figures to numbered tables.

On the way, a copy of a record may gain three keys that are never stored: the `file` that it was found in, the
user's `label` for its row, and its `cut` if cuts are pooled.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ltssl.errors import UserError, unknown
from ltssl.formats.gap import derive_gaps
from ltssl.formats.loading import Found, distinct
from ltssl.formats.record import Record
from ltssl.leaderboard import notes
from ltssl.leaderboard.commands import add_commands
from ltssl.leaderboard.comparison import STANDING, compared
from ltssl.leaderboard.filters import Filters
from ltssl.leaderboard.measured import explain_differences, measured_tables
from ltssl.leaderboard.metrics import DEFAULT, Metric, metrics_named
from ltssl.leaderboard.pooling import pooled
from ltssl.leaderboard.protocol_columns import PAPER
from ltssl.leaderboard.published import add_beside, published_tables
from ltssl.leaderboard.selection import choose, contest_of
from ltssl.leaderboard.table import Table
from ltssl.leaderboard.table1 import table1


@dataclass(frozen=True)
class Layout:
    """The flags of `ltssl leaderboard` that arrange its tables. `page` arranges them for the HTML page."""

    compare: bool = False
    pool_splits: bool = False
    select: bool = False
    names: Mapping[str, str] = field(default_factory=dict)
    page: bool = False


def make_tables(
    found: Found,
    metrics: Iterable[str] = DEFAULT,
    filters: Filters | None = None,
    whole_papers: bool = True,
    layout: Layout | None = None,
) -> list[Table]:
    """The measured tables of each metric, then the papers' own unless `whole_papers` is off."""
    filters, layout, wanted = filters or Filters(), layout or Layout(), metrics_named(metrics, found.records)
    records = distinct(found.records)
    if layout.page:
        records = [record | found.whereabouts(record) for record in records]
    kept = filters.records(_with_gaps(records, wanted))
    kept = list(map(pooled, kept)) if layout.pool_splits else kept
    choices = choose(kept) if layout.select else {}
    kept = [r for r in kept if not choices or choices[contest_of(r)].recipe == r["hashes"]["recipe"]]
    kept = _named(kept, layout.names)
    papers = list({paper["name"]: paper for paper in found.papers}.values())
    papers.sort(key=lambda paper: (paper["name"] != "S²LA", paper["name"]))

    by_metric = []
    for metric in wanted:
        drafts = measured_tables(kept, metric)
        for draft in drafts:
            for paper in papers:
                add_beside(draft, paper)
            if layout.page and not layout.pool_splits:
                add_commands(draft, records)
        by_metric.append(compared(drafts) if layout.compare else drafts)
    tables = [draft.table for drafts in by_metric for draft in drafts]
    for paper in papers if whole_papers else ():
        own = [table for metric in wanted for table in published_tables(paper, metric, filters)]
        if layout.page and own and paper["name"] == "S²LA":
            own[0].wanted = table1(paper, records)
        tables += own
    if not tables:
        raise _nothing_to_show(records, kept, wanted)
    if layout.page:  # it opens on what can be compared with the papers
        tables.sort(key=lambda table: (table.standing not in (PAPER, STANDING), not table.published))
    numbers = {id(table): number for number, table in enumerate(tables, 1)}
    for drafts in by_metric:
        if not layout.compare:
            explain_differences(drafts, [numbers[id(draft.table)] for draft in drafts])
        for draft in drafts:
            draft.table.remarks += notes.marks(draft) + notes.chosen_settings(draft, choices)
    for table in tables:
        table.legend = notes.legend(table, "cuts" if layout.pool_splits and not table.published else "seeds")
    return tables


def _named(records: list[Record], names: Mapping[str, str]) -> list[Record]:
    """With the `label` that the user gave a run's name or the start of a recipe hash."""

    def row_of(record: Record) -> tuple[str, str]:  # all of timm's pretrained models have one recipe
        return record["hashes"]["recipe"], "" if record["config"]["epochs"] else record["config"]["name"]

    labels: dict[tuple[str, str], str] = {}
    for given, label in names.items():
        found = [record for record in records if record["config"]["name"] == given]
        found = found or [record for record in records if record["hashes"]["recipe"].startswith(given)]
        if not found:
            raise unknown("run or recipe hash for --name:", given, {r["config"]["name"] for r in records})
        labels |= dict.fromkeys(map(row_of, found), label)
    return [r | {"label": labels[row_of(r)]} if row_of(r) in labels else r for r in records]


def _with_gaps(records: list[Record], metrics: Sequence[Metric]) -> list[Record]:
    return (
        records + derive_gaps(records)
        if any(metric.name.startswith("gap") for metric in metrics)
        else records
    )


def _nothing_to_show(records: list[Record], kept: list[Record], wanted: Sequence[Metric]) -> UserError:
    if not kept:
        return UserError(
            f"None of the {len(records)} records passes the filters. Loosen or remove them."
            if records
            else "No published figure has that metric and passes the filters. Try --metric all alone."
        )
    held = [metric.name for metric in metrics_named(["all"], kept) if any(map(metric.read, kept))]
    remedy = f" Choose --metric from: {', '.join(held)}." if held else ""
    if any(metric.name.startswith("gap") for metric in wanted):
        remedy += " A gap needs a run with data.profile=balanced, of the same size and seed."
    return UserError(f"No record has the metric {' or '.join(metric.name for metric in wanted)}.{remedy}")
