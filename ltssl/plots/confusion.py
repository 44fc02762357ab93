"""Which classes are taken for which. Classes go from the most training images down."""

import itertools

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from ltssl.leaderboard.by_class import Scored
from ltssl.plots import style

MAX_CLASSES = 30  # with a name and a number in every cell
BINS = 10
PAIRS = 20


def confusion(scored: Scored) -> Figure:
    """The whole matrix. With many classes, the mistakes between bins of classes, and the commonest pairs."""
    assert scored.predictions is not None
    order = np.argsort(-np.asarray(scored.counts), kind="stable")
    labels, predicted = scored.predictions.labels, scored.predictions.predicted[scored.metric.key]
    ranks = np.append(np.argsort(order), -1)  # the last is for a prediction that is no class
    truth, guess = ranks[labels], ranks[np.where((predicted >= 0) & (predicted < len(order)), predicted, -1)]
    if len(order) <= MAX_CLASSES:
        side = 2.6 + 0.3 * max(len(order), 8)
        figure = Figure(figsize=(side + 1.2, side), layout="constrained")
        _whole(figure.add_subplot(), truth, guess, [_short(scored.names[index]) for index in order])
    else:
        figure = Figure(figsize=(12, 5.6), layout="constrained")
        left, right = figure.subplots(1, 2, width_ratios=(3, 2))
        _binned(left, truth, guess, np.asarray(scored.counts)[order])
        _pairs(right, scored)
    figure.suptitle(style.wrap(scored.title, int(8 * figure.get_figwidth())), fontsize=10)
    return figure


def _whole(axes: Axes, truth: np.ndarray, guess: np.ndarray, names: list[str]) -> None:
    counts, sizes = _tally(truth, guess, len(names)), np.bincount(truth, minlength=len(names))
    image = _cells(axes, 100 * counts / np.maximum(sizes, 1)[:, None], counts, 100)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(
        range(len(names)), [f"{name} ({size:,})" for name, size in zip(names, sizes, strict=True)]
    )
    axes.set(xlabel="Predicted class", ylabel="True class (test images), commonest first")
    axes.figure.colorbar(image, label="Share of the true class (%)", shrink=0.7)


def _binned(axes: Axes, truth: np.ndarray, guess: np.ndarray, counts: np.ndarray) -> None:
    bin_of = np.arange(len(counts)) * BINS // len(counts)
    wrong = (truth != guess) & (guess >= 0)
    sizes = np.maximum(np.bincount(bin_of[truth], minlength=BINS), 1)
    shares = 100 * _tally(bin_of[truth[wrong]], bin_of[guess[wrong]], BINS) / sizes[:, None]
    right = 100 * np.bincount(bin_of[truth[truth == guess]], minlength=BINS) / sizes
    image = _cells(axes, shares, shares.round().astype(int), max(shares.max(), 1))
    spans = [(counts[bin_of == i].max(), counts[bin_of == i].min()) for i in range(BINS)]
    names = [f"{most:,}" if most == least else f"{most:,}–{least:,}" for most, least in spans]
    tested = np.isin(np.arange(BINS), bin_of[truth])
    scores = [
        f"{share:.0f}% right" if any else "not tested" for share, any in zip(right, tested, strict=True)
    ]
    axes.set_xticks(range(BINS), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(BINS), [f"{name} ({score})" for name, score in zip(names, scores, strict=True)])
    axes.set(
        title=f"Mistakes between {len(counts):,} classes, in {BINS} bins by size",
        xlabel="Training images of the wrongly predicted class",
        ylabel="Training images of the true class",
    )
    axes.figure.colorbar(image, label="Share of the row's test images (%)", shrink=0.7)


def _pairs(axes: Axes, scored: Scored) -> None:
    names = scored.names
    pairs = [pair for pair in scored.mistakes() if 0 <= pair[1] < len(names)][:PAIRS]
    axes.barh(range(len(pairs)), [times for *_, times in pairs], color=style.COLOURS[0])
    axes.set_yticks(range(len(pairs)), [f"{_short(names[a])} → {_short(names[b])}" for a, b, _ in pairs])
    axes.set(title="The commonest mistakes, true → predicted", xlabel="Test images", ylim=(PAIRS - 0.3, -0.7))
    style.whole_ticks(axes.xaxis)
    axes.grid(False, axis="y")


def _tally(rows: np.ndarray, columns: np.ndarray, size: int) -> np.ndarray:
    return np.bincount((rows * size + columns)[columns >= 0], minlength=size * size).reshape(size, size)


def _cells(axes: Axes, shares: np.ndarray, numbers: np.ndarray, top: float) -> AxesImage:
    for row, column in itertools.product(range(len(shares)), repeat=2):
        if number := numbers[row, column]:
            text, colour = str(number), "white" if shares[row, column] > 0.55 * top else "black"
            axes.text(column, row, text, ha="center", va="center", color=colour, size=min(8, 26 / len(text)))
    axes.grid(False)
    axes.spines[:].set_visible(True)
    return axes.imshow(shares, cmap="Blues", vmin=0, vmax=top)


def _short(name: str, width: int = 22) -> str:
    """Cut the middle out of a long name, since names of species often differ only in the last word."""
    name = " ".join(style.wrap(name, 10_000).split())
    return name if len(name) <= width else f"{name[: width // 2 - 1]}…{name[-width // 2 :]}"
