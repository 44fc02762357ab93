"""The look that all figures share."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a user's `$x$` is text
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "legend.handlelength": 3.2,  # long enough to tell dashes from dash-dots
    "savefig.dpi": 150,
}
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MAX_PANELS = 9
_MARKERS = "osD^vPX*<>hp"
_DASHES = "-", "--", "-.", ":"
_taken: ContextVar[dict[str, int]] = ContextVar("taken")


@contextmanager
def applied() -> Iterator[None]:
    """Figures drawn in the block have the style, and one pen for each label."""
    token = _taken.set({})
    try:
        # The user's own fonts supply the characters that the first one lacks.
        fonts = {"font.family": ["DejaVu Sans", *matplotlib.rcParams["font.family"]]}
        with matplotlib.style.context(["default", STYLE, fonts]):
            yield
    finally:
        _taken.reset(token)


def pens(labels: Iterable[str]) -> dict[str, dict[str, Any]]:
    """A colour, a line style and a marker for each distinct label.

    Colour and marker alone tell 84 labels apart, as points without a line must. With the line, it is 336.
    """
    taken, found = _taken.get({}), {}
    for label in labels:
        number = taken.setdefault(label, len(taken))
        dashes = _DASHES[(number // len(COLOURS) + number // 84) % len(_DASHES)]
        marker = _MARKERS[number % len(_MARKERS)]
        found[label] = {"linestyle": dashes, "color": COLOURS[number % len(COLOURS)], "marker": marker}
    return found


def panels(count: int, width: float = 3.8, height: float = 2.9) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(max(width * columns, 5.2), max(height * rows, 3.4)), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def wrap(text: str, width: int = 48) -> str:
    return textwrap.fill("".join(char if char.isprintable() else " " for char in text), width)


def legend(figure: Figure, handles: Mapping[str, Artist | Any], *notes: str | None) -> None:
    """Put a legend under the panels, headed by each distinct note. The figure grows to make room for it."""
    title = wrap(" ".join(dict.fromkeys(filter(None, notes))), int(13 * figure.get_figwidth()))
    labels = [wrap(label, 70) for label in handles]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    columns = max(1, min(len(labels), int(figure.get_figwidth() / (0.95 + 0.075 * longest))))
    lines = sum(label.count("\n") + 1 for label in labels)
    height = math.ceil(lines / columns) + len(title.splitlines())
    figure.set_figheight(figure.get_figheight() + 0.2 * height)
    # Set afterwards, since matplotlib may leave out a label that starts with an underscore.
    made = figure.legend(
        list(handles.values()), ["-"] * len(labels), loc="outside lower center", ncols=columns, title=title
    )
    for text, label in zip(made.get_texts(), labels, strict=True):
        text.set_text(label)


def whole_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis 1, 2, 5, 10 and so on."""
    low, high = sorted(axis.get_view_interval())
    steps = range(1, 10) if high / low < 5 else (1, 2, 5) if high / low < 1000 else (1,)
    axis.set_major_locator(LogLocator(subs=tuple(steps)))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())
