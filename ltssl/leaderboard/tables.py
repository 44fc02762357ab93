"""From records and published figures to tables."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ltssl.errors import UserError, unknown
from ltssl.formats.loading import Found, Warn
from ltssl.leaderboard import gains, notes
from ltssl.leaderboard.benchmarks import Benchmark
from ltssl.leaderboard.frame import AS_THEY_ARE, Arrangement, frame_of
from ltssl.leaderboard.measured import measured_tables
from ltssl.leaderboard.metrics import HEADLINE, Measure, metrics_named, metrics_of
from ltssl.leaderboard.names import folded
from ltssl.leaderboard.placing import grouped
from ltssl.leaderboard.protocols import OWN_TABLES, own_table
from ltssl.leaderboard.published import add_beside, published_tables
from ltssl.leaderboard.ranking import ranked_table
from ltssl.leaderboard.table import Table


def benchmark_tables(
    found: Found,
    benchmarks: Iterable[Benchmark],
    asked: Arrangement = AS_THEY_ARE,
    warn: Warn = lambda _: None,
) -> list[Table]:
    """Make each benchmark's ranked table. `asked.columns` are ranked on their own."""
    chosen = [benchmark.only(asked.columns) for benchmark in benchmarks]
    results = frame_of(found, asked, warn, among=lambda record: any(it.columns_of(record) for it in chosen))
    tables = [ranked_table(benchmark, results) for benchmark in chosen]
    if asked.against is not None:
        gains.add_gains_against(tables, asked.against)
    return tables


def make_tables(
    found: Found,
    metrics: Iterable[str] = (HEADLINE,),
    asked: Arrangement = AS_THEY_ARE,
    warn: Warn = lambda _: None,
) -> list[Table]:
    """Make the measured tables of each metric, and then the papers' own."""
    results = frame_of(found, asked, warn)
    if found.records and not results and not found.papers:
        raise UserError(
            f"None of the {len(found.records)} records passes the filters. Loosen or remove them."
        )
    by_shape = grouped(results, lambda one: own_table(one.record))
    plain, papers = by_shape.pop(None, []), list({paper["name"]: paper for paper in found.papers}.values())
    papers.sort(key=lambda paper: (-len(paper["figures"]), paper["name"]))
    own = [Measure(name, name, (), headline=True) for name in OWN_TABLES if name in by_shape]
    wanted = metrics_named(metrics, metrics_of([one.record for one in plain], papers) + own, warn)

    tables = [
        table for one in wanted if one not in own for table in measured_tables(plain, one, asked.compare)
    ]
    if asked.against is not None:
        gains.add_gains_against(tables, asked.against)
    for table in tables:
        if asked.against is None:
            gains.add_usual_gains(table)
        gains.mark_best(table)
        add_beside(table, papers)
        table.notes += notes.remarks(table)
        table.legend = notes.legend(table, "cuts" if asked.pool_splits else "seeds")
    tables += [table for one in wanted if one in own for table in OWN_TABLES[one.key](by_shape[one.key])]
    tables += [
        table for paper in papers for one in wanted for table in published_tables(paper, one, asked.filters)
    ]
    if not tables:
        raise UserError("No record or published figure has such a score and passes the filters.")
    _choose_stats(tables, asked.columns)
    return tables


def _choose_stats(tables: Sequence[Table], names: Sequence[str]) -> None:
    """Keep the figures that `names` give by key or title, in that order. A table with none of them stays."""
    known: set[str] = set()
    for table in tables if names else ():
        for index, column in enumerate(table.columns):
            stats = {folded(name): stat for stat in column.stats for name in (stat.key, stat.title)}
            kept = dict.fromkeys(stats[folded(name)] for name in names if folded(name) in stats)
            table.columns[index] = replace(column, stats=tuple(kept) or column.stats)
            known |= stats.keys()
    for name in names:
        if folded(name) not in known:
            raise unknown("column", name, known)
