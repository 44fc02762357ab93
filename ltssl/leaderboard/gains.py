"""Setting rows against each other: the gains under a row, and which score is bold."""

from collections.abc import Callable, Sequence
from functools import cache

from ltssl.errors import unknown
from ltssl.formats.accuracy import is_unbalanced
from ltssl.formats.identity import starts_from_weights
from ltssl.formats.nested import flatten
from ltssl.leaderboard.frame import grouped
from ltssl.leaderboard.names import brief, folded, model_name, varying
from ltssl.leaderboard.placing import is_frozen, is_pretrained_model, start_of
from ltssl.leaderboard.statistics import Runs, gain
from ltssl.leaderboard.table import SCHEDULE_MARK, Entry, Row, Table


def add_usual_gains(table: Table) -> None:
    """Add each adapted run's gain over its frozen start, and each plug-in's over its base."""
    starts = [row for row in table.rows if is_pretrained_model(row.record)]
    plain = [row for row in table.rows if not row.plugins]
    families = grouped(plain, _family)
    changed = set()
    for row in table.rows:
        if starts_from_weights(row.record["config"]) and not is_frozen(row.record):
            for start in starts:
                same = [key for key in _common(row, start) if _same_start(row.runs[key], start.runs[key])]
                _follow(row, start, "Gain over the start", same)
        bases = families.get(_family(row), []) if row.plugins else []
        for base in bases:
            if not (columns := [key for key in _common(row, base) if _is_base(base, row, bases, key)]):
                continue
            several = sum((other.method, other.facts) == (base.method, base.facts) for other in plain) > 1
            label = f"Improv. over {base.label}" if several else "Improv."
            changes = _schedule_changes(row.runs[columns[0]], base.runs[columns[0]])
            changed.update(changes)
            _follow(row, base, f"{label} {SCHEDULE_MARK}" if changes else label, columns)
            for key in columns:
                if set(row.runs[key].seeds).isdisjoint(base.runs[key].seeds):
                    row.followers[-1].entries[key] = Entry({}, seeds=0)
    if changed:
        listed = "; ".join(sorted(changed))
        table.notes.append(f"{SCHEDULE_MARK} The run and its base have different schedules: {listed}.")


def _family(row: Row) -> str:
    return next(iter(row.runs.values())).results[0].family


def _common(row: Row, other: Row) -> list[str]:
    return [key for key in row.runs if key in other.runs]


def _same_start(runs: Runs, start: Runs) -> bool:
    return start_of(runs.first) in {start_of(one.record) for one in start.results}


def _is_base(base: Row, row: Row, bases: Sequence[Row], column: str) -> bool:
    """Tell whether `base` has the row's revisions, and among such `bases` the nearest schedule."""
    runs = row.runs[column]
    distances = {
        id(other): len(_schedule_changes(runs, theirs))
        for other in bases
        if (theirs := other.runs.get(column))
        and theirs.first["revisions"].items() <= runs.first["revisions"].items()
    }
    return id(base) in distances and distances[id(base)] == min(distances.values())


def _schedule_changes(runs: Runs, base: Runs) -> list[str]:
    ours, theirs = (flatten(side.first["config"].get("schedule") or {}) for side in (runs, base))
    return [
        f"schedule.{key} is {brief(ours.get(key))} in the run and {brief(theirs.get(key))} in its base"
        for key in varying([ours, theirs])
    ]


def add_gains_against(tables: Sequence[Table], name: str) -> None:
    """Add every row's gain over the one called `name`, or over each if a table has several."""
    called = [_called(table, name) for table in tables]
    if not any(called):
        raise unknown("row for --against:", name, {row.label for table in tables for row in table.rows})
    for table, bases in zip(tables, called, strict=True):
        for base in bases:
            label = f"Gain over {base.label}"
            if sum(row.label == base.label for row in table.rows) > 1:
                facts = (
                    f"{title.lower()} {fact}" for title, fact in zip(table.facts, base.facts, strict=True)
                )
                label += f" ({', '.join(facts)})"
            for row in table.rows:
                if all(row is not other for other in bases):
                    _follow(row, base, label, _common(row, base))
        if not bases:
            table.notes.append(f"No row here is {name}. --compare joins other networks and budgets.")


def _called(table: Table, name: str) -> list[Row]:
    """Find rows by their label, or else their method and plug-ins, their run's name or their recipe hash."""
    spellings: list[Callable[[Row, Runs], list[str]]] = [
        lambda row, runs: [row.label],
        lambda row, runs: [runs.results[0].name, is_frozen(runs.first) and model_name(runs.first) or ""],
        lambda row, runs: [joint.join([row.method, *row.plugins]) for joint in "+_"],
        lambda row, runs: [runs.first["config"]["name"], runs.first["hashes"]["recipe"][: max(len(name), 4)]],
    ]
    for spell in spellings if name else ():
        found = {
            id(row): row for row, _, runs in table.measured() if folded(name) in map(folded, spell(row, runs))
        }
        if found:
            return list(found.values())
    return []


def _follow(row: Row, base: Row, label: str, columns: Sequence[str]) -> None:
    if columns:
        entries = {key: gain(row.runs[key], base.runs[key]) for key in columns}
        row.followers.append(Row(label, entries, [], "improvement", row.method, row.plugins, base=base))


def mark_best(table: Table) -> None:
    """Mark a score whose lead over every rival has an interval that excludes zero.

    Rows that have seen labels do not compete.
    """
    lead = cache(gain)
    for column in table.columns:
        entries = [
            row.entries[column.key] for row in table.rows if column.key in row.entries and not row.uses_labels
        ]
        unbalanced = any(entry.runs and is_unbalanced(entry.runs.first) for entry in entries)
        for stat in column.stats:
            scored = [entry for entry in entries if stat.key in entry.cells]
            if len(scored) < 2 or not stat.better or (unbalanced and stat.key == "avg"):
                continue
            leader, *rivals = sorted(scored, key=lambda entry: -stat.better * entry.cells[stat.key].mean)
            leads = (lead(leader.runs, rival.runs).cells.get(stat.key) for rival in rivals)
            leader.cells[stat.key].best = all(
                cell and cell.interval and all(stat.better * end > 0 for end in cell.interval)
                for cell in leads
            )
