"""The table of the `label_budget` protocol: a row for each backbone and rule, a column for each count."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ltssl.formats.identity import images_of
from ltssl.formats.nested import canonical
from ltssl.leaderboard import captions
from ltssl.leaderboard.frame import Result
from ltssl.leaderboard.measured import rows_of
from ltssl.leaderboard.metrics import ACCURACY, CLASS_MEAN, metrics_of
from ltssl.leaderboard.names import apart
from ltssl.leaderboard.notes import omitted_classes
from ltssl.leaderboard.placing import grouped
from ltssl.leaderboard.statistics import averaged
from ltssl.leaderboard.table import Column, Stat, Table

NAME = "label_budget"
_STATS = (Stat("classes", "Classes", digits=1), *ACCURACY[:3], CLASS_MEAN)


def budget_tables(results: Sequence[Result]) -> list[Table]:
    """Make a table for each set of images and regression. A column's key is its number of labels."""

    def protocol(one: Result) -> str:
        evaluator = one.record["evaluator"]
        regression = [evaluator["settings"][NAME][key] for key in ("strength", "precision")]
        return canonical([images_of(one.record["data"]), evaluator["revision"], regression])

    return [_table(own) for _, own in sorted(grouped(results, protocol).items())]


def _table(results: list[Result]) -> Table:
    rows = []
    for run in rows_of(results):
        draws: dict[Any, dict[int, dict[Any, Any]]] = defaultdict(lambda: defaultdict(dict))
        for record in (one.record for one in run.results):
            settings, seed = record["evaluator"]["settings"][NAME], record["config"]["seed"]
            model = seed if record["config"]["epochs"] else 0  # a draw that two records share counts once
            for budget in (
                value["budget"] for value in record["metrics"].values() if isinstance(value, dict)
            ):
                rule, own = budget["rule"], enumerate(budget["draws"], seed)
                rounds = 1 if rule == "random" else settings["rounds"]
                key = rule != "random", rule, rounds, settings["code"][settings["rules"].index(rule)]
                draws[key][budget["labels"]] |= {(model, number): draw for number, draw in own}
        keys = sorted(draws)
        extras = apart([key[:3] for key in keys], [{"code": key[3]} for key in keys])
        for key, extra in zip(keys, extras, strict=True):
            _, rule, rounds, _ = key
            label = f"{run.label}: {rule}" + (f" in {rounds} rounds" if rounds > 1 else "") + extra
            entries = {str(count): averaged(list(own.values()), _STATS) for count, own in draws[key].items()}
            rows.append(replace(run, label=label, entries=entries, method=rule))
    data, subject = results[0].record["data"]["name"], captions.images(results[0])
    counts = sorted({int(count) for row in rows for count in row.entries})
    network = captions.setting([one.record for one in results], NAME)
    return Table(
        f"Classes found and accuracy (%) by number of labels on {subject}",
        [Column(str(count), f"{count:,} labels", _STATS, data, f"{count:,} labels") for count in counts],
        rows,
        f"Logit-adjusted regression with a C of {settings['strength']:g}, on unit features at precision "
        + (f"{settings['precision']} ({network})." if network else f"{settings['precision']}."),
        notes=sorted({note for metric in metrics_of([record]) for note in omitted_classes(metric, record)}),
        legend="Classes is how many the labelled images belong to. Class mean weighs every class equally, "
        "found or not. n is the number of draws, and ± their standard deviation.",
        name=NAME,
        subject=subject,
    )
