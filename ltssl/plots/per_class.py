"""Each class's accuracy against its number of labelled training images."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from ltssl.formats.loading import Warn
from ltssl.formats.record import Record
from ltssl.leaderboard import captions
from ltssl.leaderboard.frame import Result
from ltssl.leaderboard.measured import with_starts
from ltssl.leaderboard.metrics import Measure
from ltssl.leaderboard.names import capitalised
from ltssl.leaderboard.placing import grouped
from ltssl.plots import style
from ltssl.plots.labels import labels

TREND_BINS = 5


def per_class(results: Sequence[Result], metric: Measure, warn: Warn) -> Figure | None:
    """Draw a panel for each protocol. Dots are classes, averaged over seeds; lines join bins of classes."""
    results = [one for one in results if metric.of_test_images and _has_classes(one.record, metric)]
    by_protocol = grouped(with_starts(results), lambda one: one.table + one.column)
    if not by_protocol:
        return None
    if len(by_protocol) > style.MAX_PANELS:
        warn(
            f"The per-class figure shows {style.MAX_PANELS} of {len(by_protocol)} protocols. Name fewer runs."
        )
    groups = sorted(by_protocol.values(), key=lambda own: captions.order(own[0].record))[: style.MAX_PANELS]

    frames = [_classes(group, metric) for group in groups]
    pens = style.pens(sorted(label for frame in frames for label in frame["label"].unique()))
    figure, panels = style.panels(len(groups), width=4.2, height=3.2)
    handles = {}
    for axes, group, frame in zip(panels, groups, frames, strict=True):
        for label, classes in frame.groupby("label"):
            colour = pens[label]["color"]
            axes.scatter(classes["images"], classes["accuracy"], s=8, alpha=0.3, color=colour, linewidths=0)
            # Classes of one size share a bin.
            bins = (classes["images"].rank(method="min") - 1) * TREND_BINS // len(classes)
            trend = classes.groupby(bins).agg({"images": "median", "accuracy": "mean"})
            handles[label] = axes.plot(trend["images"], trend["accuracy"], markersize=4, **pens[label])[0]
        data = group[0].record["data"]
        counted = "Training" if sum(data["class_counts"]) == data["sizes"]["train"] else "Labelled"
        title = "; ".join([captions.images(group[0]), captions.setting([group[0].record], metric.key)])
        axes.set(title=style.wrap(title), xscale="log")
        axes.set(xlabel=f"{counted} images in the class", ylabel=style.wrap(capitalised(metric.title), 36))
        style.plain_log_ticks(axes.xaxis)
    low, high = min(axes.get_ylim()[0] for axes in panels), max(axes.get_ylim()[1] for axes in panels)
    for axes in panels:
        axes.set_ylim(low, high)
    key = f"Dots are classes. Lines join the means of up to {TREND_BINS} bins of classes."
    style.legend(figure, dict(sorted(handles.items())), key)
    return figure


def _has_classes(record: Record, metric: Measure) -> bool:
    summary, counts = metric.value(record), record["data"]["class_counts"]
    # Another data set's classes have no frequency in the training set.
    if not summary or record["evaluator"].get("target") or len(summary["per_class"]) != len(counts):
        return False
    return any(count and value is not None for count, value in zip(counts, summary["per_class"], strict=True))


def _classes(results: Sequence[Result], metric: Measure) -> pd.DataFrame:
    records = [one.record for one in results]
    lines = [
        (label, index, record["config"]["seed"], count, value)
        for label, record in zip(labels(results), records, strict=True)
        for index, (count, value) in enumerate(
            zip(record["data"]["class_counts"], metric.value(record)["per_class"], strict=True)
        )
        if count and value is not None
    ]
    frame = pd.DataFrame(lines, columns=["label", "class", "seed", "images", "accuracy"])
    return frame.groupby(["label", "class", "seed"]).mean().groupby(["label", "class"]).mean().reset_index()
