"""The tables that a command prints of its records. Those that are `Stored` have intervals."""

import shlex
from collections.abc import Sequence

from ltssl.config import Config
from ltssl.formats import Record
from ltssl.formats.accuracy import is_unbalanced
from ltssl.formats.identity import starts_from_weights
from ltssl.formats.loading import Found, find
from ltssl.formats.predictions import Predictions, read_predictions
from ltssl.formats.record import Stored
from ltssl.leaderboard.by_class import too_few_images
from ltssl.leaderboard.frame import Arrangement
from ltssl.leaderboard.metrics import TIME, Measure, main_stat, metrics_of
from ltssl.leaderboard.names import capitalised, data_name, is_own_data, run_name, tested_data
from ltssl.leaderboard.notes import caveats
from ltssl.leaderboard.outputs import render
from ltssl.leaderboard.placing import grouped
from ltssl.leaderboard.protocols import own_table
from ltssl.leaderboard.table import Cell, Column, Entry, Row, Table
from ltssl.leaderboard.tables import make_tables
from ltssl.leaderboard.uncertainty import by_class_group, hits, paired_change
from ltssl.registry import METHODS, PLUGINS, entries

_VERDICTS = {1: "helped", -1: "hurt", 0: "cannot tell"}
_VERDICT_HEADINGS = ("Test images", "Before", "After", "Change", "95% interval", "Verdict")


def summary(*records: Record) -> str:
    """Show the scores of one or more evaluations of the same backbone. Of two, the first one's count."""
    first = records[0]
    if own_table(first):
        return render(make_tables(Found(list(records)))).rstrip()
    held: dict[Measure, Record] = {}
    for record in records:
        held |= {metric: record for metric in metrics_of([record]) if metric not in (TIME, *held)}
    title = f"{run_name(first)} on {data_name(first['data']['name'])}, seed {first['config']['seed']}"
    lines, numbers = [title + _labels_remark(first)], []
    for stats, metrics in grouped(held, lambda metric: metric.stats).items():
        if len(stats) > 1:
            lines.append(render([score_table({metric: held[metric] for metric in metrics})], "text").rstrip())
        else:
            numbers += [f"{one.title} {one.value(held[one]):.{stats[0].digits}f}" for one in metrics]
    lines.append(", ".join(numbers))
    lines += dict.fromkeys(note for metric, record in held.items() for note in caveats(metric, record))
    if starts_from_weights(first["config"]) and (pooling := first.get("model", {}).get("pooling")):
        lines.append(f"Pooling of the features: {pooling}.")
    if any(map(is_unbalanced, records)):
        lines.append("The test set is unbalanced, so Avg favours its large classes. Compare class means.")
    if not held:
        lines.append("No accuracy, because the images have no labels. `ltssl export` gives the backbone.")
    if is_own_data(first) and isinstance(first, Stored) and (test := _predictions(first)):
        lines.append(too_few_images(first, test))
        lines.append(f"For each class: ltssl report {shlex.quote(str(first.file))}")
    return "\n".join(filter(None, lines))


def comparison(records: Sequence[Record]) -> str:
    """Show the leading metric of several stored evaluations in one table, and where each lies."""
    files = [record.file for record in records if isinstance(record, Stored)]
    leading = own_table(records[0]) or next(one.key for one in metrics_of(records) if one != TIME)
    tables = make_tables(find(files), [leading], Arrangement(compare=True))
    listing = "".join(f"\n  {shlex.quote(str(file))}" for file in files)
    takers = " or `plot`" if own_table(records[0]) else ", `report` or `predict`"
    return f"{render(tables).rstrip()}\n\nGive these to `ltssl leaderboard`{takers}:{listing}"


def verdict(start: Record, run: Record) -> str:
    if table := verdict_table(start, run):
        return render([table], "text").rstrip()
    return "No verdict, since the run and its start have no predictions in common. Evaluate both again."


def verdict_table(start: Record, run: Record) -> Table | None:
    """Show what a run changed in its leading accuracy, by class group, against its starting weights."""
    metric = next((one for one in metrics_of([run]) if one.of_test_images and one.value(start)), None)
    before, after = _predictions(start), _predictions(run)
    if not (metric and before and after and metric.key in before.predicted.keys() & after.predicted.keys()):
        return None
    changes = paired_change(before, after, metric.key, tested_data(run)["groups"])
    main, rows = main_stat(shown := metric.shown([run])), []
    for stat in [main, *(stat for stat in shown if stat != main and stat.key != "avg")]:
        if change := changes.get(stat.key):
            scores = (f"{(metric.read(record) or {})[stat.key]:.2f}" for record in (start, run))
            moved = f"{change.value:+z.2f}", f"{change.low:+z.1f} to {change.high:+z.1f}"
            cells = f"{change.count:,}", *scores, *moved, _VERDICTS[change.sign]
            rows.append(Row(stat.title, facts=dict(zip(_VERDICT_HEADINGS, cells, strict=True))))
    title = f"Against the starting weights, {metric.title}: {_VERDICTS[changes[main.key].sign]}"
    return Table(title, [], rows, notes=list(caveats(metric, run)), heading="")


def labels_only_in_weights(config: Config) -> bool:
    """Whether labels can have entered a run only through its starting weights."""
    used = [entries(METHODS).get(config["method"]["type"]), *map(entries(PLUGINS).get, config["plugins"])]
    return starts_from_weights(config) and not any(getattr(kind, "uses_labels", False) for kind in used)


def _labels_remark(record: Record) -> str:
    """Say for a run's heading where labels may have entered, if anywhere."""
    if not record["uses_labels"]:
        return ""
    inherited = labels_only_in_weights(record["config"])
    return " (its starting weights may have seen labels)" if inherited else " (uses labels)"


def score_table(held: dict[Measure, Record]) -> Table:
    """Make a row of each metric. They all have the same stats."""
    stats = next(iter(held)).shown(list(held.values()))
    table = Table("", [Column("", "", stats)], [], heading="")
    for metric, record in held.items():
        cells = {key: Cell(value) for key, value in (metric.read(record) or {}).items() if value is not None}
        if (test := _predictions(record)) and metric.key in test.predicted:
            found = by_class_group(hits(test, metric.key), test, tested_data(record)["groups"])
            for key in cells.keys() & found.keys():
                cells[key].interval, cells[key].images = (found[key].low, found[key].high), found[key].count
        table.rows.append(Row(_name(metric), {"": Entry(cells)}))
    return table


def _name(metric: Measure) -> str:
    name = metric.title.removeprefix("robustness gap, ").removesuffix(" accuracy (%)")
    return name if metric.key.endswith(f"own.{name}") else capitalised(name)


def _predictions(record: Record) -> Predictions | None:
    return read_predictions(record, record.file) if isinstance(record, Stored) else None
