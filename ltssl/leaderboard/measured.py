"""Tables of any runs: one for each protocol, with a row for each recipe and its seeds averaged."""

from collections.abc import Sequence
from dataclasses import replace

from ltssl.formats.identity import starts_from_weights
from ltssl.formats.nested import flatten
from ltssl.leaderboard import captions, placing
from ltssl.leaderboard.frame import Result
from ltssl.leaderboard.metrics import TIME, Measure
from ltssl.leaderboard.names import apart, capitalised, data_name, in_order, is_own_data, method_order
from ltssl.leaderboard.notes import marks_of
from ltssl.leaderboard.placing import grouped
from ltssl.leaderboard.statistics import Runs, score
from ltssl.leaderboard.table import Row, Table


def measured_tables(results: Sequence[Result], metric: Measure, compare: bool = False) -> list[Table]:
    """Make the tables of one metric, with the longest training first."""
    results = [one for one in results if metric.value(one.record) is not None]
    if metric == TIME:
        results = [replace(one, column=one.column + captions.machine(one.record)) for one in results]
    groups = list(grouped(results if compare else with_starts(results), lambda one: one.table).values())
    groups.sort(key=lambda own: (-own[0].record["config"]["epochs"], own[0].table))
    tables = [_table(own, metric) for own in groups]
    protocols = [flatten(placing.shared_by_table(own[0].record, compare)) for own in groups]
    extras = apart([(table.title, table.setting) for table in tables], protocols, ending=2)
    for table, extra in zip(tables, extras, strict=True):
        table.setting += f"{extra}."
        if compare and table.facts:
            table.notes.append("The rows differ in the settings beside their names: it is no equal contest.")
    return tables


def with_starts(results: list[Result]) -> list[Result]:
    """Copy each frozen model into the tables of the runs from it. It keeps its own only beside others."""
    frozen = [one for one in results if placing.is_pretrained_model(one.record)]
    starts = grouped(frozen, lambda one: placing.start_of(one.record))
    copies = {}
    for run in results if starts else ():
        if starts_from_weights(run.record["config"]) and not placing.is_frozen(run.record):
            found = starts.get(placing.start_of(run.record), [])
            same = [one for one in found if placing.network_of(one.record) == placing.network_of(run.record)]
            for one in same or [one for one in found if one.row == found[0].row]:
                copies[id(one), run.table] = replace(one, table=run.table)
    copied = {source for source, _ in copies}
    needless = [
        table
        for table, own in grouped(results, lambda one: one.table).items()
        if len({one.row for one in own}) == 1 and all(id(one) in copied for one in own)
    ]
    return [one for one in results if one.table not in needless] + list(copies.values())


def _table(results: list[Result], metric: Measure) -> Table:
    records, rows = [one.record for one in results], rows_of(results)
    # Seeds say little of a small test set, and nothing of a frozen model.
    intervals = any(is_own_data(record) or placing.is_pretrained_model(record) for record in records)
    for row in rows:
        for column, own in grouped(row.results, lambda one: one.column).items():
            row.entries[column] = score(Runs(own, metric), intervals)
    columns = captions.columns(results, metric.shown(records), timed=metric == TIME)
    data = ", ".join(dict.fromkeys(data_name(column.data) for column in columns))
    table = Table(f"{capitalised(metric.title)} on {data}", columns, rows, name=metric.name)
    table.setting = captions.setting([runs.first for *_, runs in table.measured()], metric.key)
    return table


def rows_of(results: Sequence[Result]) -> list[Row]:
    """Make an empty row for each recipe, in order. Rows of one name show the keys in which they differ."""
    rows = [row_of(own[0].name, own) for own in grouped(results, lambda one: one.row).values()]
    # A selected row may have another setting in each column, which the notes give.
    recipes = [{} if row.results[0].chosen else flatten(placing.recipe_in_effect(row.record)) for row in rows]
    extras = apart([row.label for row in rows], recipes)
    facts = captions.facts([row.record for row in rows], [row.label for row in rows])
    trained = not all(placing.is_frozen(row.record) for row in rows)
    keys, places = sorted({key for recipe in recipes for key in recipe}), {}
    for row, recipe, extra, own in zip(rows, recipes, extras, facts, strict=True):
        settings = [in_order(recipe.get(key)) for key in keys], row.record["config"]["epochs"]
        places[id(row)] = method_order(row.method, row.plugins), row.label, settings
        row.label += (", frozen" if trained and placing.is_pretrained_model(row.record) else "") + extra
        row.facts = own
    return sorted(rows, key=lambda row: places[id(row)])


def row_of(label: str, results: list[Result]) -> Row:
    """Make an empty row with its results' method and plug-ins, and the marks of what they used."""
    config = results[0].record["config"]
    marks = {mark: meaning for one in results for mark, meaning in marks_of(one.record).items()}
    plugins = tuple(sorted(config["plugins"]))
    return Row(label, method=config["method"]["type"], plugins=plugins, marks=marks, results=results)
