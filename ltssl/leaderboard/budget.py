"""The table of the `label_budget` protocol: a row for each backbone and rule, a column for each count."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from ltssl.formats.identity import budget_of, images_of
from ltssl.formats.nested import canonical
from ltssl.formats.record import Record
from ltssl.leaderboard import protocol_columns
from ltssl.leaderboard.metrics import ACCURACY, CLASS_MEAN, Metric, Stat
from ltssl.leaderboard.names import run_name
from ltssl.leaderboard.placing import row_of
from ltssl.leaderboard.table import Cell, Column, Entry, Row, Table

NAME = "label_budget"
CLASSES = Stat("classes", "Classes", digits=1)
BUDGET = Metric(
    NAME, "classes found and accuracy (%) by number of labels", (CLASSES, *ACCURACY[:3], CLASS_MEAN), True
)
_LEGEND = (
    "Classes is how many the labelled images belong to. Class mean weighs every class equally, found or not. "
    "n is the number of draws, and ± their standard deviation."
)


def is_budget(record: Record) -> bool:
    return record["evaluator"]["name"] == NAME and not record["evaluator"].get("own")


def budget_tables(records: Sequence[Record]) -> list[Table]:
    """One for each set of images and probe. A column's key is its number of labels."""
    alike = defaultdict(list)
    for record in filter(is_budget, records):
        probe = [record["evaluator"]["settings"][NAME][key] for key in ("strength", "precision")]
        alike[canonical([images_of(record["data"]), record["evaluator"]["revision"], probe])].append(record)
    return [_table(alike[key]) for key in sorted(alike)]


def _table(records: list[Record]) -> Table:
    rows: dict[tuple[Any, ...], Row] = {}
    draws: dict[tuple[Any, ...], dict[int, dict[tuple[int, int], Any]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for record in records:
        settings, size = record["evaluator"]["settings"][NAME], budget_of(record)["size"]
        for budget in (value["budget"] for value in record["metrics"].values() if isinstance(value, dict)):
            rule, seed = budget["rule"], record["config"]["seed"]
            rounds, code = (
                1 if rule == "random" else settings["rounds"],
                settings["code"][settings["rules"].index(rule)],
            )
            key = f"{run_name(record)}, {size} px", row_of(record, True), rule != "random", rule, rounds, code
            label = f"{key[0]}: {rule}" + f" in {rounds} rounds" * (rounds > 1)
            rows[key] = Row(
                label, record["config"]["method"]["type"], (), uses_labels=record["uses_labels"], variant=rule
            )
            # A draw that two records share counts once.
            network = seed if record["config"]["epochs"] else 0
            draws[key][budget["labels"]] |= {
                (network, it): own for it, own in enumerate(budget["draws"], seed)
            }
    seen: Counter[str] = Counter()
    for key, row in sorted(rows.items()):
        row.entries = {str(count): _entry(list(own.values())) for count, own in draws[key].items()}
        seen[row.label] += 1
        row.label += f" (version {seen[row.label]})" * (seen[row.label] > 1)
    data = protocol_columns.columns({"": records[0]}, timed=False)[0]
    counts = sorted({count for own in draws.values() for count in own})
    columns = [Column(str(count), data.data, f"{count:,} labels") for count in counts]
    precision, strength = settings["precision"], settings["strength"]
    setting = f"Logit-adjusted regression on unit {precision} features, with a C of {strength:g}."
    ordered = [rows[key] for key in sorted(rows)]
    return Table(
        BUDGET,
        BUDGET.stats,
        "",
        setting,
        columns,
        ordered,
        legend=_LEGEND,
        apart=[data.detail] * bool(data.detail),
    )


def _entry(draws: list[dict[str, Any]]) -> Entry:
    values = {stat.key: [draw[stat.key] for draw in draws] for stat in BUDGET.stats}
    cells = {
        key: Cell(fmean(own), stdev(own) if own[1:] else None)
        for key, own in values.items()
        if None not in own
    }
    return Entry(cells, len(draws))
