"""Setting rows against each other: the gains under a row, and which score is bold."""

from collections.abc import Sequence
from functools import cache

from ltssl.errors import unknown
from ltssl.formats.accuracy import is_unbalanced
from ltssl.formats.identity import starts_from_weights
from ltssl.formats.nested import flatten
from ltssl.leaderboard.names import folded, model_name, varying
from ltssl.leaderboard.placing import family_of, grouped, is_frozen, is_pretrained_model, start_of
from ltssl.leaderboard.selection import contestant
from ltssl.leaderboard.statistics import gain
from ltssl.leaderboard.table import LABELS_MARK, SCHEDULE_MARK, Row, Table


def add_usual_gains(table: Table) -> None:
    """Add each adapted run's gain over its frozen start, and each plug-in's over its base."""

    def family(row: Row) -> str:
        return contestant(row.record) if row.results[0].chosen else family_of(row.record)

    starts = [row for row in table.rows if is_pretrained_model(row.record)]
    plain = [row for row in table.rows if not row.plugins]
    families = grouped(plain, family)
    for row in table.rows:
        if starts_from_weights(row.record["config"]) and not is_frozen(row.record):
            own = {start_of(runs.first) for runs in row.runs.values()}
            for start in starts:
                if any(start_of(one.record) in own for one in start.results):
                    _follow(row, start, "Gain over the start")
        for base in families.get(family(row), []) if row.plugins else ():
            if not base.record["revisions"].items() <= row.record["revisions"].items():
                continue
            several = sum((other.method, other.facts) == (base.method, base.facts) for other in plain) > 1
            keys = varying([flatten(one.record["config"].get("schedule") or {}) for one in (row, base)])
            meaning = f"The run and its base have different schedules: {', '.join(keys)}."
            label = f"Improv. over {base.label}" if several else "Improv."
            _follow(row, base, label, {SCHEDULE_MARK: meaning} if keys else {})


def add_gains_against(tables: Sequence[Table], name: str) -> None:
    """Add every row's gain over the one called `name`, or over each if a table has several."""
    called = [
        [row for row in table.rows if row.runs and folded(row.label) == folded(name)]
        or [row for row in table.rows if row.runs and _is_called(row, name)]
        for table in tables
    ]
    if not any(called):
        raise unknown("row for --against:", name, {row.label for table in tables for row in table.rows})
    for table, bases in zip(tables, called, strict=True):
        for base in bases:
            facts = ", ".join(f"{heading.lower()} {fact}" for heading, fact in base.facts.items())
            twins = sum(row.label == base.label for row in table.rows) > 1
            for row in table.rows:
                if all(row is not other for other in bases):
                    _follow(row, base, f"Gain over {base.label}" + (f" ({facts})" if twins else ""))
        if not bases:
            table.notes.append(f"No row here is {name}. --compare joins other networks and budgets.")


def _is_called(row: Row, name: str) -> bool:
    """Tell whether `name` gives a row's method and plug-ins, or its frozen model."""
    parts, model = [row.method, *row.plugins], model_name(row.record) if is_frozen(row.record) else None
    spellings = [row.results[0].name, row.results[0].method, "+".join(parts), "_".join(parts), model]
    return folded(name) in (folded(spelling) for spelling in spellings if spelling)


def _follow(row: Row, base: Row, label: str, marks: dict[str, str] | None = None) -> None:
    """Put under `row` its gains over `base`, in the columns that both have."""
    theirs = base.runs
    if entries := {key: gain(runs, theirs[key]) for key, runs in row.runs.items() if key in theirs}:
        row.followers.append(Row(label, entries, {}, "improvement", row.method, marks=marks or {}, base=base))


def mark_best(table: Table) -> None:
    """Mark a score whose lead over every rival has an interval that excludes zero.

    Rows that have seen labels do not compete.
    """
    lead, rows = cache(gain), [row for row in table.rows if LABELS_MARK not in row.marks]
    for column in table.columns:
        entries = [row.entries[column.key] for row in rows if column.key in row.entries]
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
