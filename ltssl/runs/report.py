"""Records as the table that a command prints."""

from ltssl.formats import Record
from ltssl.formats.accuracy import is_unbalanced
from ltssl.leaderboard.names import data_name, row_name

_ROWS = {
    "linear": "Linear probe",
    "linear_balanced": "Balanced probe",
    "linear_standardized": "Standardized probe",
    "knn": "kNN",
    "finetune": "Fine-tuned",
    "transfer": "Transfer",
    "linear_sgd": "SGD probe",
    "knn1": "kNN@1",
    "knn10": "kNN@10",
    "svm_few_shot": "Few-shot SVM",
    "svm": "Long-tailed SVM",
    "validation": "Validation probe",
}
_COLUMNS = {"many": "Many", "medium": "Medium", "few": "Few", "group_std": "Std", "avg": "Avg"}
_GAPS = {"balanced": "Balanced", "imbalanced": "Long tail", "absolute": "Gap", "relative": "Gap %"}
_SCORES = {"nmi": "NMI", "geometric_nmi": "Geometric NMI"}


def summary(*records: Record) -> str:
    """Accuracies in percent, of one or more evaluations of the same backbone."""
    config = records[0]["config"]
    metrics = {name: value for record in records for name, value in record["metrics"].items()}
    if "validation" in metrics:
        metrics["validation"] = metrics["validation"]["linear"]
    own = {f"{name} ": value for name, value in metrics.get("own", {}).items()}
    labels = _ROWS | {name: name for name, value in own.items() if isinstance(value, dict)}
    numbers = _SCORES | {name: name.strip() for name in own if name not in labels}
    metrics, unbalanced = metrics | own, any(map(is_unbalanced, records))
    title = f"{row_name(config['method'], config['plugins'])} on {data_name(records[0]['data']['name'])}"
    lines = [f"{title}, seed {config['seed']}" + (" (uses labels)" if records[0]["uses_labels"] else "")]
    leading = {"class_mean": "Class mean"} if unbalanced else {}
    for columns, rows in ((leading | _COLUMNS, metrics), (_GAPS, metrics.get("gap", {}))):
        if shown := [name for name in labels if name in rows]:
            lines.append(" " * 18 + "".join(f"{heading:>10}" for heading in columns.values()))
        for name in shown:
            cells = ["-" if (value := rows[name].get(key)) is None else f"{value:.2f}" for key in columns]
            lines.append(f"{labels[name]:<18}" + "".join(f"{cell:>10}" for cell in cells))
    if scores := [f"{label} {metrics[name]:.3f}" for name, label in numbers.items() if name in metrics]:
        lines.append(", ".join(scores))
    if unbalanced:
        lines.append("The test set is unbalanced, so Avg favours its large classes. Compare class means.")
    if not metrics:
        lines.append("No accuracy, because the images have no labels. `ltssl export` gives the backbone.")
    return "\n".join(lines)
