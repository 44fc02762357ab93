"""The histogram of a plug-in's geometric labels, before and after adjustment."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from ltssl.formats.loading import Warn
from ltssl.plots import style
from ltssl.plots.runs import PlottedRun, one_of_each


def prior(runs: Sequence[PlottedRun], warn: Warn) -> Figure | None:
    """The last logged prior of each config, with its bins from the largest down."""
    shown = one_of_each([run for run in runs if _keys(run)], style.MAX_PANELS, "prior", warn)
    found = [(run, key) for run in shown for key in _keys(run)]
    if not found:
        return None
    figure, panels = style.panels(len(found))
    handles: dict[str, Artist] = {}
    for axes, (run, key) in zip(panels, found, strict=True):
        row = next(row for row in reversed(run.epochs) if isinstance(row.get(key), list))
        before = _percent(row[key])
        order = np.argsort(-before, kind="stable")
        edges = np.arange(len(before) + 1) + 0.5
        handles["Prior"] = axes.stairs(before[order], edges, fill=True, color=style.COLOURS[0], alpha=0.45)
        after = row.get(key.removesuffix("prior") + "adjusted_prior")
        if isinstance(after, list) and len(after) == len(before):
            handles["Adjusted prior"] = axes.stairs(
                _percent(after)[order], edges, color=style.COLOURS[1], linewidth=1.2
            )
        handles["Uniform"] = axes.axhline(100 / len(before), color="grey", linestyle=":", linewidth=1)
        name = run.label if len(_keys(run)) == 1 else f"{run.label}: {key.removesuffix('/prior')}"
        axes.set(
            title=style.wrap(f"{name}, epoch {row.get('epoch')}"),
            xlabel="Bin, by size",
            ylabel="Share of images (%)",
        )
        style.whole_ticks(axes.xaxis)
    style.legend(figure, handles)
    return figure


def _keys(run: PlottedRun) -> list[str]:
    return sorted(
        {
            key
            for row in run.epochs
            for key, value in row.items()
            if key.endswith("/prior") and value and isinstance(value, list)
        }
    )


def _percent(histogram: list[float | None]) -> np.ndarray:
    values = np.nan_to_num(np.array(histogram, dtype=float))
    return 100 * values / (values.sum() or 1)
