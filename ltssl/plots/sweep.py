"""A metric against a swept config key."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ltssl.errors import UserError, unknown
from ltssl.formats.nested import canonical
from ltssl.formats.record import Record
from ltssl.leaderboard.frame import Result
from ltssl.leaderboard.metrics import Measure, main_stat
from ltssl.leaderboard.names import brief, capitalised, data_name, in_order, tested_data, varying
from ltssl.leaderboard.notes import omitted_classes
from ltssl.plots import style
from ltssl.plots.labels import labels, settings_of

SIZE = "data.size"
ALIASES = {"ratio": "data.imbalance_ratio", "size": SIZE}
TITLES = {SIZE: "Training images", "data.imbalance_ratio": "Imbalance ratio"}


def sweep(results: Sequence[Result], name: str, metric: Measure) -> Figure:
    """Draw a line for each config, with the spread of its seeds. One that lacks the key is level."""
    results = [one for one in results if metric.read(one.record)]
    records = [one.record for one in results]
    if not records:
        raise UserError(
            f"No record has the metric {metric.name}, so --key has nothing to draw. Try another --metric."
        )
    flats = [{**settings_of(record), SIZE: record["data"]["sizes"]["train"]} for record in records]
    key = _resolve(name, flats)
    values = sorted(
        {canonical(flat[key]): flat[key] for flat in flats if flat.get(key) is not None}.values(),
        key=in_order,
    )
    numeric = all(type(value) in (int, float) for value in values)
    places = {canonical(value): value if numeric else place for place, value in enumerate(values)}
    xs = [places.get(canonical(flat.get(key))) for flat in flats]

    names = _apart(labels(results, without={key, "data.subsample"} if key == SIZE else {key}), xs, records)
    frame = pd.DataFrame([metric.read(record) for record in records], dtype=float).assign(
        label=names, x=pd.Series(xs, dtype=float), seed=[record["config"]["seed"] for record in records]
    )
    frame = frame.groupby(["label", "x", "seed"], dropna=False, as_index=False).mean()
    main = main_stat(shown := metric.shown(records))
    stats = [main, *(stat for stat in shown if stat != main and stat.better and stat.key != "group_std")]
    stats = [stat for stat in stats if frame[stat.key].notna().any()] or stats[:1]

    pens = style.pens(frame["label"])
    figure, panels = style.panels(len(stats))
    handles: dict[str, Any] = {}
    barred = False
    for axes, stat in zip(panels, stats, strict=True):
        drawn = {}
        for label, runs in frame.groupby("label"):
            points = runs.groupby("x")[stat.key].agg(["mean", "std"])
            if len(level := runs.loc[runs["x"].isna(), stat.key]):
                dotted: dict[str, Any] = pens[label] | {"linestyle": (0, (1, 1))}
                line = axes.axhline(level.mean(), markersize=4, fillstyle="none", **dotted)
                handles[f"{label}, without {name}" if len(points) else label] = line
            if len(points):
                pen = pens[label] if numeric else {**pens[label], "linestyle": ""}
                spread = points["std"].where(points["std"] > 1e-9)  # equal seeds get no bar
                bars = spread if spread.notna().any() else None
                drawn[label] = axes.errorbar(
                    points.index, points["mean"], bars, markersize=4, capsize=2, **pen
                )
        handles |= drawn
        barred |= any(line.has_yerr for line in drawn.values())
        axes.set(xlabel=style.wrap(TITLES.get(key, key)), ylabel=stat.title)
        _ticks(axes, values, numeric)
    figure.suptitle(capitalised(metric.title))
    bars_note = "Means over seeds. Bars span ± one standard deviation." if barred else None
    omitted = [note for record in records for note in omitted_classes(metric, record)]
    style.legend(figure, handles, bars_note, *omitted)
    return figure


def _resolve(name: str, flats: Sequence[dict[str, Any]]) -> str:
    """The swept key that `name` spells out or ends."""
    swept = [
        key for key in varying(flats) if len({canonical(flat[key]) for flat in flats if key in flat}) > 1
    ]
    name = ALIASES.get(name, name)
    matches = [name] if name in swept else [key for key in swept if key.endswith(f".{name}")]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UserError(f"--key {name} could mean {' or '.join(matches)}. Write the key in full.")
    if not swept:
        raise UserError("No config key varies between these runs. Give the folder of a whole sweep.")
    raise unknown("swept key", name, swept)


def _apart(names: list[str], xs: list[Any], records: Sequence[Record]) -> list[str]:
    """Split a label whose runs were tested on other images, or at one point trained on other images."""
    tests, protocols = defaultdict(set), defaultdict(set)
    for name, x, record in zip(names, xs, records, strict=True):
        tests[name].add(_test_set(record))
        protocols[name, x, _test_set(record)].add(record["hashes"]["protocol"])
    made = []
    for name, x, record in zip(names, xs, records, strict=True):
        label = f"{name}, tested on {_test_set(record)}" if len(tests[name]) > 1 else name
        mixed = len(protocols[name, x, _test_set(record)]) > 1
        made.append(f"{label}, protocol {record['hashes']['protocol'][:6]}" if mixed else label)
    return made


def _test_set(record: Record) -> str:
    data = tested_data(record)
    return f"{data_name(data['name'])} {str(data['fingerprints']['test'])[:6]}"


def _ticks(axes: Axes, values: list[Any], numeric: bool) -> None:
    if not numeric:
        axes.set_xticks(range(len(values)), [style.wrap(brief(value), 16) for value in values])
        axes.set_xlim(-0.5, len(values) - 0.5)
    elif values[0] > 0 and values[-1] / values[0] >= 8:
        axes.set_xscale("log")
        style.plain_log_ticks(axes.xaxis)
        if len(values) <= 6:
            axes.set_xticks(values, [f"{value:g}" for value in values])
    elif len(values) <= 4:
        axes.set_xticks(values, [f"{value:g}" for value in values])
    else:
        axes.locator_params(axis="x", nbins=5)
