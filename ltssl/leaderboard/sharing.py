"""The shared folder of records, and the page that shows its tables."""

from dataclasses import replace
from pathlib import Path

from ltssl.errors import UserError
from ltssl.files import write_text
from ltssl.formats.documents import read_json
from ltssl.formats.loading import Found, Paths, as_paths, files_under, find, no_records
from ltssl.formats.metrics import accuracies
from ltssl.formats.nested import digest
from ltssl.formats.predictions import read_predictions, write_predictions
from ltssl.formats.record import Record, read_record, record_name, write_record
from ltssl.formats.reported import built_in_papers
from ltssl.leaderboard.gains import OVER_START
from ltssl.leaderboard.leaderboard import make_tables
from ltssl.leaderboard.metrics import HEADLINE
from ltssl.leaderboard.outputs import render
from ltssl.leaderboard.placing import is_frozen
from ltssl.leaderboard.table import Table

FOLDER = Path("benchmarks/results")
BEGIN, END = "<!-- tables: written by `ltssl share` -->", "<!-- end of tables -->"
PAGE = Path("docs/benchmarks/results.md")
# The page has the main metric of each evaluation. `ltssl leaderboard` shows the others.
METRICS = (HEADLINE, "finetune", "transfer", "gap", "linear_sgd", "svm", "label_budget")


def _refuse(problem: str) -> None:
    raise UserError(f"{problem} Nothing was shared.")


def share(paths: Paths, folder: Path = FOLDER) -> list[Path]:
    """Copy every record under `paths` into `folder`, or none if one is bad. Returns the new files."""
    paths = as_paths(paths)
    found = find(paths, warn=_refuse)
    if not found.records:
        raise no_records(paths)
    new, starts = {}, {_result(record) for record in _readable(folder).records}
    for record in found.records:
        if is_frozen(record) and _result(record) in starts:  # every run from one model holds its start
            continue
        starts.add(_result(record))
        file = found.files[id(record)]
        stored = read_json(file)  # as written, in any version
        if not (path := folder / record_name(stored)).exists():
            new[path] = stored, record, read_predictions(record, file)
    for path, (stored, record, predictions) in new.items():
        if predictions:  # the names of a user's files stay private
            write_predictions(replace(predictions, names=None), record, path)
        write_record(stored, path)
    return list(new)


def _readable(folder: Path) -> Found:
    return find(folder if folder.is_dir() else [], warn=lambda _: None)


def _result(record: Record) -> str:
    return digest([record["hashes"], record["config"]["seed"], record["metrics"]])


def page_of(folder: Path) -> Path | None:
    """The page of results, if `folder` is the benchmarks/results of a checkout."""
    folder = folder.resolve()
    page = folder.parent.parent / PAGE
    return page if folder.parts[-2:] == FOLDER.parts and page.is_file() else None


def update_page(folder: Path, page: Path) -> None:
    write_text(page, _current_page(find(folder if folder.exists() else []), page))


def _brief(table: Table) -> Table:
    """Without notes and plug-ins' gains, and with the spread of a score's main figure alone."""
    table.stats = tuple(stat for stat in table.stats if stat.key != "group_std")
    table.legend, table.remarks, table.details, table.counts = "", [], "", None
    for row in table.rows:
        row.followers = [one for one in row.followers if one.kind == "published" or one.label == OVER_START]
        for entry in row.entries.values():
            for key in entry.cells.keys() - {table.main.key}:
                entry.cells[key].sd = entry.cells[key].interval = None
    return table


def _current_page(found: Found, page: Path) -> str:
    before, begin, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    _, end, after = rest.partition(END)
    if not (begin and end):
        raise UserError(f"{page} has lost its markers. Put the lines {BEGIN} and {END} where the tables go.")
    tables = "No records have been shared.\n"
    if any(map(accuracies, found.records)):
        found.papers = list(built_in_papers())
        tables = render([_brief(table) for table in make_tables(found, METRICS, whole_papers=False)])
    return f"{before}{BEGIN}\n\n{tables}\n{END}{after}"


def check(folder: Path = FOLDER) -> int:
    """Count the shared records, or raise a `UserError` that lists all that is wrong with them."""
    page = page_of(folder)
    if not folder.is_dir() and page is None:
        raise UserError(f"There is no folder {folder}. Run this in a checkout, or name the folder with --to.")
    problems, files = [], list(files_under(folder, "*.json"))
    for file in files:
        try:
            read_record(file)
        except UserError as error:
            problems.append(str(error))
            continue
        name = record_name(read_json(file))
        if file != folder / name:
            problems.append(
                f"{file} was edited, renamed or moved: its content belongs in {folder / name}. "
                "Remove it and share the run again."
            )
    if page and _current_page(_readable(folder), page) != page.read_text(encoding="utf-8"):
        problems.append(f"The tables in {page} are out of date. Run `ltssl share` to write them again.")
    if problems:
        raise UserError("\n".join(problems))
    return len(files)
