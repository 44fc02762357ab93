"""Records as the text that a command prints. Those that are `Stored` have intervals."""

import shlex
from collections.abc import Sequence

from ltssl.formats import Record
from ltssl.formats.accuracy import is_unbalanced
from ltssl.formats.geometry import GROUPS, MEASURES, geometry_in
from ltssl.formats.identity import starts_from_weights
from ltssl.formats.loading import find
from ltssl.formats.predictions import Predictions, read_predictions
from ltssl.formats.record import Stored
from ltssl.leaderboard.budget import budget_tables
from ltssl.leaderboard.by_class import too_few_images
from ltssl.leaderboard.leaderboard import Layout, make_tables
from ltssl.leaderboard.metrics import ACCURACY, GAP, TIME, Metric, Stat, main_stat, metrics_of
from ltssl.leaderboard.names import capitalised, data_name, is_own_data, run_name, tested_data
from ltssl.leaderboard.outputs import render
from ltssl.leaderboard.uncertainty import by_class_group, hits, paired_change
from ltssl.plots.labels import labels

_VERDICTS = {1: "helped", -1: "hurt", 0: "cannot tell"}


def summary(*records: Record) -> str:
    """The scores of one or more evaluations of the same backbone. Of two, the first one's count."""
    if budget := budget_tables(records):
        return render(budget).rstrip()
    if geometry_in(records[0]):
        return geometry_table(records)
    first = records[0]
    held: dict[Metric, Record] = {}
    for record in records:
        held |= {metric: record for metric in metrics_of([record]) if metric not in (TIME, *held)}
    title = f"{run_name(first)} on {data_name(first['data']['name'])}, seed {first['config']['seed']}"
    lines = [title + " (uses labels)" * first["uses_labels"]]
    lines += _accuracies({metric: record for metric, record in held.items() if metric.stats == ACCURACY})
    if gaps := [[_name(m), *_numbers(m, record, GAP)] for m, record in held.items() if m.stats == GAP]:
        lines += _aligned([["", *(stat.title for stat in GAP)], *gaps])
    numbers = [
        f"{metric.title} {metric.value(record):.{metric.stats[0].digits}f}"
        for metric, record in held.items()
        if len(metric.stats) == 1
    ]
    lines += [", ".join(numbers)] * bool(numbers)
    lines += dict.fromkeys(note for metric, record in held.items() for note in metric.notes(record))
    if starts_from_weights(first["config"]) and (pooling := first.get("model", {}).get("pooling")):
        lines.append(f"Pooling of the features: {pooling}.")
    if any(map(is_unbalanced, records)):
        lines.append("The test set is unbalanced, so Avg favours its large classes. Compare class means.")
    if not held:
        lines.append("No accuracy, because the images have no labels. `ltssl export` gives the backbone.")
    if is_own_data(first) and isinstance(first, Stored) and (test := _predictions(first)):
        lines += filter(None, [too_few_images(first, test)])
        lines.append(f"For each class: ltssl report {shlex.quote(str(first.file))}")
    return "\n".join(lines)


def comparison(records: Sequence[Record]) -> str:
    """The leading metric of several stored evaluations, in one table, and where each lies."""
    if geometry_in(records[0]):
        return geometry_table(records)
    files = [record.file for record in records if isinstance(record, Stored)]
    leading = [metric.key for metric in metrics_of(records) if metric != TIME][:1]
    tables = budget_tables(records) or make_tables(find(files), leading, layout=Layout(compare=True))
    listing = "".join(f"\n  {shlex.quote(str(file))}" for file in files)
    return f"{render(tables).rstrip()}\n\nGive these to `ltssl leaderboard`, `report` or `predict`:{listing}"


def geometry_table(records: Sequence[Record]) -> str:
    """The measures of the `geometry` protocol, with a row for each class group and run."""
    names = labels(records)
    if len(set(names)) < len(names):
        names = [f"{name}, seed {it['config']['seed']}" for name, it in zip(names, records, strict=True)]
    arrows = {"higher": "↑", "lower": "↓", None: ""}
    grid = [["", *(f"{capitalised(it.title)} {arrows[it.better]}" for it in MEASURES.values())]]
    for group in GROUPS:
        for name, record in zip(names, records, strict=True):
            if values := geometry_in(record).get(group):
                cells = (f"{values[measure]:.{it.digits}f}" for measure, it in MEASURES.items())
                grid.append([f"{group.capitalize()}: {name}", *cells])
    notes = dict.fromkeys(it["note"] for record in records for it in record["declared"].values())
    return "\n".join([*_aligned(grid), *notes])


def verdict(start: Record, run: Record) -> str:
    """What a run changed in its leading accuracy, by class group, against its starting weights."""
    metric = next((one for one in metrics_of([run]) if one.of_test_images and one.value(start)), None)
    before, after = _predictions(start), _predictions(run)
    if not (metric and before and after and metric.key in before.predicted.keys() & after.predicted.keys()):
        return "No verdict, since the run and its start have no predictions in common. Evaluate both again."
    changes = paired_change(before, after, metric.key, tested_data(run)["groups"])
    main = main_stat(shown := metric.shown([run]))
    grid = [["", "Test images", "Before", "After", "Change", "95% interval", "Verdict"]]
    for stat in [main, *(stat for stat in shown if stat != main and stat.key != "avg")]:
        if change := changes.get(stat.key):
            scores = (_numbers(metric, record, [stat])[0] for record in (start, run))
            moved = f"{change.value:+z.2f}", f"{change.low:+z.1f} to {change.high:+z.1f}"
            grid.append([stat.title, f"{change.count:,}", *scores, *moved, _VERDICTS[change.sign]])
    heading = f"Against the starting weights, {metric.title}: {_VERDICTS[changes[main.key].sign]}"
    return "\n".join([heading, *_aligned(grid)])


def _aligned(grid: Sequence[Sequence[str]]) -> list[str]:
    """The first column to the left, and the others to the right."""
    first, *widths = (max(map(len, cells)) for cells in zip(*grid, strict=True))
    padded = ([name.ljust(first), *map(str.rjust, cells, widths)] for name, *cells in grid)
    return ["   ".join(cells).rstrip() for cells in padded]


def _accuracies(held: dict[Metric, Record]) -> list[str]:
    if not held:
        return []
    stats = next(iter(held)).shown(list(held.values()))
    grid, counts = [["", *(stat.title for stat in stats)]], dict[tuple[str, ...], None]()
    for metric, record in held.items():
        grid.append([_name(metric), *_numbers(metric, record, stats)])
        if (test := _predictions(record)) and metric.key in test.predicted:
            found = by_class_group(hits(test, metric.key), test, tested_data(record)["groups"])
            cells = [found.get(stat.key) for stat in stats]
            grid.append(["  95% interval", *(f"{e.low:.1f}-{e.high:.1f}" if e else "" for e in cells)])
            counts[("Test images", *(f"{e.count:,}" if e else "" for e in cells))] = None
    return _aligned([*grid, *counts])


def _name(metric: Metric) -> str:
    name = metric.title.removeprefix("robustness gap, ").removesuffix(" accuracy (%)")
    return name if metric.key.endswith(f"own.{name}") else capitalised(name)


def _numbers(metric: Metric, record: Record, stats: Sequence[Stat]) -> list[str]:
    values = metric.read(record) or {}
    return ["-" if values[stat.key] is None else f"{values[stat.key]:.2f}" for stat in stats]


def _predictions(record: Record) -> Predictions | None:
    return read_predictions(record, record.file) if isinstance(record, Stored) else None
