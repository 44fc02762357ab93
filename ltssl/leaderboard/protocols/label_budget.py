"""The table of the `label_budget` protocol: a row for each backbone and rule, a column for each count."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from ltssl.formats.identity import budget_of, images_of
from ltssl.formats.nested import canonical
from ltssl.leaderboard import captions
from ltssl.leaderboard.frame import Result, grouped
from ltssl.leaderboard.metrics import ACCURACY, CLASS_MEAN, metrics_of
from ltssl.leaderboard.notes import omitted_classes
from ltssl.leaderboard.statistics import averaged
from ltssl.leaderboard.table import Column, Row, Stat, Table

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
    rows: dict[tuple[Any, ...], Row] = {}
    draws: dict[Any, dict[int, dict[Any, Any]]] = defaultdict(lambda: defaultdict(dict))
    for one in results:
        record, seed = one.record, one.record["config"]["seed"]
        settings, name = record["evaluator"]["settings"][NAME], f"{one.name}, {budget_of(record)['size']} px"
        for budget in (value["budget"] for value in record["metrics"].values() if isinstance(value, dict)):
            rule = budget["rule"]
            rounds = 1 if rule == "random" else settings["rounds"]
            key = (
                name,
                one.row,
                rule != "random",
                rule,
                rounds,
                settings["code"][settings["rules"].index(rule)],
            )
            label = f"{name}: {rule}" + (f" in {rounds} rounds" if rounds > 1 else "")
            rows[key] = Row(label, method=rule, uses_labels=record["uses_labels"])
            network = seed if record["config"]["epochs"] else 0  # a draw that two records share counts once
            draws[key][budget["labels"]] |= {
                (network, i): draw for i, draw in enumerate(budget["draws"], seed)
            }
    seen: Counter[str] = Counter()
    for key, row in sorted(rows.items()):
        row.entries = {str(count): averaged(list(own.values()), _STATS) for count, own in draws[key].items()}
        seen[row.label] += 1
        row.label += f" (version {seen[row.label]})" if seen[row.label] > 1 else ""
    (images,) = captions.columns({"": results[0]}, _STATS)
    counts = sorted({count for own in draws.values() for count in own})
    subject = captions.images(images)
    omitted = {omitted_classes(metric, results[0].record) for metric in metrics_of([results[0].record])}
    return Table(
        f"Classes found and accuracy (%) by number of labels on {subject}",
        [
            Column(str(count), f"{count:,} labels", _STATS, images.data, f"{count:,} labels")
            for count in counts
        ],
        [rows[key] for key in sorted(rows)],
        f"Logit-adjusted regression on unit {settings['precision']} features, "
        f"with a C of {settings['strength']:g}.",
        notes=sorted(omitted - {""}),
        legend="Classes is how many the labelled images belong to. Class mean weighs every class equally, "
        "found or not. n is the number of draws, and ± their standard deviation.",
        metric=NAME,
        subject=subject,
    )
