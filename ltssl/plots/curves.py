"""Logged numbers against the epoch: training curves, and the geometry of a plug-in's labels."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from ltssl.plots import style
from ltssl.plots.runs import PlottedRun

# A key that starts with a slash stands for that key of any plug-in.
TRAINING = {
    "loss": "Loss",
    "/loss": "Plug-in's loss",
    "knn": "kNN accuracy (%)",
    "lr": "Learning rate",
    "spread": "Spread of the embedding",
    "data_wait": "Share of time waiting for data",
}
GEOMETRY = {
    "/nmi": "NMI of geometric labels",
    "/bins": "Bins in use",
    "/prior_imbalance": "Imbalance factor of the prior",
    "/adjusted_imbalance": "Imbalance factor after adjustment",
}


def curves(runs: Sequence[PlottedRun], titles: Mapping[str, str]) -> Figure | None:
    """A panel for each of `titles` that some run logged. Seeds of one config share a colour."""
    lines: dict[str, list[tuple[PlottedRun, str, str]]] = {wanted: [] for wanted in titles}
    for run in runs:
        logged = run.logged()
        for wanted in titles:
            keys = [key for key in logged if key == wanted or (wanted[0] == "/" and key.endswith(wanted))]
            for key in keys:
                label = run.label if len(keys) == 1 else f"{run.label}: {key.removesuffix(wanted)}"
                lines[wanted].append((run, key, label))
    lines = {wanted: found for wanted, found in lines.items() if found}
    if not lines:
        return None

    pens = style.pens(
        [run.label for run in runs] + [label for found in lines.values() for *_, label in found]
    )
    figure, panels = style.panels(len(lines))
    handles = {}
    for axes, (wanted, found) in zip(panels, lines.items(), strict=True):
        for run, key, label in found:
            epochs, values = run.series(key)
            every = 1 if len(epochs) <= 20 else len(epochs) // 8
            handles[label] = axes.plot(
                epochs, values, markevery=every, markersize=3, linewidth=1.2, **pens[label]
            )[0]
        axes.set(xlabel="Epoch", ylabel=titles[wanted])
        style.whole_ticks(axes.xaxis)
    style.legend(figure, handles)
    return figure
