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
from results.made_up import HOSTILE, S2LA, command, main_cell, paper_record, record, save, summary, tables
from scipy import stats

from ltssl.config import load_config
from ltssl.config.shared import shared
from ltssl.errors import UserError
from ltssl.formats import read_record
from ltssl.formats.identity import budget_of, recipe_of
from ltssl.formats.loading import Found, find
from ltssl.leaderboard.frame import Arrangement, frame_of
from ltssl.leaderboard.metrics import metrics_of
from ltssl.leaderboard.outputs import render
from ltssl.leaderboard.tables import make_tables
from ltssl.plots import style
from ltssl.plots.sweep import sweep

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
    (table,) = tables(records, asked=Arrangement(pool_splits=True))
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
    (table,) = tables(varied(), asked=Arrangement(compare=True))
    assert table.facts == ["Backbone", "Epochs"]
    assert [column.detail for column in table.columns] == ["R100", "R10"]
    assert [[row.shown, *row.facts.values(), len(row.entries)] for row in table.rows] == [
        ["Untrained", "resnet18", "–", 1],
        ["moco_v2, frozen †", "resnet18", "–", 1],
        ["SimCLR", "resnet18", "60", 2],
        ["SimCLR", "resnet18", "600", 1],
        ["SimCLR + S²LA", "resnet18", "60", 1],
        ["BCL", "resnet50", "60", 1],
    ]
    (gain,) = table.rows[4].followers
    assert (gain.label, main_cell(table, gain).mean) == ("Improv.", 2)
    latex = render([table, table], "latex")
    assert re.findall(r"\\label\{(.*?)\}", latex) == ["tab:linear-toy", "tab:linear-toy-2"]
    assert {line.count("&") for line in latex.splitlines() if "&" in line} == {4, 14}
    assert next(csv.DictReader(io.StringIO(render([table], "csv"))))["backbone"] == "resnet18"


def test_captions_tell_tables_apart():
    resnet = {"type": "cifar_resnet", "layers": [2, 2, 2, 2], "channels": [64, 128, 256, 512]}
    runs = [record(config={"backbone": resnet | {"stem_stride": stride}}) for stride in (1, 2)]
    assert sorted(table.setting for table in tables(runs)) == [
        f"ResNet-18, 32 px, 60 epochs, batch 64 (backbone.stem_stride={stride})." for stride in (1, 2)
    ]
    found = find(SHARED)
    for compare in (False, True):
        made = make_tables(found, ["all"], Arrangement(compare=compare))
        assert len({(table.title, table.setting) for table in made}) == len(made)


def tuned(method, lr, ratio, validation):
    edits = {"metrics.validation.linear": summary(validation), "data.sizes.probe": 18}
    edits |= {"data.validation": {"fingerprint": "v", "size": 12}, "evaluator.settings": {"probe": {}}}
    config = {"optimizer.lr": lr, "data.probe_shots": 5}
    return record(method, avg=100 - validation, ratio=ratio, config=config, edits=edits)


TUNED = [
    tuned(method, lr, ratio, 60 if (lr == 1) == (ratio == 100) else 50)
    for method in ("simclr", "bcl")
    for lr in (1, 2)
    for ratio in (100, 10)
]


def test_a_tuned_comparison_has_one_row_a_method_and_the_real_sizes():
    (table,) = tables(TUNED, asked=Arrangement(select=True, compare=True))
    scores = {row.label: [entry.cells["avg"].mean for entry in row.entries.values()] for row in table.rows}
    assert scores == {"SimCLR": [40, 40], "BCL": [40, 40]} and "3-shot probe" in table.setting
    for fact in ("validation split of 12 images", "BCL on R100: lr=1,", "BCL on R10: lr=2,"):
        assert fact in table.notes[-1]


def test_a_plot_takes_the_same_selection_and_names():
    asked = Arrangement(select=True, names={"bcl": "Ours"})
    with style.applied():
        figure = sweep(frame_of(Found(TUNED), asked, pytest.fail), "ratio", metrics_of(TUNED)[0])
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["Ours", "SimCLR"]
    assert [line[0].get_xydata().tolist() for line in figure.axes[0].containers] == [
        [[10, 40], [100, 40]]
    ] * 2


def test_a_flag_chooses_the_figures():
    (table,) = tables([record()], asked=Arrangement(columns=["avg", "Few"]))
    assert [stat.key for stat in table.columns[0].stats] == ["avg", "few"]
    with pytest.raises(UserError, match="Did you mean 'few'"):
        tables([record()], asked=Arrangement(columns=["fev"]))


@pytest.mark.parametrize("given, plugged", [("mine", "Ours + LA"), ("first_run", "mine + LA")])
def test_a_method_is_renamed_in_all_its_rows_and_a_run_in_its_own(given, plugged):
    runs = [
        record("mine", config={"name": "first_run"}),
        record("mine", ratio=10),
        record("mine", S2LA),
        record(),
    ]
    (table,) = tables(runs, asked=Arrangement(names={given: "Ours", "S2LA": "LA"}, against="ours"))
    assert [row.label for row in table.rows] == ["SimCLR", "Ours", plugged]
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
        assert found == expected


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
