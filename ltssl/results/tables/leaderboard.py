"""From records and published figures to numbered tables."""

from collections.abc import Iterable, Sequence

from ltssl.errors import UserError
from ltssl.results.stored.gap import derive_gaps
from ltssl.results.stored.loading import Found, distinct
from ltssl.results.stored.record import Record
from ltssl.results.tables.filters import Filters
from ltssl.results.tables.measured import explain_differences, measured_tables
from ltssl.results.tables.metrics import CLASS_MEAN, DEFAULT, Metric, metrics_named
from ltssl.results.tables.published import add_beside, published_tables
from ltssl.results.tables.table import LABELS_MARK, MISSING, Table


def make_tables(
    found: Found,
    metrics: Iterable[str] = DEFAULT,
    filters: Filters | None = None,
    whole_papers: bool = True,
) -> list[Table]:
    """The measured tables of each metric, then the papers' own unless `whole_papers` is off."""
    filters, wanted = filters or Filters(), metrics_named(metrics, found.records)
    records = distinct(found.records)
    kept = filters.records(_with_gaps(records, wanted))
    papers = list({paper["name"]: paper for paper in found.papers}.values())

    tables: list[Table] = []
    for metric in wanted:
        drafts = measured_tables(kept, metric)
        explain_differences(drafts, len(tables) + 1)
        for draft in drafts:
            for paper in papers:
                add_beside(draft, paper)
            tables.append(draft.table)
    if whole_papers:
        tables += [
            table
            for paper in papers
            for metric in wanted
            for table in published_tables(paper, metric, filters)
        ]
    if not tables:
        raise _nothing_to_show(records, kept, wanted)
    for table in tables:
        table.legend = _legend(table)
    return tables


def _with_gaps(records: list[Record], metrics: Sequence[Metric]) -> list[Record]:
    return (
        records + derive_gaps(records)
        if any(metric.name.startswith("gap") for metric in metrics)
        else records
    )


def _legend(table: Table) -> str:
    lines = table.lines
    entries = [entry for row in lines for entry in row.entries.values()]
    cells = [cell for entry in entries for cell in entry.cells.values()]
    words = []
    if not table.published:
        words.append("n is the number of seeds.")
    if any(cell.sd is not None for cell in cells):
        words.append("± is the standard deviation over seeds.")
    if CLASS_MEAN in table.stats:
        words.append(
            "Class mean weighs every class equally. Avg weighs every test image equally, so on an unbalanced "
            "test set it favours the large classes, and is not ranked."
        )
    if any(stat.key == "group_std" for stat in table.stats):
        words.append("Std is the standard deviation of Many, Medium and Few.")
    if not table.published and any(row.kind == "improvement" for row in lines):
        words.append("Improv. is the mean gain over the base on the seeds that both have.")
    if any(cell.interval for cell in cells):
        words.append("Its 95% interval is paired by seed.")
    if any(stat.key not in entry.cells for entry in entries for stat in table.stats):
        words.append(f"{MISSING} is a value that does not exist, such as that of an empty group.")
    if any(row.uses_labels for row in lines):
        words.append(f"{LABELS_MARK} reads labels in pre-training, and is never marked best.")
    if any(row.uses_labels and (row.method == "external" or "given weights" in row.label) for row in lines):
        words.append("Weights from elsewhere count as doing so, unless they were declared label-free.")
    return " ".join(words)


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
