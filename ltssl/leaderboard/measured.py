"""Tables of any runs: one for each protocol, with a row for each recipe and its seeds averaged."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ltssl.formats.identity import starts_from_weights
from ltssl.formats.nested import canonical, flatten
from ltssl.leaderboard import captions, placing
from ltssl.leaderboard.frame import Result, grouped
from ltssl.leaderboard.metrics import TIME, Measure
from ltssl.leaderboard.names import (
    capitalised,
    data_name,
    distinctions,
    in_order,
    is_own_data,
    method_order,
    spoken,
)
from ltssl.leaderboard.statistics import Runs, score
from ltssl.leaderboard.table import Cell, Entry, Row, Table


def measured_tables(results: Sequence[Result], metric: Measure, compare: bool = False) -> list[Table]:
    """Make the tables of one metric, with the longest training first."""
    results = [one for one in results if metric.value(one.record) is not None]
    if metric == TIME:
        results = [replace(one, column=one.column + captions.hardware(one.record)) for one in results]
    groups = grouped(results if compare else with_starts(results), lambda one: one.table)
    ordered = sorted(groups, key=lambda key: (-groups[key][0].record["config"]["epochs"], key))
    tables = {key: _table(groups[key], metric, compare) for key in ordered}
    for keys in grouped(tables, lambda key: (tables[key].title, tables[key].setting)).values():
        shared = [placing.shared_by_table(groups[key][0].record, compare) for key in keys]
        for key, extra in zip(keys, distinctions(list(map(flatten, shared)), spoken), strict=True):
            said = ", ".join(filter(None, (tables[key].setting, extra)))
            tables[key].setting = f"{said}." if said else ""
    return list(tables.values())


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


def _table(results: list[Result], metric: Measure, compare: bool) -> Table:
    records = [one.record for one in results]
    # Seeds say little of a small test set, and nothing of a frozen model.
    intervals = any(is_own_data(record) or placing.is_pretrained_model(record) for record in records)
    by_row = grouped(results, lambda one: one.row)
    rows = []
    for key, label in row_labels({key: own[0] for key, own in by_row.items()}).items():
        by_column = grouped(by_row[key], lambda one: one.column)
        entries = {column: score(Runs(own, metric), intervals) for column, own in by_column.items()}
        rows.append(marked(Row(label, entries), by_row[key]))
    rows.sort(key=lambda row: method_order(row.method, row.plugins))
    heads = {column: own[0] for column, own in grouped(results, lambda one: one.column).items()}
    columns = captions.columns(heads, metric.shown(records), timed=metric == TIME)
    data = ", ".join(dict.fromkeys(data_name(column.data) for column in columns))
    table = Table(f"{capitalised(metric.title)} on {data}", columns, rows, metric=metric.name)

    firsts = [runs.first for *_, runs in table.measured()]
    trained = [record for record in firsts if not placing.is_frozen(record)]
    table.setting = captions.setting(trained or firsts, metric.key)
    if compare or not trained:
        facts = captions.facts([row.record for row in rows], [row.label for row in rows])
        table.facts = list(facts)
        for index, row in enumerate(rows):
            row.facts = [values[index] for values in facts.values()]
    if compare and table.facts:
        table.notes.append("The rows differ in the settings beside their names, so this is no equal contest.")
    tested = {column.key: runs.tested for _, column, runs in table.measured() if intervals and runs.tested}
    if tested:
        counts = {
            key: Entry({stat: Cell(it.count) for stat, it in own.items()}) for key, own in tested.items()
        }
        table.counts = Row("Test images", counts, kind="count")
    return table


def marked(row: Row, results: Sequence[Result]) -> Row:
    """Give a row its results' method and plug-ins, and the marks of what they used."""
    records = [one.record for one in results]
    return replace(
        row,
        method=records[0]["config"]["method"]["type"],
        plugins=tuple(sorted(records[0]["config"]["plugins"])),
        uses_labels=any(record["uses_labels"] for record in records),
        extra_data=any("pool" in record["config"] for record in records),
        more_steps=any(record.get("relative_steps", 1) > 1 for record in records),
    )


def row_labels(heads: Mapping[str, Result]) -> dict[str, str]:
    """Label each row, in order. Rows of one name show the keys of their recipes that tell them apart."""
    trained = not all(placing.is_frozen(one.record) for one in heads.values())
    labels = {}
    for name, keys in sorted(grouped(heads, lambda key: heads[key].name).items()):
        # A selected row may have another setting in each column, which the notes give.
        flats = {
            key: {} if heads[key].chosen else flatten(placing.recipe_in_effect(heads[key].record))
            for key in keys
        }
        known = sorted({setting for flat in flats.values() for setting in flat})
        keys.sort(
            key=lambda k: ([in_order(flats[k].get(s)) for s in known], heads[k].record["config"]["epochs"], k)
        )
        extras = dict(zip(keys, distinctions([flats[key] for key in keys]), strict=True))
        for key, extra in extras.items():
            record = heads[key].record
            if len({canonical(flats[other]) for other in keys if extras[other] == extra}) > 1:
                extra = f"{extra}, recipe {record['hashes']['recipe'][:6]}".lstrip(", ")
            frozen = trained and placing.is_pretrained_model(record) and not heads[key].renamed
            labels[key] = name + (", frozen" if frozen else "") + (f" ({extra})" if extra else "")
    return labels
