"""From records and published figures to tables.

On the way, a copy of a record gains keys that are never stored: a function that reads its `predictions`, the
`file` that it was found in, its `cut` if cuts are pooled, and the `names`, `label` and `start` that name it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ltssl.errors import UserError
from ltssl.formats.gap import derive_gaps
from ltssl.formats.loading import Found, Warn, distinct
from ltssl.formats.record import Record
from ltssl.leaderboard import captions, gains, notes
from ltssl.leaderboard.budget import BUDGET, budget_tables, is_budget
from ltssl.leaderboard.commands import add_commands
from ltssl.leaderboard.filters import Filters
from ltssl.leaderboard.measured import measured_tables
from ltssl.leaderboard.metrics import HEADLINE, Metric, metrics_named, metrics_of, wants_gaps
from ltssl.leaderboard.pooling import pooled
from ltssl.leaderboard.published import add_beside, published_tables
from ltssl.leaderboard.renaming import renamed, with_starts
from ltssl.leaderboard.selection import choose, contest_of
from ltssl.leaderboard.table import Table
from ltssl.leaderboard.table1 import table1


@dataclass(frozen=True)
class Layout:
    """The flags of `ltssl leaderboard` that arrange its tables. `page` adds what the HTML page shows."""

    compare: bool = False
    pool_splits: bool = False
    select: bool = False
    names: Mapping[str, str] = field(default_factory=dict)
    against: str | None = None
    page: bool = False


def make_tables(
    found: Found,
    metrics: Iterable[str] = (HEADLINE,),
    filters: Filters | None = None,
    whole_papers: bool = True,
    layout: Layout | None = None,
    warn: Warn = lambda problem: None,
) -> list[Table]:
    """The measured tables of each metric, then the papers' own unless `whole_papers` is off."""
    filters, layout, metrics = filters or Filters(), layout or Layout(), list(metrics)
    records = [
        record | found.predictions(record, warn) | (found.whereabouts(record) if layout.page else {})
        for record in distinct(found.records)
    ]
    gaps = derive_gaps(records) if wants_gaps(metrics) else []
    papers = list({paper["name"]: paper for paper in found.papers}.values())
    papers.sort(key=lambda paper: (paper["name"] != "S²LA", paper["name"]))
    known = metrics_of([record for record in records + gaps if not is_budget(record)], papers)
    wanted = metrics_named(metrics, known + [BUDGET] * any(map(is_budget, records)), warn)

    kept = filters.records(with_starts(records + gaps))
    kept = list(map(pooled, kept)) if layout.pool_splits else kept
    choices = choose(kept) if layout.select else {}
    kept = [r for r in kept if not choices or choices[contest_of(r)].recipe == r["hashes"]["recipe"]]
    kept = renamed(kept, layout.names)

    drafts = [draft for metric in wanted for draft in measured_tables(kept, metric, layout.compare)]
    if layout.against is not None:
        gains.add_gains_against(drafts, layout.against)
    for draft in drafts:
        if layout.against is None:
            gains.add_usual_gains(draft)
        gains.mark_best(draft)
        for paper in papers:
            add_beside(draft, paper)
        if layout.page and not layout.pool_splits:
            add_commands(draft, records)
        draft.table.remarks += notes.marks(draft) + notes.chosen_settings(draft, choices)
    tables = [draft.table for draft in drafts]
    captions.tell_apart(tables, [draft.records for draft in drafts])
    for paper in papers if whole_papers else ():
        own = [table for metric in wanted for table in published_tables(paper, metric, filters)]
        if layout.page and own and paper["name"] == "S²LA":
            own[0].wanted = table1(paper, records)
        tables += own
    for table in tables:
        table.legend = notes.legend(table, "cuts" if layout.pool_splits and not table.published else "seeds")
    tables[len(drafts) : len(drafts)] = budget_tables(kept) if BUDGET in wanted else []
    if not tables:
        raise _nothing_to_show(records, kept, wanted)
    return tables


def _nothing_to_show(records: list[Record], kept: list[Record], wanted: Sequence[Metric]) -> UserError:
    if not kept:
        return UserError(
            f"None of the {len(records)} records passes the filters. Loosen or remove them."
            if records
            else "No published figure has that metric and passes the filters. Try --metric all alone."
        )
    held = [metric.name for metric in metrics_of(kept)]
    remedy = f" Choose --metric from: {', '.join(held)}." if held else ""
    asked = " or ".join(metric.name for metric in wanted)
    return UserError((f"No record has the metric {asked}." if asked else "No record has a score.") + remedy)
