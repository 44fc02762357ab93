"""A benchmark's one table: its rows ranked by their mean over the columns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean, median
from typing import Any

from ltssl.errors import UserError, unknown
from ltssl.formats.identity import budget_of
from ltssl.formats.nested import flatten
from ltssl.formats.record import Record
from ltssl.formats.reported import built_in_papers
from ltssl.leaderboard import captions, notes, published
from ltssl.leaderboard.benchmarks import Benchmark
from ltssl.leaderboard.frame import Result
from ltssl.leaderboard.measured import row_of
from ltssl.leaderboard.metrics import CLASS_MEAN
from ltssl.leaderboard.names import KNOWN, apart, model_name, tested_data, varying
from ltssl.leaderboard.placing import (
    fits_all_labels,
    grouped,
    is_frozen,
    is_pretrained_model,
    recipe_in_effect,
)
from ltssl.leaderboard.statistics import Runs, margin, score
from ltssl.leaderboard.table import LABELS_MARK, Cell, Column, Entry, Row, Stat, Table

MEAN, FEW = replace(CLASS_MEAN, title="Mean", digits=1), Stat("few", "Rarest third", digits=1)
OVERALL = Column("(mean)", "", (MEAN, FEW), detail="mean")
_MINUTES = Column("(cost)", "", (Stat("cost", "Minutes", -1, 0),), detail="minutes")
_PARAMETERS = Column("(cost)", "", (Stat("cost", "Parameters (M)", -1, 0),), detail="million parameters")
_ONE_SETTING = ("method", "plugins", "revisions")  # an entry keeps these in all its columns


def ranked_table(benchmark: Benchmark, frame: Sequence[Result]) -> Table:
    """Make the benchmark's table from those results that fit it."""
    results = [replace(one, column=key) for one in frame for key in benchmark.columns_of(one.record)]
    by_column = grouped(results, lambda one: one.column)
    columns = [_column(benchmark, key, by_column.get(key, [])) for key in benchmark.tasks]
    trained = not all(is_frozen(one.record) for one in results)
    rows = [_row(benchmark, label, own) for label, own in _labelled(results, benchmark, trained).items()]

    allowed = {LABELS_MARK} if benchmark.allow_labels else set()
    rivals = [row for row in rows if row.marks.keys() <= allowed]
    counted = _counted(rivals, list(benchmark.tasks))
    for row in rows:
        _add_mean(row, counted)
    margins = _rank([row for row in rivals if OVERALL.key in row.entries], counted)
    rows.sort(key=lambda row: (row.rank is None, OVERALL.key not in row.entries, -_mean(row), row.label))

    table = Table(benchmark.title, [OVERALL, *columns], rows, benchmark.question, kind="benchmark")
    table.name, table.answer = benchmark.name, _answer(benchmark, rivals, counted)
    table.notes = [_trust(table, margins), *notes.remarks(table)] if rows else []
    legend = [benchmark.rules, _add_minutes(table)]
    if rows and not trained:
        table.heading = "Model"
        _add_parameters(table)
    if any(row.rank is None for row in rows):
        legend.append(
            "A row has no rank if it is incomplete, or used labels, images or steps beyond the rules."
        )
    table.legend = " ".join(filter(None, legend))
    if benchmark.published:
        _add_published(table, benchmark, *benchmark.published)
    return table


def _column(benchmark: Benchmark, key: str, results: Sequence[Result]) -> Column:
    task, records = benchmark.tasks[key], [one.record for one in results]
    probed = not all(fits_all_labels(record, task.metric) for record in records)
    for split in ("train", "test", "probe") if probed else ("train", "test"):
        if len(seen := {tested_data(record)["fingerprints"][split] for record in records}) > 1:
            raise UserError(
                f"Runs on different images fit the column {key} of {benchmark.name}. Add the key "
                f"'images.{split}' to its `fixed`, with one of {', '.join(sorted(map(str, seen)))}."
            )
    data = records[0]["data"]["name"] if records else task.fixed.get("data.type", key)
    ratio = captions.ratio_of(records[0]) if records else task.ratio
    return Column(key, "", (replace(MEAN, title=task.title),), data, task.title, ratio)


def _labelled(results: Sequence[Result], benchmark: Benchmark, trained: bool) -> dict[str, list[Result]]:
    """Group the results by row. Views, optimizers and evaluations may suit each data set, so they split a
    row only where they differ within one column."""
    rows: dict[str, list[Result]] = {}
    for name, own in grouped(results, lambda one: _name(one, benchmark, trained)).items():
        flats = [_settings(one, benchmark.tasks[one.column].metric) for one in own]
        keys = {key for key in varying(flats) if key.startswith(_ONE_SETTING)}
        for pairs in grouped(zip(own, flats, strict=True), lambda pair: pair[0].column).values():
            keys.update(varying([flat for _, flat in pairs]))
        extras = apart([name] * len(own), [{key: flat.get(key) for key in keys} for flat in flats])
        for one, extra in zip(own, extras, strict=True):
            rows.setdefault(name + extra, []).append(one)
    return rows


def _settings(one: Result, metric: str) -> dict[str, Any]:
    """Give all that may change a result's score, but the precision of its features and any tuned setting."""
    budget, settings = budget_of(one.record), one.record["evaluator"]["settings"]
    if is_frozen(one.record):
        budget |= {"epochs": None, "batch_size": None}
    scoring = settings.get(metric, settings) | {"precision": None}  # the metric's own, if it has a section
    recipe = {} if one.chosen else recipe_in_effect(one.record)
    return flatten(recipe | {"budget": budget, "evaluation": scoring})


def _name(one: Result, benchmark: Benchmark, trained: bool) -> str:
    """Name a row without the starting weights, if the benchmark fixes them."""
    if is_pretrained_model(one.record):
        title = KNOWN.get(("model", one.name), {}).get("title", one.name)
        return f"The start: {title}" if trained else title
    return one.method if benchmark.tasks[one.column].fixed.get("backbone.name") else one.name


def _row(benchmark: Benchmark, label: str, results: list[Result]) -> Row:
    row = replace(row_of(label, results), link=_paper(results[0].record))
    for key, own in grouped(results, lambda one: one.column).items():
        metric = benchmark.tasks[key].measure(own[0].record)
        assert metric is not None
        row.entries[key] = score(Runs(own, metric), intervals=True)
    return row


def _paper(record: Record) -> str:
    """Find the paper of a row's plug-in, or else of its method or model."""
    config, outside = record["config"], record["environment"].get("components", {})
    parts = [*(("plugin", name) for name in sorted(config["plugins"])), ("method", config["method"]["type"])]
    for kind, name in [("model", model_name(record) or "")] if is_frozen(record) else parts:
        link = outside.get(f"{kind}.{name}", KNOWN.get((kind, name), {})).get("paper")
        if isinstance(link, str) and link.startswith("https://"):
            return link
    return ""


def _counted(rivals: Sequence[Row], columns: list[str]) -> list[str]:
    """Choose the columns to rank on: the most that half of the rows have, which in the end is all."""

    def merit(keys: list[str]) -> tuple[float, ...]:
        having = sum(row.runs.keys() >= set(keys) for row in rivals)
        return min(having, len(rivals) / 2), len(keys), having

    offered = [[key for key in columns if key in row.runs] for row in rivals]
    return max([columns, *([key] for key in columns), *sorted(offered)], key=merit)


def _add_mean(row: Row, counted: Sequence[str]) -> None:
    if all(key in row.entries for key in counted):
        cells = {stat.key: [row.entries[key].cells.get(stat.key) for key in counted] for stat in (MEAN, FEW)}
        means = {key: Cell(fmean(c.mean for c in own if c)) for key, own in cells.items() if all(own)}
        row.entries[OVERALL.key] = Entry(means)


def _mean(row: Row) -> float:
    """Give a row's mean over the counted columns, or else over those that it has."""
    keys = [OVERALL.key] if OVERALL.key in row.entries else row.runs
    return fmean(row.entries[key].cells[MEAN.key].mean for key in keys)


def _rank(rows: list[Row], counted: Sequence[str]) -> list[float]:
    """Rank the rows, and return the margin that each was held to.

    A row shares the rank of the last leader unless it trails by more than the 95% margin of their difference.
    """
    margins, leader = [], None
    for place, row in enumerate(sorted(rows, key=lambda row: -_mean(row)), 1):
        if leader:
            margins.append(_margin(leader.runs, row.runs, counted))
        if not leader or _mean(leader) - _mean(row) > margins[-1]:
            leader, row.rank = row, place
        row.rank = leader.rank
    return margins


def _margin(ours: Mapping[str, Runs], theirs: Mapping[str, Runs], counted: Sequence[str]) -> float:
    """Combine the columns' margins. Those on one test set may err together, so they add up in full."""
    tests = grouped(counted, lambda key: tested_data(ours[key].first)["fingerprints"]["test"])
    sums = [sum(margin(ours[key], theirs[key]) for key in keys) for keys in tests.values()]
    return math.hypot(*sums) / len(counted)


def _add_minutes(table: Table) -> str:
    """Add the minutes of training, and say where. Times compare only on one machine and set of images, so
    all are from those on which the most rows were timed, and then by the fewest versions of the code. Other
    jobs slow a run, so the shortest counts."""

    def merit(own: list[tuple[str, str, Row, Record]]) -> tuple[int, int]:
        commits = {str(record["environment"].get("commit")) for *_, record in own}
        return len({row.label for _, _, row, _ in own}), -len(commits)

    timed = [
        (column.detail, captions.machine(one.record), row, one.record)
        for row, column, runs in table.measured()
        for one in runs.results
        if one.record["time"]["train_seconds"]
    ]
    if not timed:
        return ""
    kept = max(grouped(timed, lambda one: one[:2]).values(), key=merit)
    for row in table.rows:
        if seconds := [record["time"]["train_seconds"] for _, _, other, record in kept if other is row]:
            row.entries[_MINUTES.key] = Entry({"cost": Cell(min(seconds) / 60)})
        elif is_frozen(row.record):
            row.entries[_MINUTES.key] = Entry({"cost": Cell(0)})
    table.columns.append(_MINUTES)
    return f"Minutes are the shortest training on {kept[0][0]} ({kept[0][1]})."


def _add_parameters(table: Table) -> None:
    """Add the sizes of frozen models, whose times a cache of features would hide."""
    for row in table.rows:
        known = KNOWN.get(("model", model_name(row.record) or ""), {})
        if count := row.record["environment"].get("parameters") or known.get("parameters"):
            row.entries[_PARAMETERS.key] = Entry({"cost": Cell(float(count) / 1e6)})
    table.columns.append(_PARAMETERS)


def _answer(benchmark: Benchmark, rows: Sequence[Row], counted: Sequence[str]) -> str:
    """Answer the benchmark's question in a few sentences, as far as the ranked rows can."""

    def scores(row: Row) -> str:
        cells = row.entries[OVERALL.key].cells
        few = f" and {cells[FEW.key].mean:.1f}% on the rarest third" if FEW.key in cells else ""
        return f"{cells[MEAN.key].mean:.1f}% over all classes{few}"

    if not (ranked := sorted((row for row in rows if row.rank), key=lambda row: -_mean(row))):
        return "No row is complete yet." if rows else "This table has no measured run yet."
    said = [f"{ranked[0].label} scores highest, with {scores(ranked[0])}."]
    if ties := sum(row.rank == 1 for row in ranked[1:]):
        others = "the next row" if ties == 1 else f"the next {ties} rows"
        said.append(f"The intervals cannot separate it from {others}.")
    if not is_frozen(ranked[0].record):
        said += [
            f"Without training, the network has {scores(row)}." for row in ranked if is_frozen(row.record)
        ][:1]
    if len(counted) < len(benchmark.tasks):
        *first, last = (benchmark.tasks[key].title for key in counted)
        titles = f"{', '.join(first)} and {last}" if first else last
        said.append(f"So far, ranks and means are of {titles} alone.")
    for key, task in benchmark.tasks.items():
        scored = [(row.entries[key].cells[MEAN.key].mean, row) for row in rows if key in row.runs]
        mean, best = max(scored, key=lambda pair: pair[0], default=(0, ranked[0]))
        if best.rank is None:
            said.append(
                f"On {task.title} the highest score is {mean:.1f}%, of the incomplete row {best.label}."
            )
    return " ".join(said)


def _trust(table: Table, margins: Sequence[float]) -> str:
    seeds = sorted({len(set(runs.seeds)) for *_, runs in table.measured()})
    counts = f"{seeds[0]} to {seeds[-1]} seeds" if seeds[1:] else f"{seeds[0]} seeds"
    said = f"Scores are class means in percent, from {'one seed' if seeds == [1] else counts}"
    if not margins:
        return f"{said}."
    said += f", and 95% intervals cannot separate rows less than about {median(margins):.1f} points apart"
    lone = any(len(set(runs.seeds)) == 1 and not runs.fixed for *_, runs in table.measured())
    return said + ("; between rows of one seed each, they omit its effect." if lone else ".")


def _add_published(table: Table, benchmark: Benchmark, name: str, number: int | str) -> None:
    """Put each of a paper's rows under the measured one, or else at the end."""
    papers = {paper["name"]: paper for paper in built_in_papers()}
    if name not in papers:
        raise unknown("paper", name, papers)
    placed = [
        (column, figure)
        for figure in papers[name]["figures"]
        for column, task in benchmark.tasks.items()
        if (figure["table"], figure["data"], figure.get("ratio"))
        == (number, task.fixed.get("data.type"), task.ratio)
    ]
    measured = {published.key_of(row.record): row for row in reversed(table.rows)}
    for key, line in published.published_rows(placed).items():
        for entry in line.entries.values():
            entry.cells[MEAN.key] = entry.cells["avg"]  # papers test on balanced sets
        _add_mean(line, list(benchmark.tasks))
        (measured[key].followers if key in measured else table.rows).append(line)
    table.notes.append(published.credit(papers[name], number))
