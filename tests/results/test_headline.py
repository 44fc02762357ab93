"""What leads a table when the test set is unbalanced, and what the table says of its data."""

import csv
import io
import json

import numpy as np
import pytest
from results.made_up import record, tables
from sklearn.metrics import balanced_accuracy_score

from ltssl.errors import UserError
from ltssl.formats import accuracy_summary, gap_record, load_results, write_record
from ltssl.formats.reported import built_in_papers, check_paper
from ltssl.leaderboard.outputs import render
from ltssl.runs import summary


def old(method, avg, per_class, **more):
    """As release 1a990d0 wrote it: no `class_mean`."""
    return record(method, edits={"metrics.linear.avg": avg, "metrics.linear.per_class": per_class}, **more)


RUNS = [old("simclr", 91.0, [100, 100, 80, 80, 0, 0]), old("bcl", 85.0, [90, 90, 80, 80, 40, 40])]


def test_the_class_mean_equals_scikit_learns():
    rng = np.random.default_rng(0)
    labels, predictions = (
        rng.choice(4, 300, p=[0.8, 0.1, 0.07, 0.03]),
        rng.choice(4, 300, p=[0.7, 0.1, 0.1, 0.1]),
    )
    found = accuracy_summary(predictions, labels, 5, {"many": [0], "medium": [1], "few": [2, 3, 4]})
    assert found["class_mean"] == pytest.approx(100 * balanced_accuracy_score(labels, predictions))


def test_it_leads_and_ranks_for_old_records_of_an_unbalanced_test_set(tmp_path):
    again = [
        old("bcl", 85 + up, [90, 90, 80, 80, 40, 40 + up], seed=seed) for seed, up in enumerate((0.75, -0.75))
    ]
    (table,) = tables([RUNS[0], old("simclr", 91.0, [100, 100, 80, 80, 0, 0], seed=1), *again])
    assert table.columns[0].stats[0].key == "class_mean"
    cells = [next(iter(row.entries.values())).cells for row in table.rows]
    assert [(c["class_mean"].mean, c["class_mean"].best, c["avg"].best) for c in cells] == [
        (60, False, False),
        (70, True, False),
    ]
    assert '<option value="class_mean" selected>' in render([table], "html")
    assert [row["class_mean"] for row in csv.DictReader(io.StringIO(render([table], "csv")))] == [
        "60.0",
        "70.0",
    ]
    heading, linear = summary(RUNS[0]).splitlines()[1:3]
    assert heading.split()[:2] == ["Class", "mean"] and linear.split()[2] == "60.00"
    write_record(RUNS[0] | {"version": 1}, tmp_path / "result.json")
    assert load_results(tmp_path)["metrics.linear.class_mean"].tolist() == [60]


def test_a_balanced_test_set_keeps_its_columns():
    (table,) = tables([record()])
    assert [stat.title for stat in table.columns[0].stats] == ["Many", "Medium", "Few", "Std", "Avg"]
    assert "Class mean" not in summary(record())


def test_a_class_mean_says_over_how_many_classes_it_is():
    some = old("simclr", 91.0, [100, None, 80, 80, None, 0])
    said = "Class means are over 4 of 6 classes"
    assert said in summary(some) and said not in summary(RUNS[0])
    for format in ("md", "csv", "latex", "html"):
        assert said in render(tables([some]), format)


def test_a_heading_says_where_labels_may_have_entered():
    warm = dict(config={"backbone.pretrained": True}, edits={"uses_labels": True})
    headings = [summary(record(method, **warm)).partition("\n")[0] for method in ("simclr", "supervised")]
    assert headings[0].endswith("weights may have seen labels)") and headings[1].endswith("(uses labels)")


def test_the_gap_compares_class_means():
    balanced = old("simclr", 90.0, [80] * 6, config={"data.profile": "balanced"})
    assert gap_record(RUNS[0], balanced)["metrics"]["gap"]["linear"]["absolute"] == 20


def test_a_column_names_the_users_data_and_its_real_ratio():
    edits = {"data.name": "folder:Birds", "data.class_counts": [32, 17, 9, 5, 2, 1]}
    (table,) = tables([record(ratio=20, edits=edits)])
    assert table.title.endswith("on Birds") and table.columns[0].title == "R20 (32 after rounding)"


def test_weights_from_elsewhere_are_marked_unless_declared_label_free():
    warm = {"backbone.pretrained": True}
    runs = [
        record(),
        record(avg=80, config=warm, edits={"uses_labels": True}),
        record("bcl", config=warm, edits={"label_free_weights": True}),
    ]
    assert [row.shown for row in tables(runs)[0].rows] == [
        "SimCLR",
        "SimCLR from given weights †",
        "BCL from given weights",
    ]


def test_a_mistake_in_published_figures_is_named():
    paper = json.loads(json.dumps(built_in_papers()[0]))
    figures, said = paper["figures"], []
    figures[0]["metric"] = "Linear"
    check_paper(paper, "mine.json", said.append)
    assert "names the metric Linear" in said[0]
    figures.insert(1, figures[0] | {"avg": 1.0})
    with pytest.raises(UserError, match="twice .*figures.0 and figures.1"):
        check_paper(paper, "mine.json", said.append)
    figures[0]["avrg"] = figures[0].pop("avg")
    with pytest.raises(UserError, match="figures.0.avg"):
        check_paper(paper, "mine.json")
