"""What the studies share: checking their arguments, the table over seeds, and saving a figure."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from ltssl.errors import UserError
from ltssl.formats.figures import check_figure, save_figure

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7")


def prepare(out: Path, name: str, seeds: Sequence[int], overwrite: bool) -> list[Path]:
    """The figure's files. Bad seeds and a bad folder are refused before any training."""
    if not seeds or len(set(seeds)) < len(seeds) or not all(0 <= seed < 2**32 for seed in seeds):
        raise UserError(
            f"The seeds cannot be {list(seeds)}. Give distinct ones from 0 to 2^32 - 1, as in 0 1 2."
        )
    files = [Path(out) / f"toy-{name}.{kind}" for kind in ("png", "pdf")]
    for path in files:
        check_figure(path, overwrite)
    return files


def table(seeds: Sequence[int], runs: Sequence[Mapping[str, Mapping[str, float]]]) -> str:
    """A row for each measure and model in `runs[seed][model][measure]`, with the sample deviation."""
    rows = [["Measure", "Model", *(f"seed {seed}" for seed in seeds), "mean", "std"]]
    for measure in next(iter(runs[0].values())):
        for position, model in enumerate(runs[0]):
            values = [run[model][measure] for run in runs]
            spread = f"{statistics.stdev(values):.1f}" if len(values) > 1 else "-"
            numbers = (f"{value:.1f}" for value in (*values, statistics.mean(values)))
            rows.append(["" if position else measure, model, *numbers, spread])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(widths[i]) if i < 2 else cell.rjust(widths[i]) for i, cell in enumerate(row))
        for row in rows
    )


def save(figure: Figure, files: Sequence[Path]) -> None:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    for path in files:
        save_figure(figure, path, dpi=110)
