"""Pooled cuts, one table for a paper, named rows, and the commands on the page."""

import csv
import html
import io
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import tiny
from results.made_up import HOSTILE, S2LA, command, paper_record, record, save, tables
from scipy import stats

from ltssl.config import Overrides, load_config
from ltssl.config.shared import shared
from ltssl.formats import read_record
from ltssl.formats.identity import budget_of, recipe_of
from ltssl.formats.loading import find
from ltssl.formats.nested import digest
from ltssl.formats.reported import built_in_papers
from ltssl.leaderboard.leaderboard import Layout, make_tables
from ltssl.leaderboard.outputs import render
from ltssl.leaderboard.table1 import TABLE1, table1
from ltssl.plots import style
from ltssl.sweeps import Selection, read_suite

SHARED = Path(__file__).parents[2] / "benchmarks/results"


def test_cuts_are_pooled_with_paired_gains():
    scores = np.random.default_rng(0).normal(50, 3, (2, 5, 2))
    records = [
        record(plugins=plugins, seed=seed, avg=scores[row, cut, seed], config={"data.split_seed": cut})
        for row, plugins in enumerate(({}, S2LA))
        for cut in range(5)
        for seed in range(2)
    ]
    records.append(record(ratio=10))
    assert len(tables(records)[0].columns) == 6
    (table,) = tables(records, layout=Layout(pool_splits=True))
    assert [column.detail for column in table.columns] == ["R100, seeded cuts", "R10, seeded cuts"]
    base, _, gain = (row.entries[table.columns[0].key] for row in table.lines)
    by_cut = scores.mean(2)
    assert (base.cells["avg"].mean, base.cells["avg"].sd) == pytest.approx(
        (by_cut[0].mean(), by_cut[0].std(ddof=1))
    )
    assert gain.cells["avg"].interval == pytest.approx(
        stats.ttest_rel(by_cut[1], by_cut[0]).confidence_interval()
    )
    assert base.seeds == gain.seeds == 5 and "n is the number of cuts" in table.legend


def test_a_gap_has_an_interval_over_seeds():
    pairs = [(50, 45), (52, 44), (49, 46)]
    records = [
        record(seed=seed, avg=avg, config={"data.profile": profile})
        for seed, pair in enumerate(pairs)
        for avg, profile in zip(pair, ("balanced", "exp"), strict=True)
    ]
    (entry,) = tables(records, "gap")[0].rows[0].entries.values()
    expected = stats.ttest_1samp([100 * (high - low) / high for high, low in pairs], 0).confidence_interval()
    assert entry.cells["relative"].interval == pytest.approx(expected)


def varied():
    outside = {"epochs": 0, "name": "moco_v2_folder", "backbone.checkpoint": "sha256:12acfce3aa"}
    return [
        record(avg=50),
        record(plugins=S2LA, avg=52),
        record(avg=60, config={"epochs": 600}),
        record("bcl", avg=55, config={"backbone.type": "resnet50", "name": "mine"}),
        record("untrained", avg=20, config={"epochs": 0}),
        record("external", avg=90, config=outside, edits={"uses_labels": True}),
        record(ratio=10),
    ]


def test_one_table_has_every_budget_and_the_ratios_side_by_side():
    assert len(tables(varied())) == 4
    (table,) = tables(varied(), layout=Layout(compare=True))
    assert table.facts == ["Backbone", "Epochs", "Batch", "Labels"]
    assert [column.detail for column in table.columns] == ["R100", "R10"]
    assert [[row.shown, *row.facts, len(row.entries)] for row in table.rows] == [
        ["Untrained", "resnet18", "–", "–", "no", 1],
        ["moco_v2, frozen †", "resnet18", "–", "–", "yes", 1],
        ["SimCLR", "resnet18", "60", "64", "no", 2],
        ["SimCLR", "resnet18", "600", "64", "no", 1],
        ["SimCLR + S²LA", "resnet18", "60", "64", "no", 1],
        ["BCL", "ResNet-50", "60", "64", "no", 1],
    ]
    (gain,) = table.rows[4].followers
    assert (gain.label, gain.cell(table.columns[0], table.main).mean) == ("Improv.", 2)
    latex = render([table, table], "latex")
    assert re.findall(r"\\label\{(.*?)\}", latex) == ["tab:linear-toy", "tab:linear-toy-2"]
    assert {line.count("&") for line in latex.splitlines() if "&" in line} == {6, 16}
    assert next(csv.DictReader(io.StringIO(render([table], "csv"))))["backbone"] == "resnet18"


def test_titles_name_what_differs_and_captions_hold_no_config():
    resnet = {"type": "cifar_resnet", "layers": [2, 2, 2, 2], "channels": [64, 128, 256, 512]}
    runs = [record(config={"backbone": resnet | {"stem_stride": stride}}) for stride in (1, 2)]
    runs += [
        record(config={"epochs": 5}),
        record(config={"epochs": 5}, edits={"evaluator.settings.flip": True}),
    ]
    assert sorted(table.title.partition(" on toy ")[2] for table in tables(runs)) == [
        "(ResNet-18, 60 epochs, stem stride 1)",
        "(ResNet-18, 60 epochs, stem stride 2)",
        "(resnet18, 5 epochs, default settings)",
        "(resnet18, 5 epochs, with flip)",
    ]
    found = find(SHARED)
    found.records += [*runs, paper_record(config={"backbone.layers": [1, 1, 1, 1]})]
    models = "|".join({it["config"]["backbone"].get("name", "") for it in found.records} - {""})
    for compare in (False, True):
        made = make_tables(found, ["all"], layout=Layout(compare=compare))
        assert len({table.title for table in made}) == len({table.caption for table in made}) == len(made)
        text = " ".join(table.caption + " " + table.caveat for table in made)
        assert not re.search(r"[=\[_{]|[a-z]\.[a-z]", re.sub(models, "", text))


@pytest.mark.parametrize("given", ["mine", "first_run"])
def test_a_method_is_renamed_in_all_its_rows(given):
    runs = [
        record("mine", config={"name": "first_run"}),
        record("mine", ratio=10),
        record("mine", S2LA),
        record(),
    ]
    (table,) = tables(runs, layout=Layout(names={given: "Ours", "S2LA": "LA"}, against="ours"))
    assert [row.label for row in table.rows] == ["SimCLR", "Ours", "Ours + LA"]
    assert table.rows[0].followers[0].label == "Gain over Ours"


def test_a_row_can_be_named(tmp_path, capsys):
    save(records := varied(), tmp_path)
    names = "--name", "mine", HOSTILE[0], "--name", records[1]["hashes"]["recipe"][:6], "Ours"
    command("leaderboard", tmp_path, "--compare", "--format", "csv", *names)
    assert {HOSTILE[0], "Ours"} <= {
        row["name"] for row in csv.DictReader(io.StringIO(capsys.readouterr().out))
    }
    with pytest.raises(Exception, match="mine"):
        command("leaderboard", tmp_path, "--name", "mien", "Ours")


def test_published_figures_stand_beside_their_own_split():
    def run(split, **config):
        made = paper_record(
            config={"epochs": 2000, "data.published_split": split, "data.probe_shots": 100} | config
        )
        made["data"]["sizes"]["train"] = 9754
        return made

    for split, expected in ((1, [46.3]), (2, [])):
        table = tables([run(split)], reported=True)[0]
        found = [entry.cells["avg"].mean for row in table.rows[0].followers for entry in row.entries.values()]
        assert table.standing == "Paper's settings" and found == expected


def test_table_1s_cells_are_known_by_the_suites_hashes():
    cells = read_suite("table1", None, Overrides(), Selection(seeds=[0], ratios=[100]))
    hashes = [
        digest(recipe_of({"config": shared(cell.config), "revisions": cell.revisions})) for cell in cells
    ]
    assert sorted(hashes) == sorted(TABLE1.values())
    runs = [paper_record("bcl", seed=seed, avg=50 + seed) for seed in (0, 1, 2)]
    for run in runs[:2]:
        run["hashes"]["recipe"] = TABLE1["bcl none"]
    rows = table1(built_in_papers()[0], runs)
    assert (rows["BCL"]["R100"].measured, rows["BCL"]["R100"].published) == (50.5, 56.45)
    assert sum(cell.seeds == 0 for cells in rows.values() for cell in cells.values()) == 23


def test_a_shared_record_gives_its_own_config():
    records = {
        read_record(path)["hashes"]["recipe"]: path for path in sorted(SHARED.glob("*cifar*-probe-*.json"))
    }
    for path in records.values():
        if (stored := read_record(path))["config"]["epochs"]:
            again = stored | {"config": stored["config"] | shared(load_config(path))}
            assert (recipe_of(again), budget_of(again)) == (recipe_of(stored), budget_of(stored))


def test_the_pages_commands_reproduce_their_rows(cli):
    suite = dict(config=tiny.CONFIG | dict(epochs=1), methods=["byol", "untrained"], plugins=["none"])
    suite |= dict(protocols=["standardized"], options={"schedule.by_step": False})
    cli("sweep", tiny.write("suite.py", suite), "--work-dir", "first")
    page = cli("leaderboard", "first", "--format", "html", "--metric", "linear_standardized").out
    for line in re.findall("<code>(.*)</code>", page):
        for step in html.unescape(line).split(" && "):
            cli(*shlex.split(step)[1:], "--cfg-options", "runtime.precision=fp32")
    first, again = (
        {
            str(found["hashes"]): found["metrics"]
            for found in map(read_record, Path(folder).rglob("standardized*.json"))
        }
        for folder in ("first", "work_dirs")
    )
    assert first == again and len(first) == 2


def test_no_two_lines_look_alike():
    with style.applied():
        pens = list(style.pens(map(str, range(336))).values())
    assert len({tuple(pen.values()) for pen in pens}) == 336
    assert len({(pen["color"], pen["marker"]) for pen in pens[:84]}) == 84


def test_an_official_splits_gap_is_to_its_own_control():
    records = []
    for split, profile in ((split, profile) for split in (1, 2) for profile in ("exp", "balanced")):
        config = {"data.published_split": split, "data.profile": profile}
        records.append(record(config=config, edits={"data.fingerprints.train": f"{split} {profile}"}))
    assert len(tables(records, "gap")[0].columns) == 2
