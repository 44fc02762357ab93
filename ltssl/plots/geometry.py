"""The measures of the `geometry` protocol by class group, with the runs side by side."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from ltssl.formats.geometry import GROUPS, MEASURES, geometry_in, notes_in
from ltssl.leaderboard.frame import Result
from ltssl.plots import style
from ltssl.plots.labels import labels


def geometry(results: Sequence[Result]) -> Figure | None:
    """A panel for each measure. Seeds of one config share a colour, and each has its own marks."""
    if not (results := [one for one in results if geometry_in(one.record)]):
        return None
    pens = style.pens(names := labels(results))
    figure, panels = style.panels(len(MEASURES))
    handles = {}
    for axes, (measure, metric) in zip(panels, MEASURES.items(), strict=True):
        for name, one in zip(names, results, strict=True):
            aside = 0.6 * ((list(pens).index(name) + 0.5) / len(pens) - 0.5)
            found = geometry_in(one.record)
            places = [GROUPS.index(group) + aside for group in found]
            values = [own[measure] for own in found.values()]
            pen: dict[str, Any] = pens[name] | {"linestyle": "none"}
            handles[name] = axes.plot(places, values, **pen)[0]
        axes.set_xticks(range(len(GROUPS)), [group.capitalize() for group in GROUPS])
        axes.set(
            title=f"{metric.title.capitalize()} ({metric.better} is better)", xlim=(-0.5, len(GROUPS) - 0.5)
        )
        axes.grid(False, axis="x")
    style.legend(figure, handles, *(note for one in results for note in notes_in(one.record)))
    return figure
