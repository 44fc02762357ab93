"""A report on a loaded data set, and its class histogram."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ltssl.data.splits import Splits
from ltssl.errors import UserError

_NO_LABELS = "The images have no labels"


@dataclass(frozen=True)
class Report:
    """`unreadable` has one line, `where: why`, for each image that cannot be decoded."""

    text: str
    unreadable: list[str]


def report(splits: Splits, workers: int = 0) -> Report:
    """Count the images and classes, and decode every image once."""
    lines = [f"Data set: {splits.name}"]
    parts = {role: part for role, part in splits.parts.items() if part is not None}
    lines += [f"{role.capitalize()}: {len(part):,} images" for role, part in parts.items()]
    if splits.train.labels is None:
        lines.append(f"{_NO_LABELS}: they serve to pre-train and export, with no probe or test.")
    else:
        lines += _class_lines(splits)
    distinct = {part.fingerprint(): part for part in parts.values() if not part.resident}
    unreadable = list(dict.fromkeys(line for part in distinct.values() for line in part.unreadable(workers)))
    lines.append(f"Unreadable images: {len(unreadable):,}")
    lines += [f"  {line}" for line in unreadable]
    return Report("\n".join(lines), unreadable)


def _class_lines(splits: Splits) -> list[str]:
    counts = np.array(splits.class_counts)
    most, least = counts.max(), counts[counts > 0].min()
    lines = [
        f"Classes: {len(counts):,}, with {most:,} down to {least:,} training images",
        f"Imbalance ratio: {round(most / least, 1):,g}",
    ]
    for name, classes in splits.groups.items():
        size = f"{len(classes):,} {'class' if len(classes) == 1 else 'classes'}"
        lines.append(
            f"{name.capitalize()}: " + (f"{size}, {counts[classes].sum():,} images" if classes else "none")
        )
    for role, part in splits.parts.items():
        if part is not None and part.labels is not None:
            absent = [splits.class_names[c] for c in np.setdiff1d(np.arange(len(counts)), part.labels)]
            if absent:
                shown = ", ".join(absent[:10]) + (", ..." if len(absent) > 10 else "")
                lines.append(f"Classes with no {role} image: {len(absent):,} ({shown})")
    return lines


def draw_histogram(splits: Splits, path: str | Path) -> None:
    """Draw training images per class, largest first and coloured by group. The suffix sets the format."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import StrMethodFormatter

    counts = np.array(splits.class_counts)
    if len(counts) == 0:
        raise UserError(f"{_NO_LABELS}, so there is no class histogram. Sort them into class folders.")
    order = np.argsort(-counts, kind="stable")
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    named = len(counts) <= 30
    for colour, (name, classes) in enumerate(splits.groups.items()):
        if classes:
            ranks = np.flatnonzero(np.isin(order, classes))
            label = f"{name.capitalize()} ({len(classes):,})"
            axes.bar(ranks, counts[order[ranks]], 0.8 if named else 1, color=f"C{colour}", label=label)
    if named:
        names = [splits.class_names[c][:24] for c in order]
        turn = 90 if sum(map(len, names)) > 60 else 0
        axes.set_xticks(range(len(names)), names, rotation=turn, parse_math=False)
    axes.set(xlabel="Classes, largest first", ylabel="Training images", xmargin=0.01)
    axes.set_title(f"{splits.name}: {counts.sum():,} images", parse_math=False)
    axes.locator_params("y", integer=True)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    if any(splits.groups.values()):
        axes.legend(title="Group (classes)", frameon=False)
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=150, format=Path(path).suffix[1:])
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot write {path}: {error}. Give a writable .png or .pdf path.") from None
