"""A metric that no table or plot has heard of."""

import pytest
from results.made_up import command, main_cell, record, save, summary, tables

from ltssl import Metric
from ltssl.formats.loading import Found
from ltssl.leaderboard.frame import Arrangement
from ltssl.leaderboard.tables import make_tables
from ltssl.runs import summary as printed

DECLARED = {
    "centroid": Metric("nearest centroid", note="Means of unit features."),
    "loss": Metric("loss", "lower"),
}


def own(method, seed, avg, **more):
    metrics = {"own": {"centroid": summary(avg + seed), "loss": 1 / (avg + seed), "width": 3.0}}
    return record(method, seed=seed, edits={"metrics": metrics, "declared": DECLARED}, **more)


RUNS = [own(method, seed, avg) for method, avg in (("simclr", 40), ("bcl", 60)) for seed in range(3)]


@pytest.mark.parametrize("name, best", [("centroid", ["BCL"]), ("own.loss", ["BCL"]), ("width", [])])
def test_it_ranks_as_declared(name, best):
    (table,) = tables(RUNS, name)
    assert [row.label for row in table.rows if main_cell(table, row).best] == best


def test_it_is_shown_unasked_if_nothing_else_leads():
    (table,) = make_tables(Found(RUNS))
    assert table.title == "Nearest centroid accuracy (%) on toy" and "Means of unit features." in table.notes
    assert "Nearest centroid" in printed(RUNS[0]) and "loss 0.025" in printed(RUNS[0])


def test_it_plots_and_has_a_gap(tmp_path):
    save([own("simclr", 0, 40 + ratio / 10, ratio=ratio) for ratio in (10, 100)], tmp_path)
    command("plot", tmp_path, "--metric", "centroid", "--key", "ratio")
    assert sorted(path.stem for path in tmp_path.glob("plots/*.png")) == ["per_class", "sweep_ratio"]
    (table,) = tables([RUNS[0], own("simclr", 0, 50, config={"data.profile": "balanced"})], "gap.centroid")
    assert main_cell(table, table.rows[0]).mean == 20 and "nearest centroid" in table.title


def test_a_new_built_in_leads_and_selects():
    def run(lr, avg):
        metrics = {
            "logistic": summary(90 - avg),
            "linear": summary(9),
            "validation": {"logistic": summary(avg)},
        }
        declared = {name: Metric(name, headline=True) for name in ("logistic", "linear")}
        edits = {"metrics": metrics, "declared": declared, "data.validation": {"fingerprint": "v", "size": 9}}
        return record(config={"optimizer.lr": lr}, edits=edits)

    first, second = make_tables(Found([run(1, 50), run(2, 60)]), asked=Arrangement(select=True))
    assert (first.name, second.name) == ("logistic", "linear")
    assert [main_cell(first, row).mean for row in first.rows] == [30]
