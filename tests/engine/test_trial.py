"""--trial: a few real steps, what they say of the whole run, and nothing written."""

import re
from dataclasses import replace

import pytest
import torch

from ltssl.cli import main
from ltssl.config import Overrides, load_config
from ltssl.data.loading import load_splits, outline_if_missing
from ltssl.device import Placement, memory
from ltssl.engine import timing
from ltssl.engine.building import build_learner
from ltssl.engine.step import StepTooLarge
from ltssl.errors import UserError
from ltssl.logs import duration
from ltssl.plugins.s2la import S2LA
from ltssl.runs import trial
from ltssl.sweeps import Selection, read_suite, run_cells
from ltssl.sweeps import trial as sweep_trial

NET = dict(type="cifar_resnet", layers=(1, 1, 1, 1), channels=(4, 4, 4, 4))
PACE = timing.Pace(
    64, step=2, epoch=1, image=0, preparing=0, peak=1, capacity=2, idle_epochs=5, placement=None
)


@pytest.fixture(autouse=True)
def nowhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LTSSL_DATA", str(tmp_path / "data"))


def small(name, **options):
    runtime = {"runtime.device": "cpu", "runtime.precision": "fp32", "runtime.workers": 0}
    return load_config(name, Overrides(options={"backbone": NET, **runtime, **options}))


def test_the_main_job_is_tried_without_its_images_and_with_its_plugin_on(tmp_path, monkeypatch):
    config = small("bcl_s2la_imagenet_lt", **{"augment.size": 16, "batch_size": 32})
    with pytest.raises(UserError, match="does not exist.*--trial"):
        load_splits(config["data"])
    batches, forward = [], S2LA.forward
    monkeypatch.setattr(
        S2LA, "forward", lambda *given: batches.append(len(given[1].index)) or forward(*given)
    )
    monkeypatch.setattr(trial, "measure_pace", lambda *given: timing.measure_pace(*given[:3], 2))
    text = trial.describe_trial(config)
    assert "on stand-ins" in text and "500 epochs of 3,620 steps" in text and max(batches) >= 8
    assert re.search(r"Peak memory +\d.*A step +\d.*Whole run +about \d", text, re.S)
    assert not list(tmp_path.iterdir())


def test_a_batch_that_does_not_fit_is_scaled_from_a_smaller_one(monkeypatch):
    def pace(config, splits, placement, size, steps, epochs=5):
        if size > 100 and placement.device.type == "cuda":
            raise StepTooLarge
        return replace(
            PACE, tried=size, step=0.1, peak=1000 + 10 * size, capacity=2500, placement=Placement()
        )

    monkeypatch.setattr(timing, "_pace", pace)
    monkeypatch.setattr(memory, "peak", lambda device: 1000)
    text = trial.describe_trial(config := small("simclr_digits_lt", batch_size=256))
    assert "The batch of 256 does not fit in memory, so the figures are scaled from a batch of 64." in text
    assert timing.measure_pace(config, None, Placement(), 60).peak == 1000 + 10 * 256
    assert timing.measure_pace(config, None, Placement(torch.device("cuda")), 60).tried == 64


def test_embedding_to_begin_an_epoch_grows_with_the_images():
    for name, embeds in (("sela_digits_lt", True), ("sdclr_digits_lt", False)):
        config = small(name)
        pace = timing.measure_pace(config, load_splits(config["data"]), Placement(), 1)
        assert (pace.image > 0) == embeds and pace.step > 0 and pace.peak > 2**27


@pytest.mark.parametrize(("ratio", "images"), [(100, 10_847), (50, 12_608), (10, 19_573)])
def test_stand_ins_are_as_many_as_the_real_images(ratio, images):
    section = small("simclr_cifar100_lt", **{"data.imbalance_ratio": ratio})["data"]
    assert outline_if_missing(section).train == images


def test_a_sweep_counts_what_is_left_and_a_shared_start_once(tmp_path, monkeypatch, capsys):
    config = dict(recipe="digits_lt", method="simclr", backbone=NET, epochs=10, schedule=dict(knee=0.5))
    config |= dict(evaluation=dict(probe=dict(epochs=2)), data=dict(subsample=0.3))
    suite = dict(config=config, plugins=["none", "s2la"], seeds=[0, 1], options={"schedule.knee_factor": 0.6})
    cells = read_suite(suite, tmp_path / "out", Overrides(), Selection())
    epoch = len(load_splits(cells[0].config["data"]).train) // 64 * 2 + 1
    monkeypatch.setattr(sweep_trial, "try_config", lambda *_: trial.Estimate(PACE, 0))
    assert f"4 of 4 cells are left, and take about {duration(30 * epoch)}," in sweep_trial.describe_trials(
        cells
    )
    assert not (tmp_path / "out").exists()
    run_cells(cells[:2])
    assert capsys.readouterr().err.count("The sweep has about") == 1
    assert f"2 of 4 cells are left, and take about {duration(15 * epoch)}," in sweep_trial.describe_trials(
        cells
    )


def test_the_flag_leaves_no_record(tmp_path, capsys):
    main(["train", "simclr_digits_lt", "--trial", "--cfg-options", "backbone.channels=[4,4,4,4]"])
    assert "on its own images" in capsys.readouterr().out and not list(tmp_path.iterdir())


def test_a_plugin_that_starts_at_once_shares_nothing_and_stops_no_other(tmp_path, monkeypatch):
    config = dict(recipe="digits_lt", method="simclr", backbone=NET, epochs=10, schedule=dict(knee=0.5))
    plugins = ["none", dict(s2la=dict(start=0.5)), dict(s2la=dict(start=0))]
    suite = dict(config=config, plugins=plugins, options={"schedule.knee_factor": 0.6})
    cells = read_suite(suite, tmp_path / "out", Overrides(), Selection())

    def tried(config, splits, seconds):
        idle = build_learner(config, splits, Placement()).idle_epochs(config["epochs"])
        return trial.Estimate(replace(PACE, step=0, epoch=60, idle_epochs=idle), 0)

    monkeypatch.setattr(sweep_trial, "try_config", tried)
    assert f"take about {duration(25 * 60)}," in sweep_trial.describe_trials(cells)
