"""Gains over any row, what is bold, and frozen models beside the runs that start from them."""

import csv
import io

import numpy as np
import pytest
from results.made_up import S2LA, command, main_cell, record, save_tested, tables
from scipy import stats

from ltssl.catalog import shared_records
from ltssl.errors import UserError
from ltssl.formats import read_record
from ltssl.formats.loading import Found, find
from ltssl.formats.predictions import read_predictions
from ltssl.formats.reported import check_paper
from ltssl.leaderboard import sharing
from ltssl.leaderboard.frame import Arrangement
from ltssl.leaderboard.outputs import render
from ltssl.leaderboard.tables import make_tables
from ltssl.leaderboard.uncertainty import paired_change
from ltssl.runs.report import verdict

LABELS = np.repeat(np.arange(3), 200)


def guesses(right, labels=LABELS, seed=0):
    return np.where(np.random.default_rng(seed).random(len(labels)) < right, labels, (labels + 1) % 3)


def only(row):
    (entry,) = row.entries.values()
    return entry


def bold(table):
    return [row.label for row in table.rows if main_cell(table, row).best]


def seeded(method, scores, first=0, **more):
    return [record(method, seed=seed, avg=avg, **more) for seed, avg in enumerate(scores, first)]


def test_gains_over_a_row_from_seeds_paired_or_not():
    base, mine, other = [50, 52, 51], [53, 56, 53.5], [60, 58]
    runs = seeded("simclr", base) + seeded("mine", mine) + seeded("other", other, 7)
    (table,) = tables(runs + seeded("simclr", base, plugins=S2LA), asked=Arrangement(against="simclr"))
    assert [[line.label for line in row.followers] for row in table.rows] == [[], *[["Gain over SimCLR"]] * 3]
    paired, unpaired = (only(row.followers[0]) for row in table.rows[2:])
    assert paired.cells["few"].interval == pytest.approx(stats.ttest_rel(mine, base).confidence_interval())
    assert unpaired.cells["avg"].interval == pytest.approx(stats.ttest_ind(other, base).confidence_interval())
    assert paired.source == "seeds" and "source of the 95% intervals" in table.legend
    for name in ("simclr+s2la", "SimCLR + S²LA", "simclr_s2la"):
        (table,) = tables([*runs, record(plugins=S2LA)], asked=Arrangement(against=name))
        assert table.rows[0].followers[0].label == "Gain over SimCLR + S²LA"
    with pytest.raises(UserError, match="Did you mean 'SimCLR'"):
        tables(runs, asked=Arrangement(against="SimCRL"))


def test_the_shared_plugins_keep_their_gains():
    found = find(sorted(shared_records().glob("simclr*cifar100_lt_adapt_r100*.json")))
    (gain,) = make_tables(found, ["logistic"])[0].rows[1].followers
    cell = only(gain).cells["avg"]
    assert (cell.mean, *cell.interval) == pytest.approx((0.923, -0.385, 2.231), abs=1e-3)


def test_gains_from_test_images_widen_when_seeds_vary_too(tmp_path, capsys):
    files = [
        save_tested(tmp_path / m, m, guesses(right), LABELS) for m, right in (("simclr", 0.5), ("mine", 0.6))
    ]
    before, after = (read_predictions(read_record(file), file) for file in files)
    expected = paired_change(before, after, "linear", read_record(files[0])["data"]["groups"])["few"]

    def gain():
        command("leaderboard", tmp_path, "--against", "SimCLR", "--format", "csv")
        *_, line = csv.DictReader(io.StringIO(capsys.readouterr().out))
        return (
            line["interval_from"],
            line["few_images"],
            float(line["few_ci_low"]),
            float(line["few_ci_high"]),
        )

    assert gain() == (
        "images",
        "200",
        pytest.approx(expected.low, abs=1e-3),
        pytest.approx(expected.high, abs=1e-3),
    )
    for method, right in (("simclr", 0.5), ("mine", 0.7)):
        save_tested(tmp_path / f"{method}1", method, guesses(right), LABELS, seed=1)
    source, _, low, high = gain()
    assert source == "both" and high - low > 2 * (expected.high - expected.low)


@pytest.mark.parametrize("every, expected", [(1, ["BCL"]), (10, [])])
def test_bold_needs_enough_test_images(tmp_path, every, expected):
    for method, right in (("simclr", 0.5), ("bcl", 0.58)):
        for seed in (0, 1):  # which change nothing
            save_tested(
                tmp_path / f"{method}{seed}", method, guesses(right)[::every], LABELS[::every], seed=seed
            )
    (table,) = make_tables(find(tmp_path))
    text = render([table])
    assert bold(table) == expected and text.count("±") == 1 and "Test images" in text and "95% CI" in text


@pytest.mark.parametrize(
    "ours, expected",
    [([60, 62, 61], ["BCL"]), ([53, 49, 53], []), ([52, 53, 54], []), ([70], [])],
    ids=["clear", "mixed", "equal gains by chance", "one seed"],
)
def test_bold_from_seeds(ours, expected):
    assert bold(tables(seeded("simclr", [50, 51, 52]) + seeded("bcl", ours))[0]) == expected


def test_bold_must_lead_every_row_not_only_the_second():
    runs = seeded("bcl", [60, 61, 62]) + seeded("simclr", [57, 58.1, 59]) + seeded("byol", [30, 55, 70])
    assert bold(tables(runs)[0]) == [] and bold(tables(runs[:6])[0]) == ["BCL"]


def model(name, epochs=0, **more):
    backbone = {"type": "timm", "name": name, "pretrained": True}
    return {"backbone": backbone, "epochs": epochs, "augment.mean": [len(name) / 100] * 3} | more


def test_frozen_models_share_a_table_under_their_own_names(tmp_path):
    file = {"epochs": 0, "name": "moco_folder", "backbone.checkpoint": "sha256:12ac", "batch_size": 8}
    configs = [model("hf-hub:timm/vit"), model("resnet18.a1", **{"augment.interpolation": "bicubic"}), file]
    for place, config in enumerate(configs):
        save_tested(tmp_path / str(place), "external", guesses(0.3 * place + 0.2), LABELS, config=config)
    (table,) = make_tables(find(tmp_path))
    assert [row.label for row in table.rows] == ["moco", "resnet18.a1", "timm/vit"] and len(
        table.columns
    ) == 1
    assert bold(table) == ["moco"] and "External" not in render([table])


@pytest.mark.parametrize("compare", [False, True])
def test_the_start_is_a_row_of_its_adapted_runs(tmp_path, compare):
    start = save_tested(tmp_path / "start", "external", guesses(0.5), LABELS, config=model("vit"))
    for seed in range(3):
        right = guesses(0.7 + seed / 100)
        run = save_tested(tmp_path / str(seed), "simclr", right, LABELS, config=model("vit", 2), seed=seed)
    (table,) = make_tables(find(tmp_path), asked=Arrangement(compare=compare))
    assert [row.label for row in table.lines] == ["vit, frozen", "SimCLR from vit", "Gain over the start"]
    before, after, gain = (only(row).cells["avg"] for row in table.lines)
    assert gain.mean == pytest.approx(after.mean - before.mean) and 10 < gain.interval[0] < gain.mean
    start, run = (read_record(file) for file in (start, run))
    assert verdict(start, run).count("helped") == verdict(run, start).count("hurt") == 5
    assert verdict(run, run).count("cannot tell") == 5


def test_only_its_own_start_joins_and_a_file_lends_its_name():
    file, other = ({"backbone.checkpoint": f"sha256:{digest}"} for digest in ("12ac", "99"))
    runs = [record(config=file), record("external", config=file | {"epochs": 0, "name": "moco_folder"})]
    runs += [record("external", config=other | {"epochs": 0, "name": "dino_folder"})]
    adapted, frozen = ([row.label for row in table.rows] for table in tables(runs))
    assert (adapted, frozen) == (["moco, frozen", "SimCLR from moco"], ["dino", "moco"])


def test_a_published_model_stands_under_its_own_row():
    figure = {"table": 8, "metric": "logistic", "data": "toy", "ratio": 100, "plugins": [], "avg": 87.5}
    paper = {"format": "ltssl-reported", "version": 1, "name": "P", "source": "P", "notes": {}}
    paper |= {"titles": {"logistic": "logistic regression"}, "settings": {"toy": {"augment.size": 32}}}
    paper["figures"] = [figure | {"method": "external", "variant": "vit"}]
    scores = {"metrics": {"logistic": record()["metrics"]["linear"]}}
    runs = [record("external", config=model(name), edits=scores) for name in ("resnet", "vit")]
    measured, published = make_tables(Found(runs, [check_paper(paper, "p.json", pytest.fail)]))
    assert [row.label for row in measured.lines] == ["resnet", "vit", "vit, published"]
    assert [row.label for row in published.lines] == ["vit"]


def test_shared_records_keep_their_intervals_and_lose_file_names(tmp_path):
    save_tested(tmp_path / "run", "simclr", guesses(0.5), LABELS)
    (copy,) = sharing.share(tmp_path / "run", tmp_path / "shared")
    assert read_predictions(read_record(copy), copy).names is None
    assert render(make_tables(find(copy))) == render(make_tables(find(tmp_path / "run")))


def test_damaged_predictions_are_named_and_the_scores_stay(tmp_path):
    save_tested(tmp_path, "simclr", guesses(0.5), LABELS).with_suffix(".predictions.npz").write_bytes(b"PK")
    said = []
    (table,) = make_tables(find(tmp_path), warn=said.append)
    assert len(said) == 1 and "damaged" in said[0] and only(table.rows[0]).cells["avg"].interval is None
