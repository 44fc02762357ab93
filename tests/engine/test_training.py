import json
import math

import numpy as np
import pytest
import tiny
import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

import ltssl
from ltssl.checks import Trial
from ltssl.checks.trial import trained
from ltssl.device import Placement
from ltssl.engine.feed import epoch_order
from ltssl.formats import read_history, read_record
from ltssl.methods.simclr import SimCLR
from ltssl.registry import entries


@pytest.mark.parametrize(("epochs", "least"), [(12, 72), pytest.param(60, 80, marks=pytest.mark.long)])
def test_simclr_learns_digits(tmp_path, epochs, least):
    untrained = ltssl.evaluate("untrained", config="simclr_digits_lt", work_dir=tmp_path / "untrained")
    record = ltssl.train("simclr_digits_lt", epochs=epochs, work_dir=tmp_path / "run")
    assert record["metrics"]["linear"]["avg"] >= least > untrained["metrics"]["linear"]["avg"] > 60


@pytest.mark.parametrize("plugin", ["none", "s2la"])
@pytest.mark.parametrize("method", entries(ltssl.METHODS))
def test_every_method_runs_to_a_record(cli, method, plugin):
    network = "backbone.depth=1" if method in ("mae", "msn") else "backbone.channels=[8,8,16,16]"
    shrunk = [network, "data.subsample=0.3", "evaluation.probe.epochs=5"]
    flags = ["--plugin", plugin, "--epochs", 2, "--work-dir", "run", "--cfg-options", *shrunk]
    assert "Linear probe" in cli("train", f"{method}_digits_lt", *flags).out
    record = read_record("run/result.json")
    assert record["config"]["method"]["type"] == method
    assert record["uses_labels"] == (method == "supervised")
    assert ("geometric_nmi" in record["metrics"]) == (plugin == "s2la")


def test_run_folder(finished):
    names = {"config.py", "checkpoint.pth", "train.log", "history.json", "embedding.npz", "result.json"}
    names |= {"result.predictions.npz", "result.classifiers.safetensors", "evaluations.index"}
    assert {path.name for path in finished.iterdir()} - {".lock"} == names
    log = (finished / "train.log").read_text()
    assert "Running on cpu: channels-last, fp32 (runtime.precision=fp32), eager" in log
    assert "Epoch 4/4" in log
    assert "data wait" in log
    assert str(finished.parent) not in (finished / "result.json").read_text()
    epochs = read_history(finished / "history.json")["epochs"]
    assert ["s2la/loss" in row for row in epochs] == [False, False, True, True]
    assert {"s2la/nmi", "s2la/bins", "s2la/prior", "s2la/adjusted_imbalance"} <= epochs[-1].keys()
    assert read_record(finished / "result.json")["metrics"]["geometric_nmi"] == epochs[-1]["s2la/nmi"]
    assert np.load(finished / "embedding.npz")["features"].shape == (500, 16)


def test_saved_config_repeats_the_run(cli, finished):
    cli("train", finished / "config.py", "--work-dir", "again")
    tiny.assert_same_run(finished, "again")


def test_seed_changes_the_training_and_not_the_images(cli, finished):
    cli("train", tiny.write("tiny.py"), "--seed", 1)
    first, second = read_record(finished / "result.json"), read_record("work_dirs/tiny/seed1/result.json")
    assert first["data"] == second["data"]
    assert first["hashes"] == second["hashes"]
    assert first["metrics"] != second["metrics"]


def test_monitoring_changes_nothing(cli, finished):
    options = ["runtime.knn_every=1", "runtime.tensorboard=True"]
    cli("train", tiny.write("tiny.py"), "--work-dir", "run", "--cfg-options", *options)
    tiny.assert_same_run(finished, "run")
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    logged = [event.value for event in EventAccumulator("run/tensorboard").Reload().Scalars("knn")]
    assert logged == pytest.approx([row["knn"] for row in read_history("run/history.json")["epochs"][:3]])


def test_an_epoch_is_one_permutation_without_its_remainder():
    first, second = (epoch_order(103, 10, seed=0, epoch=epoch) for epoch in (0, 1))
    assert first.shape == (10, 10)
    assert len(first.unique()) == 100
    assert not torch.equal(first, second)


def test_step_equals_a_plain_training_loop():
    trial = Trial.of("simclr", "s2la")
    loop, plain = trial.loop(plugins={}), trial.loop(plugins={}).learner.method
    optimizer = torch.optim.SGD(plain.parameters(), 0.0, momentum=0.9, weight_decay=5e-4)
    for loop.epoch in range(2):
        optimizer.param_groups[0]["lr"] = loop.begin_epoch()
        for images, index in loop.feed.batches(loop.epoch):
            with torch.random.fork_rng():
                loss = plain(ltssl.Batch(plain.views(images, index), index)).loss.mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            loop.step(images, index)
            assert loop.step.loss.item() == pytest.approx(loss.item(), rel=1e-3)
    torch.testing.assert_close(loop.learner.method.state_dict(), plain.state_dict(), rtol=1e-2, atol=1e-3)


def test_bf16_follows_fp32():
    trial, losses = Trial.of("bcl", {"type": "s2la", "start": 0}), []
    for bf16 in (False, True):
        loop = trial.loop(Placement(bf16=bf16))
        trained(loop, 1)
        losses.append(loop.history[0]["loss"])
    assert losses[0] != losses[1]
    assert losses[1] == pytest.approx(losses[0], rel=0.03)


@pytest.mark.gpu
def test_a_gpus_default_path_learns_digits(tmp_path):
    record = ltssl.train("bcl_s2la_digits_lt", work_dir=tmp_path)
    log = (tmp_path / "train.log").read_text()
    assert "compiled, one CUDA graph" in log and "torch.compile failed" not in log
    assert record["metrics"]["linear"]["avg"] >= 80


def test_a_users_hook_runs(cli, register):
    seen = []

    class Watch(Hook):
        def __init__(self, tag):
            self.tag = tag

        def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
            assert math.isfinite(outputs["loss"].item())

        def after_train_epoch(self, runner):
            rate = runner.optim_wrapper.get_lr()["lr"][0].item()
            seen.append((self.tag, runner.epoch, runner.iter, runner.cfg.epochs, rate > 0))
            runner.logger.info("seen by the hook")

    hooks = [dict(type=register(HOOKS, "Watch", Watch), tag="mine", priority="LOW")]
    assert "seen by the hook" in cli("train", tiny.write("tiny.py", custom_hooks=hooks, epochs=2)).err
    assert seen == [("mine", 0, 3, 2, True), ("mine", 1, 6, 2, True)]


def test_divergence_stops_the_run_and_keeps_the_last_good_checkpoint(cli, register):
    class Diverging(SimCLR):
        def begin_epoch(self, ctx):
            if ctx.number == 2:
                self.backbone.conv1.weight.fill_(math.nan)

    config = tiny.write("tiny.py", method=register(ltssl.METHODS, "diverging", Diverging))
    result = cli(
        "train", config, "--work-dir", "run", "--cfg-options", "runtime.checkpoint_every=1", status=1
    )
    assert "diverged in epoch 3" in result.err
    saved = tiny.checkpoint("run")
    assert saved["epoch"] == 2
    assert all(tensor.isfinite().all() for tensor in saved["state_dict"].values())


def test_collapse_is_warned_of_once(cli, register, finished):
    class Collapsed(SimCLR):
        def forward(self, batch):
            out = super().forward(batch)
            return ltssl.Output(out.loss, out.z * 1e-3 + 1)

    config = tiny.write("tiny.py", method=register(ltssl.METHODS, "collapsed", Collapsed))
    assert cli("train", config).err.count("Warning: The embedding has collapsed") == 1
    assert "collapsed" not in (finished / "train.log").read_text()


def test_a_starved_run_gets_a_hint(cli, monkeypatch):
    import time

    from ltssl.engine import feed

    class Slow(feed.Feed):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            batches = self.source.batches
            self.source.batches = lambda *given: (time.sleep(0.4) or batch for batch in batches(*given))

    monkeypatch.setattr("ltssl.engine.loop.Feed", Slow)
    assert "Raise `runtime.workers`" in cli("train", tiny.write("tiny.py", epochs=2), "--work-dir", "run").err
    with open("run/history.json") as file:
        assert json.load(file)["epochs"][-1]["data_wait"] > 0.5


def test_on_a_gpu_only_its_idle_time_counts_as_waiting(monkeypatch):
    class Event:
        def __init__(self):
            self.at = next(marks)

        def synchronize(self):
            pass

        def elapsed_time(self, later):
            return later.at - self.at

    marks = iter([0, 30, 130, 130, 230, 235, 335])  # steps of 100 ms, after gaps of 30, 0 and 5
    monkeypatch.setattr("ltssl.engine.feed._mark", Event)
    feed = Trial.of("simclr", "s2la").loop().feed
    feed.device = torch.device("cuda")
    assert len(list(feed.batches(0))) == 3
    assert feed.waited == pytest.approx(0.035)


@pytest.mark.parametrize(("size", "precision"), [(16, "fp32"), (32, "bf16")])
def test_bf16_gives_way_where_the_cpus_kernel_is_faulty(tmp_path, size, precision):
    options = {
        "recipe": "imagenet_lt",
        "method": "simclr",
        "plugins": None,
        "data.type": "digits_lt",
        "evaluation.probe.crop_area": None,
        "backbone": "resnet10t",
        "augment.size": size,
        "runtime.precision": "bf16",
        "data.subsample": 0.1,
    }
    record = ltssl.train(tiny.CONFIG, work_dir=tmp_path, epochs=1, cfg_options=options)
    assert record["environment"]["precision"] == precision


def test_a_permutation_drawn_in_begin_epoch_is_not_the_batch_order(tmp_path, register):
    drawn, seen = [], []

    class Shuffles(ltssl.METHODS.get("simclr")):
        def __init__(self, setup):
            super().__init__(setup)
            self.count = setup.num_samples

        def begin_epoch(self, ctx):
            drawn.append(torch.randperm(self.count)[:32].tolist())

        def update(self, index, out):
            seen.append(index.tolist())

    method = register(ltssl.METHODS, "shuffles", Shuffles)
    ltssl.train(tiny.CONFIG | dict(method=method, epochs=2), work_dir=tmp_path)
    assert len(drawn) == 2 and drawn[0] != drawn[1]
    assert not any(order in seen for order in drawn)
