"""The report by class, as Markdown or CSV."""

import csv
import io

from ltssl.leaderboard.by_class import COLUMNS, Scored, too_few_images
from ltssl.leaderboard.outputs import csv as spreadsheet
from ltssl.leaderboard.outputs import markdown
from ltssl.leaderboard.table import MISSING

_HEADINGS = ["Class", "Group", "Train", "Test", "Recall", "95% interval", "Precision", "Most often taken for"]


def as_csv(scored: Scored) -> str:
    def cell(value: object) -> object:
        if isinstance(value, str):
            return spreadsheet.escape(value)
        return round(value, 4) if isinstance(value, float) else value

    out = io.StringIO()
    lines = ([cell(line[key]) for key in COLUMNS] for line in scored.lines())
    csv.writer(out, lineterminator="\n").writerows([COLUMNS, *lines])
    return spreadsheet.marked(out.getvalue())


def as_markdown(scored: Scored) -> str:
    def number(value: float | None, style: str) -> str:
        return MISSING if value is None else format(value, style)

    grid = [
        [
            markdown.escape(line["class"]),
            (line["group"] or "").capitalize(),
            *(number(line[key], ",") for key in ("train", "test")),
            number(line["recall"], ".1f"),
            "" if line["recall_low"] is None else "[{recall_low:.1f}, {recall_high:.1f}]".format(**line),
            number(line["precision"], ".1f"),
            f"{markdown.escape(line['mistaken_for'])} ({line['mistakes']:,})" if line["mistakes"] else "",
        ]
        for line in scored.lines()
    ]
    notes = ["Train counts labelled training images.", *scored.caveats]
    if test := scored.predictions:
        notes += ["Precision depends on how common each class is in the test set."]
        notes += filter(None, [too_few_images(scored.record, test)])
    else:
        notes += ["This record has no predictions, so it gives only recall. `ltssl evaluate` writes them."]
    title = f"### By class: {markdown.escape(scored.title)}"
    return "\n\n".join([title, markdown.padded([_HEADINGS, *grid]), " ".join(notes)]) + "\n"
