"""Each class's accuracy against its number of labelled training images."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from ltssl.formats.loading import Warn
from ltssl.formats.record import Record
from ltssl.leaderboard import protocol_columns
from ltssl.leaderboard.captions import facts_apart
from ltssl.leaderboard.metrics import Metric
from ltssl.leaderboard.names import capitalised
from ltssl.leaderboard.placing import column_of
from ltssl.plots import style
from ltssl.plots.labels import labels

TREND_BINS = 5


def per_class(records: Sequence[Record], metric: Metric, warn: Warn) -> Figure | None:
    """A panel for each protocol. Dots are classes, averaged over seeds; lines join bins of classes."""
    by_protocol = defaultdict(list)
    for record in records:
        if metric.of_test_images and _has_classes(record, metric):
            by_protocol[column_of(record)].append(record)
    if not by_protocol:
        return None
    facts = dict(zip(by_protocol, facts_apart(list(by_protocol.values())), strict=True))
    columns = protocol_columns.columns({key: group[0] for key, group in by_protocol.items()}, False, facts)
    if len(columns) > style.MAX_PANELS:
        warn(f"The per-class figure shows {style.MAX_PANELS} of {len(columns)} protocols. Name fewer runs.")
    columns = columns[: style.MAX_PANELS]

    frames = [_classes(by_protocol[column.key], metric) for column in columns]
    pens = style.pens(sorted(label for frame in frames for label in frame["label"].unique()))
    figure, panels = style.panels(len(columns), width=4.2, height=3.2)
    handles = {}
    for axes, column, frame in zip(panels, columns, frames, strict=True):
        for label, classes in frame.groupby("label"):
            colour = pens[label]["color"]
            axes.scatter(classes["images"], classes["accuracy"], s=8, alpha=0.3, color=colour, linewidths=0)
            # Classes of one size share a bin.
            bins = (classes["images"].rank(method="min") - 1) * TREND_BINS // len(classes)
            trend = classes.groupby(bins).agg({"images": "median", "accuracy": "mean"})
            handles[label] = axes.plot(trend["images"], trend["accuracy"], markersize=4, **pens[label])[0]
        data = by_protocol[column.key][0]["data"]
        counted = "Training" if sum(data["class_counts"]) == data["sizes"]["train"] else "Labelled"
        axes.set(title=style.wrap(column.title), xscale="log")
        axes.set(xlabel=f"{counted} images in the class", ylabel=style.wrap(capitalised(metric.title), 36))
        style.plain_log_ticks(axes.xaxis)
    low, high = min(axes.get_ylim()[0] for axes in panels), max(axes.get_ylim()[1] for axes in panels)
    for axes in panels:
        axes.set_ylim(low, high)
    key = f"Dots are classes. Lines join the means of up to {TREND_BINS} bins of classes."
    style.legend(figure, dict(sorted(handles.items())), key)
    return figure


def _has_classes(record: Record, metric: Metric) -> bool:
    summary, counts = metric.value(record), record["data"]["class_counts"]
    # Another data set's classes have no frequency in the training set.
    if not summary or record["evaluator"].get("target") or len(summary["per_class"]) != len(counts):
        return False
    return any(count and value is not None for count, value in zip(counts, summary["per_class"], strict=True))


def _classes(records: Sequence[Record], metric: Metric) -> pd.DataFrame:
    lines = [
        (label, index, record["config"]["seed"], count, value)
        for label, record in zip(labels(records), records, strict=True)
        for index, (count, value) in enumerate(
            zip(record["data"]["class_counts"], metric.value(record)["per_class"], strict=True)
        )
        if count and value is not None
    ]
    frame = pd.DataFrame(lines, columns=["label", "class", "seed", "images", "accuracy"])
    return frame.groupby(["label", "class", "seed"]).mean().groupby(["label", "class"]).mean().reset_index()
