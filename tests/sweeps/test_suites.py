from pathlib import Path

import numpy as np
import pytest
import tiny

from ltssl import PLUGINS, UserError
from ltssl.config import Overrides, built_in
from ltssl.sweeps import Selection, read_suite

SIZES = {"digits": 63, "table1": 72, "table4": 8, "table5": 12, "table13": 2, "robustness_cifar10": 60}
SIZES |= {"dinov2_cifar100": 1}


def cells(suite, **chosen):
    return read_suite(suite, "out", Overrides(), Selection(**chosen))


@pytest.mark.parametrize("name", built_in("suite"))
def test_built_in_suite_expands(name):
    found = cells(name)
    assert len({cell.label for cell in found}) == len(found) == SIZES.get(name, max(len(found), 2))
    assert all(len(set(cell.record_paths())) == len(cell.evaluations) for cell in found)


def test_suites_share_the_folder_of_an_equal_cell():
    assert len({cell.path for cell in cells("table1")} & {cell.path for cell in cells("table5")}) == 6


def test_shards_cover_each_cell_once():
    shards = [cell.path for index in range(3) for cell in cells("table4", shard=(index, 3))]
    assert sorted(shards) == sorted(cell.path for cell in cells("table4"))


def test_a_plugins_key_leaves_the_baseline_alone():
    found = cells(
        {"config": "bcl_s2la_digits_lt", "plugins": ["none", "s2la"], "grid": {"plugins.s2la.tau": [0, 1]}}
    )
    assert [cell.config["plugins"].get("s2la", {}).get("tau") for cell in found] == [None, 0, 1]


def test_a_grid_over_folders_gives_a_cell_for_each():
    assert len(cells({"config": "simclr_folder", "grid": {"data.root": ["a/images", "b/images"]}})) == 2


def test_dry_run_lists_and_writes_nothing(cli):
    flags = ["--methods", "simclr", "bcl", "--plugins", "none", "s2la", "--ratios", 100, "--seeds", 4]
    listed = cli("sweep", "table1", "--dry-run", *flags).out
    assert "BCL + S²LA on cifar100_lt, data.imbalance_ratio=100, seed 4" in listed
    assert listed.endswith("4 cells\n")
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"seed": [0]}, "Did you mean 'seeds'"),
        ({"seeds": 3}, "`seeds` cannot be 3"),
        ({"methods": []}, "`methods` cannot be"),
        ({"methods": ["simclr", "bcll"]}, "Did you mean 'bcl'"),
        ({"plugins": [3]}, "cannot hold 3"),
        ({"ratios": [10, 0.5]}, "imbalance"),
        ({"grid": {"method.temprature": [1]}}, "Did you mean 'method.temperature'"),
        ({"protocols": ["fintune"]}, "Did you mean 'finetune'"),
        ({"protocols": ["gap"]}, "leaderboard --metric gap"),
        ({"grid": {"runtime.precision": ["fp32", "bf16"]}}, "cannot be in `grid`"),
        ({"options": {"plugins.s2al.tau": 0}}, "Did you mean 's2la'"),
        ({"parts": ["simclr"]}, "list of dicts"),
    ],
)
def test_a_mistake_in_any_cell_is_found_before_the_first_runs(change, said):
    with pytest.raises(UserError, match=said):
        cells({"config": tiny.CONFIG} | change)


def test_parts_on_other_folders_stay_apart():
    parts = [{"options": {"data.root": root}} for root in ("a", "b", "a")]
    assert len(cells({"config": "simclr_folder", "parts": parts})) == 2


def test_a_grid_over_finetuning_trains_once():
    suite = {
        "config": tiny.CONFIG,
        "protocols": ["finetune"],
        "grid": {"evaluation.finetune.lr": [0.1, 0.01]},
    }
    (cell,) = cells(suite)
    assert len(set(cell.record_paths())) == 3


def test_a_plugins_flag_never_adds_the_plugin():
    flags = Overrides(options={"plugins.s2la.iterations": 300})
    found = read_suite("table12", "out", flags, Selection())
    assert [cell.config["plugins"].get("s2la", {}).get("iterations") for cell in found] == [None, None, 300]
    assert [cell.config["plugins"] for cell in cells("figure3b", plugins="none")] == [{}]
    with pytest.raises(UserError, match="No cell has the plug-in s2la"):
        read_suite("figure3a", "out", flags, Selection())


def test_a_parts_options_add_to_the_suites():
    (cell,) = cells(
        {"config": tiny.CONFIG, "options": {"optimizer.lr": 0.01}, "parts": [{"options": {"epochs": 9}}]}
    )
    assert (cell.config["optimizer"]["lr"], cell.config["epochs"]) == (0.01, 9)


def test_a_label_shows_what_runs():
    (cell,) = read_suite(
        {"config": tiny.CONFIG, "grid": {"epochs": [2, 4]}}, "out", Overrides(epochs=3), Selection()
    )
    assert "epochs=3" in cell.label


def test_an_axis_may_be_one_value_or_an_array():
    found = cells("table1", methods="bcl", plugins="none", ratios=np.array([10, 50]), seeds=0)
    assert [cell.config["data"]["imbalance_ratio"] for cell in found] == [10, 50]


def test_a_new_revision_is_a_new_cell(monkeypatch):
    before = cells({"config": tiny.CONFIG})[0].path
    monkeypatch.setattr(PLUGINS.get("s2la"), "revision", 2)
    assert cells({"config": tiny.CONFIG})[0].path != before
