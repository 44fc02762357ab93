"""Tables of measured results: rows are recipes, columns are protocols, and seeds are averaged."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ltssl.formats.accuracy import is_unbalanced
from ltssl.formats.identity import starts_from_weights
from ltssl.formats.nested import canonical, digest, flatten
from ltssl.formats.record import Record
from ltssl.leaderboard import captions, placing, protocol_columns
from ltssl.leaderboard.metrics import TIME, Metric
from ltssl.leaderboard.names import distinctions, in_order, is_own_data, model_name, run_name
from ltssl.leaderboard.statistics import Runs, score
from ltssl.leaderboard.table import Cell, Entry, Row, Table

Columns = dict[str, dict[str, Runs]]  # by the keys of a column and a row


@dataclass
class Draft:
    """A table with the runs behind each entry."""

    table: Table
    runs: Columns

    @property
    def entries(self) -> Iterator[tuple[Row, str, Runs]]:
        for row in self.table.rows:
            yield from ((row, column, self.runs[column][row.key]) for column in row.entries)

    @property
    def records(self) -> list[Record]:
        """One of each entry, apart from the frozen starts."""
        return [runs.first for row, _, runs in self.entries if not row.start]


def measured_tables(records: Sequence[Record], metric: Metric, compare: bool = False) -> list[Draft]:
    """The tables of one metric, those with the paper's settings first."""
    placed: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        if metric.value(record) is not None:
            machine = ascii(protocol_columns.hardware(record)) if metric == TIME else ""
            placed[placing.column_of(record, compare) + machine][placing.row_of(record, compare)].append(
                record
            )
    layout: dict[tuple[str, str], Columns] = defaultdict(dict)
    for column, rows in placed.items():
        runs = {row: Runs(rows[row], metric) for row in sorted(rows)}
        head = next(iter(runs.values())).first
        standings = [captions.standing(own.first) for own in runs.values() if placing.is_frozen(own.first)]
        standing = captions.FROZEN if captions.FROZEN in standings else captions.standing(head)
        shared = canonical(placing.shared_by_table(head, compare))
        layout[captions.COMPARISON if compare else standing, shared][column] = runs
    starts = {} if compare else _starts(layout)
    drafts = [_draft(metric, key[0], layout[key], starts) for key in sorted(layout)]
    borrowed = {id(runs) for draft in drafts for row, _, runs in draft.entries if row.start}
    # A model that is only the start of other runs needs no table of its own.
    drafts = [
        draft
        for draft in drafts
        if len(draft.table.rows) > 1 or any(id(runs) not in borrowed for *_, runs in draft.entries)
    ]
    drafts.sort(key=lambda d: (captions.STANDINGS.index(d.table.standing), -d.records[0]["config"]["epochs"]))
    return drafts


def _starts(layout: Mapping[tuple[str, str], Columns]) -> dict[str, list[tuple[str, Runs]]]:
    found = defaultdict(list)
    for columns in layout.values():
        for row, runs in (pair for rows in columns.values() for pair in rows.items()):
            if placing.is_pretrained_model(runs.first):
                found[placing.start_of(runs.first)].append((row, runs))
    return found


def _with_starts(rows: dict[str, Runs], starts: Mapping[str, list[tuple[str, Runs]]]) -> dict[str, Runs]:
    """A column's runs, and the frozen models that they start from."""
    added: dict[str, Runs] = {}
    for record in (runs.first for runs in rows.values()):
        if starts and starts_from_weights(record["config"]) and not placing.is_frozen(record):
            found = starts.get(placing.start_of(record), [])
            same = [pair for pair in found if placing.network_of(pair[1].first) == placing.network_of(record)]
            added |= dict((same or found)[:1])
    return rows | added


def _draft(
    metric: Metric, standing: str, own: Columns, starts: Mapping[str, list[tuple[str, Runs]]]
) -> Draft:
    heads = {column: next(iter(runs.values())).first for column, runs in own.items()}
    columns = {column: _with_starts(runs, starts) for column, runs in own.items()}
    firsts = {row: runs.first for rows in columns.values() for row, runs in rows.items()}
    rows = _rows(firsts)
    # Seeds say little of a small test set, and nothing of a frozen model.
    intervals = any(is_own_data(record) or placing.is_pretrained_model(record) for record in firsts.values())
    counts = Row("Test images", "", (), "count")
    for column, runs_by_row in columns.items():
        for key, runs in runs_by_row.items():
            row = rows[key]
            row.entries[column] = score(runs, intervals)
            row.start = key not in own[column]
            row.uses_labels |= any(record["uses_labels"] for record in runs.records)
            row.extra_data |= "pool" in runs.first["config"]
            row.more_steps |= runs.first.get("relative_steps", 1) > 1
            if intervals and runs.tested:
                counts.entries[column] = Entry({stat: Cell(e.count) for stat, e in runs.tested.items()})

    of_column = {column: [runs.first for runs in by_row.values()] for column, by_row in columns.items()}
    ordered = [
        replace(column, unbalanced=any(map(is_unbalanced, of_column[column.key])))
        for column in protocol_columns.columns(heads, timed=metric == TIME)
    ]
    stats = metric.shown([record for records in of_column.values() for record in records])
    table = Table(metric, stats, standing, "", ordered, list(rows.values()))
    table.counts = counts if counts.entries else None
    captions.describe(table, [heads[column.key] for column in ordered], [firsts[key] for key in rows])
    evaluator = heads[ordered[0].key]["evaluator"]
    if evaluator["name"] == "gap" and "accuracy" in evaluator["settings"]:
        table.remarks.append("The test set is unbalanced, so these accuracies are class means.")
    if saw := max(it["data"].get("reading", {}).get("pretraining_saw", 0) for it in firsts.values()):
        table.remarks.append(f"Pre-training saw {saw:,} test images or their groups, without labels.")
    if apart := protocol_columns.what_differs(heads):
        table.remarks.append(f"Each column is ranked alone. They differ in: {apart}.")
    return Draft(table, columns)


def _rows(records: Mapping[str, Record]) -> dict[str, Row]:
    """A row for each key, in order. Rows of one name show the keys of their recipes that tell them apart."""
    namesakes = defaultdict(list)
    trained = not all(map(placing.is_frozen, records.values()))
    for key, record in records.items():
        frozen = trained and placing.is_pretrained_model(record) and "label" not in record
        namesakes[run_name(record) + ", frozen" * frozen].append(key)
    made = []
    for name, keys in sorted(namesakes.items()):
        flats = {key: flatten(placing.recipe_in_effect(records[key])) for key in keys}
        known = sorted({setting for flat in flats.values() for setting in flat})
        keys.sort(
            key=lambda k: ([in_order(flats[k].get(s)) for s in known], records[k]["config"]["epochs"], k)
        )
        extras = dict(zip(keys, distinctions([flats[key] for key in keys]), strict=True))
        uses = Counter(extra for extra, _ in {(extras[key], digest(flats[key])) for key in keys})
        for key, extra in extras.items():
            record = records[key]
            recipe, method = record["hashes"]["recipe"], record["config"]["method"]
            extra = ", ".join(filter(None, (extra, f"recipe {recipe[:6]}" if uses[extra] > 1 else "")))
            label, plugins = (
                f"{name} ({extra})" if extra else name,
                tuple(sorted(record["config"]["plugins"])),
            )
            variant = "temperature schedule" if isinstance(method.get("temperature"), dict) else None
            variant = model_name(record) if placing.is_frozen(record) else variant
            made.append(Row(label, method["type"], plugins, recipe=recipe, variant=variant, key=key))
    return {row.key: row for row in sorted(made, key=lambda row: row.order)}
