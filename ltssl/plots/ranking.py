"""A benchmark's rows in each measured column: all classes beside the rarest third."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from ltssl.errors import UserError
from ltssl.formats.figures import save_figure
from ltssl.leaderboard.table import Table
from ltssl.plots import style

_FIGURES = {"class_mean": "All classes", "few": "Rarest third"}


def save_ranking(table: Table, files: Sequence[Path]) -> None:
    with style.applied():
        figure = ranking(table)
        for file in files:
            save_figure(figure, file)


def ranking(table: Table) -> Figure:
    """Draw a panel for each column that has a score, with the rows in the table's order."""
    rows = [row for row in table.rows if row.runs]
    columns = [column for column in table.columns if any(column.key in row.runs for row in rows)]
    if not columns:
        raise UserError(f"No record fits {table.name} yet, so there is nothing to draw.")
    figure = Figure(figsize=(2.4 + max(2.6 * len(columns), 5), 1.5 + 0.27 * len(rows)), layout="constrained")
    panels = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
    pens, handles = style.pens(_FIGURES.values()), {}
    for axes, column in zip(panels, columns, strict=True):
        for place, row in enumerate(rows):
            cells = row.entries[column.key].cells if column.key in row.runs else {}
            for stat, title in _FIGURES.items():
                if cell := cells.get(stat):
                    low, high = cell.interval or (cell.mean, cell.mean)
                    bar = [[max(cell.mean - low, 0)], [max(high - cell.mean, 0)]]
                    pen = pens[title] | {"linestyle": "", "markersize": 5}
                    handles[title] = axes.errorbar(cell.mean, place, xerr=bar, **pen)
        axes.set(title=style.wrap(column.detail, 28), xlabel="Accuracy (%)")
    panels[0].set_yticks(range(len(rows)), [style.wrap(row.shown, 40) for row in rows])
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    figure.suptitle(style.wrap(f"{table.title} ({table.name})", 80), fontweight="bold")
    style.legend(figure, handles, "Bars are 95% intervals from the test images.")
    return figure
