"""A benchmark's rows in each measured column: all classes beside the rarest third."""

import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from ltssl.errors import UserError
from ltssl.formats.figures import save_figure
from ltssl.leaderboard.notes import omitted_classes
from ltssl.leaderboard.table import Table
from ltssl.plots import style

_FIGURES = {"class_mean": "All classes", "few": "Rarest third"}


@style.applied()
def save_ranking(table: Table, files: Sequence[Path]) -> None:
    figure = ranking(table)
    for file in files:
        save_figure(figure, file)


def ranking(table: Table) -> Figure:
    """Draw a panel for each column that has a score, with the rows in the table's order."""
    rows = [row for row in table.rows if row.runs]
    columns = [column for column in table.columns if any(column.key in row.runs for row in rows)]
    if not columns:
        raise UserError(f"No record fits {table.name} yet, so there is nothing to draw.")
    across = min(len(columns), 3)
    down = math.ceil(len(columns) / across)
    size = 2.4 + max(2.6 * across, 5), 0.7 + down * (0.8 + 0.27 * len(rows))
    figure = Figure(figsize=size, layout="constrained")
    panels = list(figure.subplots(down, across, sharey=True, squeeze=False).flat)
    while len(panels) > len(columns):
        panels.pop().remove()
    pens, handles = style.pens(_FIGURES.values()), {}
    for axes, column in zip(panels, columns, strict=True):
        for place, row in enumerate(rows):
            cells = row.entries[column.key].cells if column.key in row.runs else {}
            for aside, (stat, title) in zip((-0.13, 0.13), _FIGURES.items(), strict=True):
                if cell := cells.get(stat):
                    low, high = cell.interval or (cell.mean, cell.mean)
                    bar = [[max(cell.mean - low, 0)], [max(high - cell.mean, 0)]]
                    pen = pens[title] | {"linestyle": "", "markersize": 5}
                    handles[title] = axes.errorbar(cell.mean, place + aside, xerr=bar, **pen)
        axes.set(title=style.wrap(column.detail, 28), xlabel="Accuracy (%)")
    panels[0].set_yticks(range(len(rows)), [style.wrap(row.shown, 40) for row in rows])
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    figure.suptitle(style.wrap(f"{table.title} ({table.name})", 80), fontweight="bold")
    omitted = [
        f"{column.detail}: {note}"
        for _, column, runs in table.measured()
        for note in omitted_classes(runs.metric, runs.first)
    ]
    style.legend(figure, handles, "Bars are 95% intervals from the test images.", *omitted)
    return figure
