import pytest
from results.made_up import record, tables

from ltssl.errors import UserError
from ltssl.formats import gap_record, read_record, write_record

BALANCED = {"data.profile": "balanced"}


def test_gap_of_each_accuracy(tmp_path):
    write_record(gap_record(record(avg=45), record(avg=60, config=BALANCED)), tmp_path / "gap.json")
    made = read_record(tmp_path / "gap.json")
    assert made["evaluator"]["name"] == "gap"
    assert made["metrics"]["gap"] == {
        "linear": {"balanced": 60, "imbalanced": 45, "absolute": 15, "relative": 25},
        "knn": {"balanced": 50, "imbalanced": 35, "absolute": 15, "relative": 30},
    }


@pytest.mark.parametrize(
    "changes, words",
    [
        ({"ratio": 10}, "train on"),
        ({"edits": {"data.fingerprints.test": "other"}}, "test set"),
        ({"edits": {"data.fingerprints.probe": "other"}}, "probe set"),
        ({"edits": {"evaluator.settings.epochs": 1}}, "evaluator.settings.epochs"),
        ({"edits": {"config.epochs": 1}}, "protocol.epochs"),
        ({"method": "bcl"}, "method.type"),
        ({"edits": {"metrics": {}}}, "no accuracy in common"),
    ],
)
def test_unlike_runs_have_no_gap(changes, words):
    with pytest.raises(UserError, match=words):
        gap_record(record(), record(config=BALANCED, **changes))


def test_swapped_runs_are_refused():
    with pytest.raises(UserError, match="long-tailed run first"):
        gap_record(record(config=BALANCED), record())


def test_a_sweep_gives_gaps_by_size_and_seed_and_a_stored_one_counts_once():
    runs = [
        record(seed=seed, ratio=ratio, avg=avg + seed * slope, config={"data.profile": profile})
        for seed in (0, 1)
        for ratio, profile, avg, slope in (
            (100, "exp", 40, 0),
            (100, "balanced", 50, 2),
            (10, "exp", 57, 0),
            (10, "balanced", 60, 0),
        )
    ]
    (table,) = tables([*runs, record(seed=7), gap_record(runs[0], runs[1])], "gap")
    (row,) = table.rows
    entries = {column.detail: row.entries[column.key] for column in table.columns}
    assert {name: (e.cells["absolute"].mean, e.seeds) for name, e in entries.items()} == {
        "R100": (11, 2),
        "R10": (3, 2),
    }
    assert entries["R100"].cells["relative"].mean == pytest.approx((100 * 10 / 50 + 100 * 12 / 52) / 2)


def test_no_balanced_run_says_what_is_needed():
    with pytest.raises(UserError, match="data.profile=balanced"):
        tables([record()], "gap")
