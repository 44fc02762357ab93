"""The report by class, as Markdown or CSV."""

from ltssl.leaderboard.by_class import Scored, too_few_images
from ltssl.leaderboard.outputs import csv, markdown
from ltssl.leaderboard.table import MISSING, Row, Table


def as_csv(scored: Scored) -> str:
    lines = [
        {key: round(value, 4) if isinstance(value, float) else value for key, value in line.items()}
        for line in scored.lines()
    ]
    return csv.marked(csv.written(lines))


def as_markdown(scored: Scored) -> str:
    rows = []
    for line in scored.lines():
        facts = {
            "Group": (line["group"] or "").capitalize(),
            "Train": f"{line['train']:,}",
            "Test": MISSING if line["test"] is None else f"{line['test']:,}",
            "Recall": MISSING if line["recall"] is None else f"{line['recall']:.1f}",
            "95% interval": "{recall_low:.1f} to {recall_high:.1f}".format(**line) if line["test"] else "",
            "Precision": MISSING if line["precision"] is None else f"{line['precision']:.1f}",
            "Most often taken for": "{mistaken_for} ({mistakes:,})".format(**line)
            if line["mistakes"]
            else "",
        }
        rows.append(Row(line["class"], facts=facts))
    notes = ["Train counts labelled training images.", *scored.caveats]
    if test := scored.predictions:
        notes += ["Precision depends on how common each class is in the test set."]
        notes += filter(None, [too_few_images(scored.record, test)])
    else:
        notes += ["This record has no predictions, so it gives only recall. Evaluate the run again for more."]
    table = Table(f"By class: {scored.title}", [], rows, legend=" ".join(notes), heading="Class")
    return markdown.section(table)
