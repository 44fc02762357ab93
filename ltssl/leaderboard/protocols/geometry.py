"""The table of the `geometry` protocol: a row for each class group and run, a figure for each measure."""

from collections.abc import Sequence

from ltssl.formats.geometry import GROUPS, MEASURES, geometry_in
from ltssl.leaderboard import captions
from ltssl.leaderboard.frame import Result, grouped
from ltssl.leaderboard.measured import marked, row_labels
from ltssl.leaderboard.statistics import averaged
from ltssl.leaderboard.table import Row, Stat, Table

_ARROWS = {"higher": "↑", "lower": "↓", None: ""}
_STATS = tuple(
    Stat(key, f"{metric.title.capitalize()} {_ARROWS[metric.better]}", 0, metric.digits)
    for key, metric in MEASURES.items()
)


def geometry_tables(results: Sequence[Result]) -> list[Table]:
    """Make one table, with the seeds of each run averaged."""
    by_row = grouped(results, lambda one: one.row)
    labels = row_labels({key: own[0] for key, own in by_row.items()})
    facts = captions.facts([by_row[key][0].record for key in labels], list(labels.values()))
    rows = []
    for group in GROUPS:
        for place, (key, label) in enumerate(labels.items()):
            row = Row(f"{group.capitalize()}: {label}", facts=[values[place] for values in facts.values()])
            for column, own in grouped(by_row[key], lambda one: one.column).items():
                if found := list(filter(None, (geometry_in(one.record).get(group) for one in own))):
                    row.entries[column] = averaged(found, _STATS)
            rows.append(marked(row, by_row[key]))
    columns = captions.columns({one.column: one for one in results}, _STATS)
    notes = dict.fromkeys(metric["note"] for one in results for metric in one.record["declared"].values())
    table = Table(
        "Geometry of the features", columns, [row for row in rows if row.entries], metric="geometry"
    )
    table.setting, table.notes, table.facts = (
        ", ".join(map(captions.images, columns)),
        list(notes),
        list(facts),
    )
    table.legend = "n is the number of seeds, and ± their standard deviation."
    return [table]
