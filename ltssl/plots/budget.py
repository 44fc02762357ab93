"""Classes found and accuracy against the number of labels."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from ltssl.formats.loading import Warn
from ltssl.leaderboard.frame import Result
from ltssl.leaderboard.protocols import own_table
from ltssl.leaderboard.protocols.label_budget import NAME, budget_tables
from ltssl.plots import style

_PANELS = {
    "classes": "Classes found",
    "class_mean": "Accuracy, all classes (%)",
    "few": "Accuracy, rare classes (%)",
}


def label_budget(results: Sequence[Result], warn: Warn) -> Figure | None:
    """Three panels for each table of that protocol, with a line for each of its rows."""
    tables = budget_tables([one for one in results if own_table(one.record) == NAME])
    if len(tables) > (most := style.MAX_PANELS // len(_PANELS)):
        warn(f"The label_budget figure shows {most} of {len(tables)} sets of images. Name fewer runs.")
    if not (tables := tables[:most]):
        return None
    figure, panels = style.panels(len(tables) * len(_PANELS))
    pens, handles = style.pens(row.shown for table in tables for row in table.rows), {}
    for axes, (table, stat) in zip(
        panels, ((table, stat) for table in tables for stat in _PANELS), strict=True
    ):
        for row in table.rows:
            cells = {int(key): entry.cells[stat] for key, entry in row.entries.items() if stat in entry.cells}
            points = [(count, cell.mean, cell.sd or 0) for count, cell in sorted(cells.items())]
            pen: dict[str, Any] = pens[row.shown] | ({"linestyle": ":"} if row.method == "random" else {})
            if points:
                counts, means, spreads = zip(*points, strict=True)
                handles[row.shown] = axes.errorbar(counts, means, spreads, markersize=4, **pen)
        axes.set(title=style.wrap(table.subject), xscale="log", xlabel="Labels", ylabel=_PANELS[stat])
        ticks = [int(column.key) for column in table.columns]
        axes.set_xticks(ticks, [f"{count:,}" for count in ticks])
        axes.set_xticks([], minor=True)
    omitted = [note for table in tables for note in table.notes]
    style.legend(figure, handles, "Bars are standard deviations over draws.", *omitted)
    return figure
