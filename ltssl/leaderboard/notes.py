"""What is printed under a table."""

from collections.abc import Iterator

from ltssl.formats.record import Record
from ltssl.leaderboard.metrics import CLASS_MEAN, Measure
from ltssl.leaderboard.names import tested_data
from ltssl.leaderboard.placing import grouped
from ltssl.leaderboard.table import LABELS_MARK, POOL_MARK, STEPS_MARK, Table

SAW_LABELS = {LABELS_MARK: "used labels in pre-training, or weights that are not declared label-free."}


def marks_of(record: Record) -> dict[str, str]:
    """Mark what a run had beyond the unlabelled training images and plain epochs."""
    marks = dict(SAW_LABELS) if record["uses_labels"] else {}
    if pool := record["config"].get("pool"):
        marks[POOL_MARK] = f"trains on extra images, from a pool of {pool['size']:,}."
    if (steps := record.get("relative_steps", 1)) > 1:
        marks[STEPS_MARK] = f"takes {steps:.2f} times as many steps as plain epochs have."
    return marks


def legend(table: Table, unit: str) -> str:
    """Say how to read a table of measured scores, which are averaged over `unit`."""
    stats = {stat.key for column in table.columns for stat in column.stats}
    said = [f"n is the number of {unit}, and ± their standard deviation."]
    if CLASS_MEAN.key in stats:
        said.append("Class mean weighs every class equally, and Avg favours the test set's large classes.")
    if "group_std" in stats:
        said.append("Std is the standard deviation of Many, Medium and Few.")
    if any(row.base for row in table.lines):
        said.append(f"Gains are paired on the {unit} that both rows have, if any.")
    if any(entry.source for row in table.lines for entry in row.entries.values()):
        said.append(f"Under n stands the source of the 95% intervals: {unit}, test images or both.")
    if len(table.rows) > 1:
        said.append("Bold marks a lead only if its 95% interval over every other row excludes zero.")
    return " ".join(said)


def omitted_classes(metric: Measure, record: Record) -> Iterator[str]:
    """Say over how many classes a record's means are, if they omit any."""
    summary = metric.value(record)
    if None in (recalls := summary.get("per_class", []) if isinstance(summary, dict) else []):
        counted = f"{len(recalls) - recalls.count(None)} of {len(recalls)}"
        part = "test" if metric.of_test_images else "validation"
        yield f"Class means are over {counted} classes, since the others have no {part} image."


def caveats(metric: Measure, record: Record) -> Iterator[str]:
    """Say what a record's scores leave out, and what its protocol has noted."""
    yield from omitted_classes(metric, record)
    reading, size = tested_data(record).get("reading", {}), tested_data(record)["sizes"]["test"]
    count = reading.get("test_of_unseen_classes", 0)
    own_split = record["evaluator"]["name"] == "cross_validation"  # its note gives the share
    if not own_split and (count or (size and reading.get("chosen"))):
        share = f"For {count:,} of {size:,} test images ({count / size:.1%}), the class has no training label"
        yield f"{share}. More labels are needed." if count else f"{share}."
    if note := record["declared"].get(metric.key, {}).get("note"):
        yield note


def seen_in_pretraining(record: Record) -> int:
    """Count the test images that the run trained on, or whose groups it did."""
    own = record["config"]["epochs"] and not record["evaluator"].get("target")
    return record["data"].get("reading", {}).get("pretraining_saw", 0) if own else 0


def remarks(table: Table) -> Iterator[str]:
    """Give each caveat once, with the columns and rows that it concerns, and then the selected settings."""
    measured, said = list(table.measured()), []
    for row, column, runs in measured:
        said += [(text, row, column) for text in caveats(runs.metric, runs.first)]
        if saw := seen_in_pretraining(runs.first):
            said.append(
                (f"Pre-training saw {saw:,} test images or their groups, without labels.", row, column)
            )
    for text, places in grouped(said, lambda one: one[0]).items():
        columns = list(dict.fromkeys(column for *_, column in places))
        where = [column.title or column.detail for column in columns if len(columns) < len(table.columns)]
        if len(places) < sum(column in columns for _, column, _ in measured):
            where += dict.fromkeys(row.label for _, row, _ in places)
        yield f"{'; '.join(where)}: {text}" if where else text

    if chosen := [(row, column, runs) for row, column, runs in measured if runs.results[0].chosen]:
        parts = filter(None, (runs.first["data"].get("validation") for *_, runs in chosen))
        sizes = " or ".join(f"{size:,}" for size in sorted({part["size"] for part in parts}))
        sentences = [
            "Each method shows only the setting with the highest class mean on the validation split"
            + (f" of {sizes} images" if sizes else "")
            + ", over the seeds that all its settings have. Other networks and budgets do not compete."
        ]
        for row, column, runs in chosen:
            place = f" on {column.title or column.detail}" if table.columns[1:] else ""
            sentences.append(f"{row.label}{place}: {runs.results[0].chosen}.")
        yield " ".join(sentences)
