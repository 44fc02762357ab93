"""What is printed under a table."""

from collections import defaultdict
from collections.abc import Mapping

from ltssl.leaderboard.by_class import too_few_images
from ltssl.leaderboard.measured import Draft
from ltssl.leaderboard.metrics import CLASS_MEAN
from ltssl.leaderboard.names import run_name
from ltssl.leaderboard.selection import RULE, Choice, contest_of
from ltssl.leaderboard.table import LABELS_MARK, MISSING, POOL_MARK, SCHEDULE_MARK, STEPS_MARK, Table

_SOURCES = {
    "seeds": "the seeds",
    "cuts": "the cuts",
    "images": "the test images",
    "both": "seeds and test images",
}


def legend(table: Table, unit: str) -> str:
    lines = table.lines
    entries = [entry for row in lines for entry in row.entries.values()]
    scores = [entry for row in table.rows for entry in row.entries.values()]
    words = []
    if not table.published:
        words.append(
            f"n is the number of {unit}." + " The seeds of a cut are averaged first." * (unit == "cuts")
        )
    if any(cell.sd for entry in scores for cell in entry.cells.values()):
        words.append(f"± is the standard deviation over {unit}.")
    if any((entry.seeds or 0) > 1 and not any(cell.sd for cell in entry.cells.values()) for entry in scores):
        words.append(f"Where all {unit} give the same score, that says nothing of how sure it is.")
    if CLASS_MEAN in table.stats:
        words.append(
            "Class mean weighs every class equally. Avg weighs every test image equally, so on an unbalanced "
            "test set it favours the large classes, and is not ranked."
        )
    if any(stat.key == "group_std" for stat in table.stats):
        words.append("Std is the standard deviation of Many, Medium and Few.")
    if not table.published and any(row.label.startswith("Improv.") for row in lines):
        words.append("Improv. is a plug-in's gain over its base.")
    if gains := [e for row in lines if row.kind == "improvement" for e in row.entries.values() if e.seeds]:
        words.append(f"Gains are paired on the {unit} that both rows have, if any.")
    if sources := [name for name in _SOURCES if any(entry.source == name for entry in entries)]:
        several = len(sources) > 1
        listed = " or ".join(_SOURCES[name] + f" ({name})" * several for name in sources)
        words.append(f"95% intervals are from {listed}.")
    if any(not entry.source for entry in gains):
        words.append(f"A gain has no interval without several {unit} or the records' predictions.")
    if not table.published and len(table.rows) > 1 and any(stat.better for stat in table.stats):
        words.append("Bold marks a lead only if its 95% interval over every other row excludes zero.")
    if any(stat.key not in entry.cells for entry in entries for stat in table.stats):
        words.append(f"{MISSING} is a value that does not exist, such as that of an empty group.")
    if any(row.uses_labels for row in lines):
        words.append(
            f"{LABELS_MARK} reads labels in pre-training, and does not compete with rows that do not."
        )
    return " ".join(words)


def marks(draft: Draft) -> list[str]:
    entries, notes = list(draft.entries), []
    records = [runs.first for *_, runs in entries]
    if any(record["uses_labels"] and "start" in record for record in records):
        notes.append("Weights from elsewhere count as trained with labels, unless declared label-free.")
    if changes := sorted({text for row in draft.table.lines for text in row.schedule_changes}):
        notes.append(f"{SCHEDULE_MARK} The run and its base have different learning-rate schedules.")
        draft.table.details = f"{draft.table.details} {SCHEDULE_MARK} {'; '.join(changes)}.".strip()
    if sizes := sorted(
        {record["config"]["pool"]["size"] for record in records if "pool" in record["config"]}
    ):
        listed = " or ".join(f"{size:,}" for size in sizes)
        notes.append(f"{POOL_MARK} trains on extra images, from a pool of {listed}.")
    if steps := sorted({f"{r['relative_steps']:.2f}" for r in records if r.get("relative_steps", 1) > 1}):
        notes.append(f"{STEPS_MARK} takes {' or '.join(steps)} times as many steps as plain epochs have.")
    if any(record["evaluator"]["settings"].get("sgd_probe", {}).get("best_epoch_on") for record in records):
        notes.append("The probe is tested at the epoch that scores best on the validation list.")
    return notes + _of_the_records(draft)


def _of_the_records(draft: Draft) -> list[str]:
    """What the protocol has noted, and whether its test set is too small. Each note names its rows."""
    said: dict[str, dict[str, None]] = defaultdict(dict)
    for row, _, runs in draft.entries:
        for note in draft.table.metric.notes(runs.first):
            said[note][row.label] = None
    rows = len({row.label for row in draft.table.rows})
    notes = [note if len(own) == rows else f"{'; '.join(own)}: {note}" for note, own in said.items()]
    if draft.table.counts:
        tested = {column: runs for _, column, runs in draft.entries if runs.predictions}
        advice = (too_few_images(runs.first, runs.predictions[0]) for runs in tested.values())
        draft.table.details = f"{draft.table.details} {next(filter(None, advice), '')}".strip()
    return notes


def chosen_settings(draft: Draft, choices: Mapping[str, Choice]) -> list[str]:
    if not choices:
        return []
    several, titles = (
        len(draft.table.columns) > 1,
        {column.key: column.title for column in draft.table.columns},
    )
    made = {
        f"{run_name(runs.first)}{f' on {titles[column]}' * several}: {choices[contest_of(runs.first)]}."
        for row, column, runs in draft.entries
        if not row.start
    }
    return [" ".join([RULE, *sorted(made)])]
