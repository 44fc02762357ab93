"""What is printed under a table."""

from collections.abc import Mapping

from ltssl.leaderboard.measured import Draft
from ltssl.leaderboard.metrics import CLASS_MEAN
from ltssl.leaderboard.names import row_name
from ltssl.leaderboard.selection import RULE, Choice, contest_of
from ltssl.leaderboard.table import LABELS_MARK, MISSING, POOL_MARK, SCHEDULE_MARK, STEPS_MARK, Table


def legend(table: Table, unit: str) -> str:
    lines = table.lines
    entries = [entry for row in lines for entry in row.entries.values()]
    cells = [cell for entry in entries for cell in entry.cells.values()]
    words = []
    if not table.published:
        words.append(
            f"n is the number of {unit}." + " The seeds of a cut are averaged first." * (unit == "cuts")
        )
    if any(cell.sd is not None for cell in cells):
        words.append(f"± is the standard deviation over {unit}.")
    if CLASS_MEAN in table.stats:
        words.append(
            "Class mean weighs every class equally. Avg weighs every test image equally, so on an unbalanced "
            "test set it favours the large classes, and is not ranked."
        )
    if any(stat.key == "group_std" for stat in table.stats):
        words.append("Std is the standard deviation of Many, Medium and Few.")
    if not table.published and any(row.kind == "improvement" for row in lines):
        words.append(f"Improv. is the mean gain over the base on the {unit} that both have.")
    if any(cell.interval for cell in cells):
        gap = table.metric.name.startswith("gap")
        words.append(f"{'Each' if gap else 'Its'} 95% interval is paired by {unit.removesuffix('s')}.")
    if any(stat.key not in entry.cells for entry in entries for stat in table.stats):
        words.append(f"{MISSING} is a value that does not exist, such as that of an empty group.")
    if any(row.uses_labels for row in lines):
        words.append(f"{LABELS_MARK} reads labels in pre-training, and is never marked best.")
    if any(row.uses_labels and (row.method == "external" or "given weights" in row.label) for row in lines):
        words.append("Weights from elsewhere count as doing so, unless they were declared label-free.")
    return " ".join(words)


def marks(draft: Draft) -> list[str]:
    records, notes = draft.records, []
    if changes := sorted({text for row in draft.table.lines for text in row.schedule_changes}):
        listed = "; ".join(changes)
        notes.append(
            f"{SCHEDULE_MARK} The run and its base have different learning-rate schedules: {listed}."
        )
    if sizes := sorted(
        {record["config"]["pool"]["size"] for record in records if "pool" in record["config"]}
    ):
        listed = " or ".join(f"{size:,}" for size in sizes)
        notes.append(f"{POOL_MARK} trains on extra images, from a pool of {listed}.")
    if steps := sorted({f"{r['relative_steps']:.2f}" for r in records if r.get("relative_steps", 1) > 1}):
        notes.append(f"{STEPS_MARK} takes {' or '.join(steps)} times as many steps as plain epochs have.")
    if any(record["evaluator"]["settings"].get("sgd_probe", {}).get("best_epoch_on") for record in records):
        notes.append("The probe is tested at the epoch that scores best on the validation list.")
    return notes


def chosen_settings(draft: Draft, choices: Mapping[str, Choice]) -> list[str]:
    if not choices:
        return []
    several = len(draft.table.columns) > 1
    made = {
        f"{row_name(r['config']['method'], r['config']['plugins'])}{f' on {column.title}' * several}: "
        f"{choices[contest_of(r)]}."
        for column in draft.table.columns
        for r in draft.runs[column.key].values()
    }
    return [" ".join([RULE, *sorted(made)])]
