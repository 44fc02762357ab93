"""The table of the `geometry` protocol: a row for each class group and run, a figure for each measure."""

from collections.abc import Sequence
from dataclasses import replace

from ltssl.formats.geometry import GROUPS, MEASURES, geometry_in, notes_in
from ltssl.leaderboard import captions
from ltssl.leaderboard.frame import Result
from ltssl.leaderboard.measured import rows_of
from ltssl.leaderboard.placing import grouped
from ltssl.leaderboard.statistics import averaged
from ltssl.leaderboard.table import Stat, Table

_ARROWS = {"higher": "↑", "lower": "↓", None: ""}
_STATS = tuple(
    Stat(key, f"{metric.title.capitalize()} {_ARROWS[metric.better]}", 0, metric.digits)
    for key, metric in MEASURES.items()
)


def geometry_tables(results: Sequence[Result]) -> list[Table]:
    """Make a table for each way of measuring, such as of the backbone and of the projector."""
    by_notes = grouped(results, lambda one: notes_in(one.record))
    return [_table(own, notes) for notes, own in sorted(by_notes.items())]


def _table(results: Sequence[Result], notes: Sequence[str]) -> Table:
    rows = []
    for group in GROUPS:
        for row in rows_of([one for one in results if group in geometry_in(one.record)]):
            for column, own in grouped(row.results, lambda one: one.column).items():
                # Each run from weights has a record of its start, which counts once.
                seeds = {(one.cut, one.record["config"]["seed"]): one.record for one in own}
                repeats = [geometry_in(record)[group] for record in seeds.values()]
                row.entries[column] = averaged(repeats, _STATS)
            rows.append(replace(row, label=f"{group.capitalize()}: {row.label}"))
    images = ", ".join(dict.fromkeys(map(captions.images, results)))
    columns, legend = (
        captions.columns(results, _STATS),
        "n is the number of seeds, and ± their standard deviation.",
    )
    setting = " ".join([f"{images}.", *notes])
    return Table("Geometry of the features", columns, rows, setting, [], legend, name="geometry")
