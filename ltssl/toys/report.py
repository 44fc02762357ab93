"""What the studies share: checking their arguments, the table over seeds, and saving a figure."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from ltssl.errors import UserError
from ltssl.files import atomic

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7")


def prepare(out: Path, seeds: Sequence[int]) -> None:
    """Refuse bad seeds and make the folder, before any training."""
    if not seeds or len(set(seeds)) < len(seeds) or not all(0 <= seed < 2**32 for seed in seeds):
        raise UserError(
            f"The seeds cannot be {list(seeds)}. Give distinct ones from 0 to 2^32 - 1, as in 0 1 2."
        )
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(
            f"Cannot make the folder {out}: {error.strerror}. Choose another with --out."
        ) from None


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


def save(figure: Figure, out: Path, name: str) -> None:
    """Write `toy-NAME.png` and `toy-NAME.pdf`."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    for kind in ("png", "pdf"):
        path = out / f"toy-{name}.{kind}"
        try:
            with atomic(path) as partial:
                figure.savefig(partial, format=kind, dpi=110)
        except OSError as error:
            raise UserError(
                f"Cannot write {path}: {error.strerror}. Choose another folder with --out."
            ) from None
