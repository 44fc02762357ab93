"""What is printed under a table."""

from collections.abc import Iterator

import numpy as np

from ltssl.formats.predictions import Predictions
from ltssl.formats.record import Record
from ltssl.leaderboard.frame import grouped
from ltssl.leaderboard.metrics import CLASS_MEAN, Measure
from ltssl.leaderboard.names import tested_data
from ltssl.leaderboard.table import LABELS_MARK, MISSING, POOL_MARK, STEPS_MARK, Table
from ltssl.leaderboard.uncertainty import groups_of

ENOUGH = 10  # with fewer independent test images, a class's interval is usually over 50 points wide
_SOURCES = {
    "seeds": "the seeds",
    "cuts": "the cuts",
    "images": "the test images",
    "both": "seeds and test images",
}


def legend(table: Table, unit: str) -> str:
    """Say how to read what this table has. `unit` is what its scores are averaged over."""
    stats = {stat.key: stat for column in table.columns for stat in column.stats}
    entries = [entry for row in table.lines for entry in row.entries.values()]
    scores = [entry for row in table.rows for entry in row.entries.values() if entry.runs]
    spread = [any(cell.sd for cell in entry.cells.values()) for entry in scores if (entry.seeds or 0) > 1]
    gains = [entry for row in table.lines if row.base for entry in row.entries.values() if entry.seeds]
    sources = [name for name in _SOURCES if any(entry.source == name for entry in entries)]
    listed = " or ".join(_SOURCES[name] + (f" ({name})" if sources[1:] else "") for name in sources)
    sentences = {
        f"n is the number of {unit}.": scores,
        "The seeds of a cut are averaged first.": scores and unit == "cuts",
        f"± is the standard deviation over {unit}.": any(spread),
        f"Where all {unit} give the same score, that says nothing of how sure it is.": not all(spread),
        "Class mean weighs every class equally.": CLASS_MEAN.key in stats,
        "Avg favours the test set's large classes, and is not ranked.": {CLASS_MEAN.key, "avg"} <= set(stats),
        "Std is the standard deviation of Many, Medium and Few.": "group_std" in stats,
        f"Gains are paired on the {unit} that both rows have, if any.": gains,
        f"95% intervals are from {listed}.": sources,
        f"A gain has no interval without several {unit} or predictions.": any(not it.source for it in gains),
        "Bold marks a lead only if its 95% interval over every other row excludes zero.": (
            scores and table.rows[1:] and any(stat.better for stat in stats.values())
        ),
        f"{MISSING} is a value that does not exist, such as that of an empty group.": any(
            key not in entry.cells for entry in entries for key in stats
        ),
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def marks(table: Table) -> Iterator[str]:
    """Explain the marks beside the rows' names."""
    records = [runs.first for *_, runs in table.measured()]
    if any(row.uses_labels for row in table.lines):
        yield f"{LABELS_MARK} used labels in pre-training, or weights that are not declared label-free."
    if sizes := sorted(
        {record["config"]["pool"]["size"] for record in records if "pool" in record["config"]}
    ):
        yield f"{POOL_MARK} trains on extra images, from a pool of {' or '.join(f'{n:,}' for n in sizes)}."
    if steps := sorted({f"{r['relative_steps']:.2f}" for r in records if r.get("relative_steps", 1) > 1}):
        yield f"{STEPS_MARK} takes {' or '.join(steps)} times as many steps as plain epochs have."


def omitted_classes(metric: Measure, record: Record) -> str:
    """Say over how many classes a record's means are, if they omit any."""
    summary = metric.value(record)
    recalls = summary.get("per_class", []) if isinstance(summary, dict) else []
    if None not in recalls:
        return ""
    part = "test" if metric.of_test_images else "validation"
    counted = len(recalls) - recalls.count(None)
    return f"Class means are over {counted} of {len(recalls)} classes, since the others have no {part} image."


def unlearned_classes(record: Record) -> str:
    """Give the share of test images whose class has no training label, if any is or `select` ran."""
    data = tested_data(record)
    reading, size = data.get("reading", {}), data["sizes"]["test"]
    count = reading.get("test_of_unseen_classes", 0)
    own_split = record["evaluator"]["name"] == "cross_validation"  # its note gives the share
    if own_split or not (count or (size and reading.get("chosen"))):
        return ""
    share = f"For {count:,} of {size:,} test images ({count / size:.1%}), the class has no training label."
    return f"{share} More labels are needed." if count else share


def seen_in_pretraining(record: Record) -> int:
    """Count the test images that the run trained on, or whose groups it did."""
    own = record["config"]["epochs"] and not record["evaluator"].get("target")
    return record["data"].get("reading", {}).get("pretraining_saw", 0) if own else 0


def caveats(table: Table) -> Iterator[str]:
    """Say what the scores leave out, and what their protocols have noted."""
    measured = list(table.measured())
    omitted = {
        column.title or column.detail: omitted_classes(it.metric, it.first) for _, column, it in measured
    }
    unlearned = {column.title or column.detail: unlearned_classes(it.first) for _, column, it in measured}
    yield from (f"{title}: {text}" for title, text in [*omitted.items(), *unlearned.items()] if text)
    if saw := max((seen_in_pretraining(it.first) for *_, it in measured), default=0):
        yield f"Pre-training saw {saw:,} test images or their groups, without labels."
    said = [(note, row.label) for row, _, runs in measured for note in runs.metric.notes(runs.first)]
    for note, pairs in grouped(said, lambda pair: pair[0]).items():
        labels = dict.fromkeys(label for _, label in pairs)
        yield (
            note if len(labels) == len({row.label for row in table.rows}) else f"{'; '.join(labels)}: {note}"
        )


def independent_images(test: Predictions, classes: int = 0) -> np.ndarray:
    """Count each class's test images, with those of one group as one."""
    return np.bincount(np.unique(np.stack([test.labels, groups_of(test)]), axis=1)[0], minlength=classes)


def small_classes(table: Table) -> Iterator[str]:
    """Count the classes whose own scores are unsure, in a table that shows its test images."""
    tests = {
        column.title: runs.predictions[0]
        for _, column, runs in table.measured()
        if table.counts and runs.predictions
    }
    for title, test in tests.items():
        sizes = independent_images(test)[np.unique(test.labels)]
        if small := (sizes < ENOUGH).sum():
            yield f"{title}: {small} of {len(sizes)} classes have under {ENOUGH} independent test images."


def chosen_settings(table: Table) -> Iterator[str]:
    """Say how each row's setting was selected, and which it is."""
    chosen = [(row, column, runs) for row, column, runs in table.measured() if runs.results[0].chosen]
    if not chosen:
        return
    parts = filter(None, (runs.first["data"].get("validation") for *_, runs in chosen))
    sizes = " or ".join(f"{size:,}" for size in sorted({part["size"] for part in parts}))
    sentences = [
        "Each method shows only the setting with the highest class mean on the validation split"
        + (f" of {sizes} images" if sizes else "")
        + ", over the seeds that all its settings have. Other networks, lengths and batches do not compete."
    ]
    for row, column, runs in chosen:
        where = f" on {column.title}" if table.columns[1:] else ""
        sentences.append(f"{row.label}{where}: {runs.results[0].chosen}.")
    yield " ".join(sentences)
