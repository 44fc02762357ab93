"""A 2-D view of the features that a run saved."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from numpy.lib.npyio import NpzFile

from ltssl.errors import UserError
from ltssl.formats.loading import Warn
from ltssl.formats.upgrade import header, upgraded
from ltssl.plots import style
from ltssl.plots.runs import PlottedRun, one_of_each

MAX_PANELS = 6
MAX_NAMED_CLASSES = 10


def read_embedding(path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    """Features [n, d], and labels [n] unless the images have none. Nothing is unpickled."""
    try:
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as arrays:
            upgraded(header("embedding") | {"version": int(arrays["version"])}, "embedding", path)
            features, labels = arrays["features"].astype(np.float32), arrays.get("labels")
        if features.ndim != 2 or min(features.shape) < 2 or not np.isfinite(features).all():
            raise ValueError("it needs two or more finite features of two or more images")
    except (OSError, EOFError, ValueError, TypeError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        why = "it is cut short or damaged" if isinstance(error, EOFError | zipfile.BadZipFile) else error
        raise UserError(
            f"{path} is not a usable embedding ({why}). `ltssl evaluate {path.parent}` writes it again."
        ) from None
    if labels is None or labels.shape != features.shape[:1] or labels.dtype.kind not in "iu":
        return features, None
    return features, labels if labels.min() >= 0 else None


def project(features: np.ndarray) -> np.ndarray:
    """t-SNE of the unit features. Features that are 2-D, or collapsed to a point, stay as they are."""
    from sklearn.manifold import TSNE  # slow to import, and only this figure needs it

    unit = features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)
    if features.shape[1] == 2:
        return features
    if np.ptp(unit, axis=0).max() < 1e-6:
        return unit[:, :2]
    return TSNE(perplexity=min(30, (len(unit) - 1) / 3), max_iter=500, random_state=0).fit_transform(unit)


def embedding(runs: Sequence[PlottedRun], warn: Warn) -> Figure | None:
    """A panel for each config: up to ten classes by name, more by their number of training images."""
    saved = [run for run in runs if (run.folder / "embedding.npz").exists()]
    found = []
    for run in one_of_each(saved, MAX_PANELS, "embedding", warn):
        try:
            found.append((run, *read_embedding(run.folder / "embedding.npz")))
        except UserError as error:
            warn(str(error))
    if not found:
        return None
    figure, panels = style.panels(len(found), width=4.6, height=3.6)
    for axes, (run, features, labels) in zip(panels, found, strict=True):
        _scatter(figure, axes, run, project(features), labels)
        axes.set(title=style.wrap(run.label), xticks=[], yticks=[])
        axes.spines[:].set_visible(False)
    return figure


def _scatter(
    figure: Figure, axes: Axes, run: PlottedRun, points: np.ndarray, labels: np.ndarray | None
) -> None:
    x, y = points.T
    data = run.record["data"] if run.record else {"class_counts": [], "class_names": []}
    counts, names = data["class_counts"], data["class_names"]
    if labels is None or not labels.max() < len(counts) == len(names):
        colours = {"color": style.COLOURS[0]} if labels is None else {"c": labels % 20, "cmap": "tab20"}
        axes.scatter(x, y, s=7, linewidths=0, **colours)
    elif len(counts) > MAX_NAMED_CLASSES:
        dots = axes.scatter(x, y, s=7, linewidths=0, c=np.maximum(counts, 1)[labels], norm=LogNorm())
        bar = figure.colorbar(dots, ax=axes, label="Training images in the class", shrink=0.8)
        style.plain_log_ticks(bar.ax.yaxis)
    else:
        classes = sorted(set(labels.tolist()), key=lambda index: -counts[index])
        handles = [
            axes.scatter(x[labels == i], y[labels == i], s=7, linewidths=0, color=f"C{i}") for i in classes
        ]
        texts = [f" {style.wrap(names[i], 20)} ({counts[i]})" for i in classes]
        axes.legend(
            handles,
            texts,
            title="Class (images)",
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            markerscale=2,
            handletextpad=0,
        )
