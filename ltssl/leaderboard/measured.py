"""Tables of measured results: rows are recipes, columns are protocols, and seeds are averaged."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from ltssl.formats.accuracy import is_unbalanced
from ltssl.formats.identity import recipe_of, starts_from_weights
from ltssl.formats.nested import canonical, flatten
from ltssl.formats.record import Record
from ltssl.leaderboard import pairing, protocol_columns, statistics
from ltssl.leaderboard.metrics import Metric
from ltssl.leaderboard.names import distinctions, in_order, in_words, row_name
from ltssl.leaderboard.table import SCHEDULE_MARK, Entry, Row, Table, mark_best

Entries = Mapping[tuple[str, ...], Entry]


@dataclass
class Draft:
    """A table with the records behind it: one that stands for each column, and one for each of its rows."""

    table: Table
    columns: dict[str, Record] = field(default_factory=dict)
    runs: Mapping[str, dict[str, Record]] = field(default_factory=dict)

    @property
    def records(self) -> list[Record]:
        return [record for runs in self.runs.values() for record in runs.values()]

    @property
    def first(self) -> Record:
        return self.columns[self.table.columns[0].key]


def measured_tables(records: Sequence[Record], metric: Metric) -> list[Draft]:
    """The tables of one metric, those with the paper's settings first. Record order changes nothing."""
    columns: dict[str, dict[str, Record]] = defaultdict(dict)
    lines = []
    for record in records:
        if (values := metric.read(record)) is not None:
            column, recipe = record["hashes"]["protocol"], record["hashes"]["recipe"]
            if metric.name == "time":
                column += ascii(protocol_columns.hardware(record))
            if recipe not in columns[column] or record["uses_labels"]:
                columns[column][recipe] = record
            sample = {"cut": record.get("cut", ""), "seed": str(record["config"]["seed"])}
            lines.append({"column": column, "recipe": recipe, **sample, **values})
    if not lines:
        return []

    stats = [stat.key for stat in metric.stats]
    scores = statistics.by_seed(pd.DataFrame(lines).astype(dict.fromkeys(stats, float)))
    pairs = [
        (column, *pair)
        for column, runs in columns.items()
        for pair in pairing.pairs({recipe: recipe_of(record) for recipe, record in runs.items()})
    ]
    gains = statistics.paired(
        scores, pd.DataFrame(pairs, columns=["column", "recipe", "base"], dtype=str), stats
    )
    improvements: dict[str, dict[tuple[str, ...], Entry]] = defaultdict(dict)
    for pair in pairs:
        improvements[pair[0]][pair] = gains.get(pair, Entry({}, seeds=0))
    means = statistics.over_seeds(scores, stats, interval=metric.name.startswith("gap"))

    layout: dict[str, dict[str, dict[str, Record]]] = defaultdict(dict)
    for column, runs in columns.items():
        record = runs[min(runs)]
        layout[canonical([protocol_columns.standing(record), protocol_columns.shared_by_table(record)])][
            column
        ] = runs
    drafts = [_draft(metric, layout[key], means, improvements) for key in sorted(layout)]
    drafts.sort(
        key=lambda draft: (
            protocol_columns.STANDINGS.index(draft.table.standing),
            -draft.first["config"]["epochs"],
        )
    )
    return drafts


def _draft(
    metric: Metric,
    columns: Mapping[str, dict[str, Record]],
    means: Entries,
    improvements: Mapping[str, Entries],
) -> Draft:
    heads = {column: runs[min(runs)] for column, runs in columns.items()}
    recipes = {recipe: record for runs in columns.values() for recipe, record in runs.items()}
    rows = rows_of(recipes)
    for column, runs in columns.items():
        for recipe, record in runs.items():
            rows[recipe].entries[column] = means[column, recipe]
            rows[recipe].uses_labels |= record["uses_labels"]
            rows[recipe].extra_data |= "pool" in record["config"]
            rows[recipe].more_steps |= record.get("relative_steps", 1) > 1
    gains = {pair: entry for column in columns for pair, entry in improvements[column].items()}
    _add_improvements(rows, recipes, gains)

    ordered = [
        replace(column, unbalanced=any(map(is_unbalanced, columns[column.key].values())))
        for column in protocol_columns.columns(heads, timed=metric.name == "time")
    ]
    first = heads[ordered[0].key]
    standing, meaning = protocol_columns.standing(first)
    setting = f"{protocol_columns.setting(first)} {meaning}".strip()
    stats = metric.shown([record for runs in columns.values() for record in runs.values()])
    table = Table(metric, stats, standing, setting, ordered, list(rows.values()))
    if first["evaluator"]["name"] == "gap" and "accuracy" in first["evaluator"]["settings"]:
        table.remarks.append("The test set is unbalanced, so these accuracies are class means.")
    if apart := protocol_columns.what_differs(heads):
        table.remarks.append(f"Each column is its own protocol and is ranked alone. They differ in: {apart}.")
    mark_best(table)
    return Draft(table, heads, columns)


def rows_of(recipes: Mapping[str, Record]) -> dict[str, Row]:
    """A row for each recipe, in order. Rows of one name show the keys that tell them apart."""
    namesakes = defaultdict(list)
    for recipe, record in recipes.items():
        namesakes[record.get("label") or _name(record)].append(recipe)
    made = []
    for name, hashes in sorted(namesakes.items()):
        flats = {recipe: flatten(recipe_of(recipes[recipe])) for recipe in hashes}
        keys = sorted({key for flat in flats.values() for key in flat})
        hashes.sort(key=lambda recipe: ([in_order(flats[recipe].get(key)) for key in keys], recipe))
        extras = distinctions([flats[recipe] for recipe in hashes])
        uses = Counter(extras)
        for recipe, extra in zip(hashes, extras, strict=True):
            config = recipes[recipe]["config"]
            extra = ", ".join(filter(None, (extra, f"recipe {recipe[:6]}" if uses[extra] > 1 else "")))
            label = f"{name} ({extra})" if extra else name
            method, plugins = config["method"], tuple(sorted(config["plugins"]))
            variant = "temperature schedule" if isinstance(method.get("temperature"), dict) else None
            made.append(Row(label, method["type"], plugins, recipe=recipe, variant=variant))
    return {row.recipe: row for row in sorted(made, key=lambda row: row.order)}


def _name(record: Record) -> str:
    config = record["config"]
    name = row_name(config["method"], config["plugins"])
    if config["method"]["type"] == "external":  # its run is named after its file or its timm name
        recipe = str(config.get("recipe")).removesuffix(".py")
        return f"{name} ({config['name'].removesuffix(f'_{recipe}')})"
    return name + (" from given weights" if config["epochs"] and starts_from_weights(config) else "")


def _add_improvements(rows: Mapping[str, Row], recipes: Mapping[str, Record], gains: Entries) -> None:
    """Put each improvement under its row."""
    by_pair: dict[tuple[str, str], dict[str, Entry]] = defaultdict(dict)
    for (column, recipe, base), entry in gains.items():
        by_pair[recipe, base][column] = entry
    bases = Counter(row.method for row in rows.values() if not row.plugins)
    for (recipe, base), entries in sorted(by_pair.items()):
        row = rows[recipe]
        changes = pairing.schedule_changes(recipes[recipe]["config"], recipes[base]["config"])
        label = "Improv." + (f" over {rows[base].label}" if bases[row.method] > 1 else "")
        label += f" {SCHEDULE_MARK}" if changes else ""
        row.followers.append(
            Row(
                label,
                row.method,
                row.plugins,
                "improvement",
                recipe,
                base,
                row.uses_labels,
                entries,
                schedule_changes=changes,
            )
        )


def explain_differences(drafts: Sequence[Draft], numbers: Sequence[int]) -> None:
    """Tell each table why it is not part of the first table on the same data set."""
    earliest: dict[str, tuple[int, Record]] = {}
    for number, draft in zip(numbers, drafts, strict=True):
        other, record = earliest.setdefault(draft.first["data"]["name"], (number, draft.first))
        protocols = protocol_columns.shared_by_table(draft.first), protocol_columns.shared_by_table(record)
        lines = in_words(*protocols, "here", "there")
        if lines:
            draft.table.remarks.append(
                f"Not ranked with table {other}, whose protocol differs: {'; '.join(lines)}."
            )
