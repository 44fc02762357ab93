"""Setting rows against each other: the gains under a row, and which score is bold."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ltssl.errors import unknown
from ltssl.formats.identity import budget_of, recipe_of, starts_from_weights
from ltssl.leaderboard import pairing, placing
from ltssl.leaderboard.measured import Draft
from ltssl.leaderboard.names import folded, run_name
from ltssl.leaderboard.statistics import gain
from ltssl.leaderboard.table import SCHEDULE_MARK, Entry, Row

OVER_START = "Gain over the start"
Pair = tuple[str, str, str]  # the keys of a column, a row and its base


def add_usual_gains(draft: Draft) -> None:
    """Of each adapted run over its frozen start, and of each plug-in over its base."""
    for row, base, entries in _gains(draft, _starts(draft)):
        _follow(row, base, OVER_START, entries)
    plain = Counter((row.method, *row.facts) for row in draft.table.rows if not row.plugins)
    for row, base, entries in _gains(draft, _plugins(draft)):
        for column in entries:
            if set(draft.runs[column][row.key].seeds).isdisjoint(draft.runs[column][base.key].seeds):
                entries[column] = Entry({}, seeds=0)
        runs = draft.runs[next(iter(entries))]
        changes = pairing.schedule_changes(runs[row.key].first["config"], runs[base.key].first["config"])
        label = "Improv." + f" over {base.label}" * (plain[base.method, *base.facts] > 1)
        _follow(row, base, label + f" {SCHEDULE_MARK}" * bool(changes), entries).schedule_changes = changes


def add_gains_against(drafts: Sequence[Draft], name: str) -> None:
    """Of every row over the one called `name`, or over each if a table has several."""
    called = [_called(draft, name) for draft in drafts]
    if not any(called):
        raise unknown("row for --against:", name, {row.label for draft in drafts for row in draft.table.rows})
    for draft, bases in zip(drafts, called, strict=True):
        keys, labels = [base.key for base in bases], [row.label for row in draft.table.rows]
        pairs = [
            (column, row.key, base)
            for row, column, _ in draft.entries
            for base in keys
            if row.key not in keys and base in draft.runs[column]
        ]
        for row, base, entries in _gains(draft, pairs):
            facts = zip(draft.table.facts, base.facts, strict=True) if labels.count(base.label) > 1 else ()
            which = ", ".join(f"{title.lower()} {fact}" for title, fact in facts)
            _follow(row, base, f"Gain over {base.label}" + f" ({which})" * bool(which), entries)
        if not bases:
            draft.table.remarks.append(f"No row here is {name}. --compare joins other networks and budgets.")


def _called(draft: Draft, name: str) -> list[Row]:
    """By its label, or else its method and plug-ins, its run's name or the start of its recipe hash."""
    wanted, entries = folded(name), list(draft.entries)
    for fits in (
        lambda row, record: wanted == folded(row.label),
        lambda row, record: wanted in map(folded, (run_name(record), row.variant or "")),
        lambda row, record: (
            wanted in (folded(join([row.method, *row.plugins])) for join in ("+".join, "_".join))
        ),
        lambda row, record: (
            name == record["config"]["name"] or (len(name) > 3 and row.recipe.startswith(name))
        ),
    ):
        if wanted and (found := {row.key: row for row, _, runs in entries if fits(row, runs.first)}):
            return list(found.values())
    return []


def _starts(draft: Draft) -> Iterator[Pair]:
    for column, rows in draft.runs.items():
        warm = {key: runs.first for key, runs in rows.items() if starts_from_weights(runs.first["config"])}
        starts = {placing.start_of(record): key for key, record in warm.items() if placing.is_frozen(record)}
        for key, record in warm.items():
            if not placing.is_frozen(record) and (start := starts.get(placing.start_of(record))):
                yield column, key, start


def _plugins(draft: Draft) -> Iterator[Pair]:
    for column, rows in draft.runs.items():
        recipes = {
            key: recipe_of(runs.first) | {"budget": budget_of(runs.first)} for key, runs in rows.items()
        }
        yield from ((column, *pair) for pair in pairing.pairs(recipes))


def _gains(draft: Draft, pairs: Iterator[Pair] | list[Pair]) -> list[tuple[Row, Row, dict[str, Entry]]]:
    rows = {row.key: row for row in draft.table.rows}
    entries: dict[tuple[str, str], dict[str, Entry]] = defaultdict(dict)
    for column, key, base in pairs:
        entries[key, base][column] = gain(draft.runs[column][key], draft.runs[column][base])
    return [(rows[key], rows[base], own) for (key, base), own in sorted(entries.items())]


def _follow(row: Row, base: Row, label: str, entries: dict[str, Entry]) -> Row:
    line = Row(
        label, row.method, row.plugins, "improvement", row.recipe, base.recipe, row.uses_labels, entries
    )
    row.followers.append(line)
    return line


def mark_best(draft: Draft) -> None:
    """Mark a score whose lead over every rival has an interval that excludes zero.

    Rows that read labels compete only where no other does.
    """
    for column in draft.table.columns:
        runs = draft.runs[column.key]
        rows = [row for row in draft.table.rows if column.key in row.entries]
        rows = [row for row in rows if not row.uses_labels] or rows
        leads: dict[tuple[str, str], Entry] = {}
        for stat in draft.table.stats:
            cells = {row.key: cell for row in rows if (cell := row.cell(column, stat))}
            if len(cells) < 2 or not stat.better or (column.unbalanced and stat.key == "avg"):
                continue
            leader, *rivals = sorted(cells, key=lambda key: -stat.better * cells[key].mean)
            for rival in rivals:
                if (leader, rival) not in leads:
                    leads[leader, rival] = gain(runs[leader], runs[rival])
                lead = leads[leader, rival].cells.get(stat.key)
                if not (lead and lead.interval and all(stat.better * end > 0 for end in lead.interval)):
                    break
            else:
                cells[leader].best = True
