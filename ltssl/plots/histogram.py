"""A figure of a data set's class sizes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from ltssl.errors import UserError
from ltssl.formats.figures import check_figure, save_figure
from ltssl.plots import style


@style.applied()
def draw_histogram(data: Mapping[str, Any], path: str | Path, *, overwrite: bool = False) -> None:
    """Draw the class sizes of a record's `data`, largest first and coloured by group."""
    check_figure(Path(path), overwrite)
    counts = np.array(data["class_counts"])
    if len(counts) == 0:
        raise UserError(
            "The images have no labels, so there is no class histogram. Sort them into class folders."
        )
    order = np.argsort(-counts, kind="stable")
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    named = len(counts) <= 30
    for colour, (name, classes) in enumerate(data["groups"].items()):
        if classes:
            ranks = np.flatnonzero(np.isin(order, classes))
            label = f"{name.capitalize()} ({len(classes):,})"
            axes.bar(ranks, counts[order[ranks]], 0.8 if named else 1, color=f"C{colour}", label=label)
    if named:
        names = [data["class_names"][c][:24] for c in order]
        turn = 90 if sum(map(len, names)) > 60 else 0
        axes.set_xticks(range(len(names)), names, rotation=turn)
    axes.set(xlabel="Classes, largest first", ylabel="Training images", xmargin=0.01)
    axes.set_title(f"{data['name']}: {counts.sum():,} images")
    axes.grid(False, axis="x")
    style.whole_ticks(axes.yaxis)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    if any(data["groups"].values()):
        axes.legend(title="Group (classes)")
    save_figure(figure, Path(path))
