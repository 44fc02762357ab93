"""Drawing every figure that some runs have the data for."""

import re
import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from matplotlib.figure import Figure

from ltssl.errors import UserError, unknown
from ltssl.formats.figures import check_figure, save_figure
from ltssl.formats.loading import Paths, Warn, as_paths, find
from ltssl.leaderboard.by_class import scored_in
from ltssl.leaderboard.filters import Filters
from ltssl.leaderboard.frame import Arrangement, frame_of
from ltssl.leaderboard.metrics import HEADLINE, TIME, metrics_named, metrics_of
from ltssl.leaderboard.protocols import own_table
from ltssl.plots import style
from ltssl.plots.budget import label_budget
from ltssl.plots.confusion import confusion
from ltssl.plots.curves import GEOMETRY, TRAINING, curves
from ltssl.plots.embedding import embedding
from ltssl.plots.geometry import geometry
from ltssl.plots.per_class import per_class
from ltssl.plots.prior import prior
from ltssl.plots.runs import find_runs
from ltssl.plots.sweep import sweep

KINDS = ("sweep", "curves", "per_class", "confusion", "prior", "nmi", "embedding", "label_budget", "geometry")


def plot(
    paths: Paths,
    out: str | Path,
    *,
    keys: Sequence[str] = (),
    metric: str | None = None,
    only: Sequence[str] = (),
    asked: Arrangement | None = None,
    overwrite: bool = False,
    warn: Warn = warnings.warn,
) -> list[Path]:
    """Write figures of the runs under `paths` into `out`, as PNG and PDF, and return the files.

    Each of `keys` is a swept config key to draw `metric` against. `only` picks from `KINDS`, and `asked`
    chooses and names the runs as for a table.
    """
    keys, only = ([given] if isinstance(given, str) else given for given in (keys, only))
    for kind in only:
        if kind not in KINDS:
            raise unknown("figure", kind, KINDS)
    if "sweep" in only and not keys:
        raise UserError("The sweep figure needs the swept key. Add --key, as in --key plugins.s2la.tau.")
    paths, warn = as_paths(paths), cache(warn)  # a broken record is met twice, and named once
    found = find(paths, warn)
    asked = asked or Arrangement()
    results = frame_of(found, asked, warn)
    if found.records and not results:
        raise UserError(
            f"None of the {len(found.records)} records passes the filters. Loosen or remove them."
        )
    records = [one.record for one in results]
    runs = find_runs([path for path in paths if path.is_dir()], results, warn)
    if asked.select or asked.filters != Filters():  # an unfinished run has no record to choose it by
        runs = [run for run in runs if run.record]
    where = ", ".join(map(str, paths))
    if not runs and not records:
        raise UserError(
            f"No runs found under {where}. Give the work folder of `ltssl train` or `ltssl sweep`."
        )
    # Unfinished runs have no metric, and a label budget no main one.
    known = metrics_of(record for record in records if metric or not own_table(record))
    shown = next(iter(metrics_named([metric or HEADLINE], known, warn)), TIME)

    figures: list[tuple[str, str, Callable[[], Figure | None]]] = [
        *(("sweep", "_" + re.sub(r"\W", "_", key), partial(sweep, results, key, shown)) for key in keys),
        ("curves", "", lambda: curves(runs, TRAINING)),
        ("per_class", "", lambda: per_class(results, shown, warn)),
        ("confusion", "", lambda: _confusion(paths, metric, warn if only else lambda problem: None)),
        ("prior", "", lambda: prior(runs, warn)),
        ("nmi", "", lambda: curves(runs, GEOMETRY)),
        ("embedding", "", lambda: embedding(runs, warn)),
        ("label_budget", "", lambda: label_budget(results, warn)),
        ("geometry", "", lambda: geometry(results)),
    ]
    chosen = [
        (kind, draw, [Path(out).expanduser() / f"{kind}{suffix}.{format}" for format in ("png", "pdf")])
        for kind, suffix, draw in figures
        if not only or kind in only
    ]
    for path in (path for *_, files in chosen for path in files):
        check_figure(path, overwrite)
    written = []
    with style.applied():
        for kind, draw, files in chosen:
            if figure := draw():
                for path in files:
                    save_figure(figure, path)
                written += files
            elif only:
                warn(f"These runs hold no data for the {kind} figure.")
    if not written:
        raise UserError(f"Nothing to draw from {where}. Give runs that have trained for an epoch or more.")
    return written


def _confusion(paths: Sequence[Path], metric: str | None, warn: Warn) -> Figure | None:
    """The matrix of the evaluation that `ltssl report` takes, if `paths` are one run or record."""
    try:
        if len(paths) > 1:
            raise UserError("A confusion matrix is of one evaluation. Name one run or record.")
        scored = scored_in(paths[0], metric, warn)
    except UserError as error:
        warn(str(error))
        return None
    return confusion(scored) if scored.predictions else None
