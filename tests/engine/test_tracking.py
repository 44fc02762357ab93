"""Logging back ends, and mmengine's hooks."""

import json
import os
import re
import socket
import subprocess
import sys
from contextlib import closing
from operator import attrgetter
from unittest.mock import MagicMock

import mmengine
import pytest
import tiny
import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS, VISBACKENDS
from mmengine.visualization import LocalVisBackend

import ltssl
from ltssl import UserError
from ltssl.config import load_config
from ltssl.engine.tracking import Tracker
from ltssl.files import write_text
from ltssl.formats import read_history

SHORT = tiny.CONFIG | dict(epochs=2)


def test_the_local_back_end_gets_config_curves_and_metrics(tmp_path):
    config = SHORT | dict(visualizer=dict(type="Visualizer", vis_backends=[dict(type="LocalVisBackend")]))
    record = ltssl.train(config, work_dir=tmp_path)
    ltssl.train(config, work_dir=tmp_path, resume=True)  # a finished run sends nothing again
    *curve, final = map(json.loads, (tmp_path / "vis_data/scalars.json").read_text().splitlines())
    history = read_history(tmp_path / "history.json")["epochs"]
    assert [(row["step"], row["loss"]) for row in curve] == [(row["epoch"], row["loss"]) for row in history]
    assert final["final/linear/avg"] == record["metrics"]["linear"]["avg"]
    assert mmengine.Config.fromfile(tmp_path / "vis_data/config.py").method.type == "bcl"


def test_mlflow_gets_a_run_for_each_cell_and_they_share_a_row(tmp_path, monkeypatch):
    mlflow = pytest.importorskip("mlflow")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    store = (tmp_path / "store").as_uri()

    def part(seed):
        backend = dict(type="MLflowVisBackend", tracking_uri=store, exp_name="lt", run_name=f"run {seed}")
        return dict(seeds=[seed], options=dict(vis_backends=[backend]))

    done = ltssl.sweep(dict(config=SHORT, parts=[part(0), part(1)]), work_dir=tmp_path / "runs")
    assert done[0].records[0]["hashes"] == done[1].records[0]["hashes"]
    assert done[0].cell.path.parent == done[1].cell.path.parent
    assert ltssl.sweep(dict(config=SHORT), work_dir=tmp_path / "runs")[0].skipped
    client = mlflow.MlflowClient(store)
    runs = client.search_runs([client.get_experiment_by_name("lt").experiment_id])
    for seed, run in enumerate(sorted(runs, key=lambda run: run.info.run_name)):
        assert (run.info.run_name, run.info.status) == (f"run {seed}", "FINISHED")
        assert (run.data.params["seed"], run.data.params["method.type"]) == (str(seed), "bcl")
        assert [point.step for point in client.get_metric_history(run.info.run_id, "loss")] == [1, 2]
        assert run.data.metrics["final/knn/avg"] == done[seed].records[0]["metrics"]["knn"]["avg"]
        assert [file.path for file in client.list_artifacts(run.info.run_id)] == ["config.py"]
        assert list(run.data.tags) == ["mlflow.runName"] and str(tmp_path) not in str(run.data)
        assert store not in (tmp_path / client.download_artifacts(run.info.run_id, "config.py")).read_text()
        assert store not in str(tiny.checkpoint(done[seed].cell.path)["config"])
    assert len(runs) == 2


def test_wandb_gets_the_config_curves_and_metrics_and_nothing_else(tmp_path, monkeypatch):
    wandb = pytest.importorskip("wandb")
    settings = {f"{kind}_DIR": str(tmp_path / "home") for kind in ("CACHE", "CONFIG", "DATA")}
    for key, value in (settings | dict(MODE="offline", ERROR_REPORTING="false", SAVE_CODE="true")).items():
        monkeypatch.setenv(f"WANDB_{key}", value)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["private_script.py", "private_flag"])
    monkeypatch.setattr(socket, "gethostname", lambda: "private_host")
    write_text(tmp_path / "private_script.py", "password = 'private_word'")
    subprocess.run("git init -q && git remote add origin private_remote", shell=True, check=True)
    backend = dict(type="WandbVisBackend", init_kwargs=dict(project="long-tail"))
    try:
        ltssl.train(SHORT | dict(vis_backends=[backend]), work_dir="private_folder")
    finally:
        wandb.teardown()
    (run,) = tmp_path.glob("private_folder/vis_data/wandb/offline-run-*")
    sent = next(run.glob("*.wandb")).read_bytes()  # with files/, all that `wandb sync` uploads
    assert all(word in sent for word in (b"batch_size", b"bcl", b"loss", b"final/linear/avg"))
    assert not re.findall(rb"private_\w+|Presets in effect", sent)
    assert not [path for path in run.glob("files/**/*") if path.is_file()]


@pytest.mark.parametrize(
    ("name", "package", "opener", "off"),
    [
        ("ClearML", "clearml", "Task.init", "auto_connect_streams"),
        ("Neptune", "neptune", "init_run", "git_ref"),
        ("DVCLive", "dvclive", "Live", "save_dvc_exp"),
        ("Aim", "aim", "Run", "capture_terminal_logs"),
    ],
)
def test_other_trackers_are_told_to_collect_nothing(tmp_path, monkeypatch, name, package, opener, off):
    modules = {module: MagicMock() for module in (package, "neptune.types", "pygit2")}
    modules["pygit2"].Repository.side_effect = KeyError  # git knows no user
    for module, stand_in in modules.items():
        monkeypatch.setitem(sys.modules, module, stand_in)
    monkeypatch.setattr(os, "system", shell := MagicMock())
    for file in ("mine.py", "mine.pth", "vis_data/mine.json"):
        write_text(tmp_path / file, "mine")
    with closing(Tracker(load_config(SHORT | dict(vis_backends=f"{name}VisBackend")), tmp_path)) as tracker:
        tracker.start()
    given = attrgetter(opener)(modules[package]).call_args.kwargs
    assert given[off] is False and (name != "Neptune" or given["mode"] == "offline")
    assert "mine." not in str(modules[package].mock_calls) and not shell.called


def test_a_tracker_gets_the_files_that_its_section_asks_for(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "clearml", clearml := MagicMock())
    write_text(tmp_path / "result.json", "{}")
    config = load_config(SHORT | dict(vis_backends=dict(type="ClearMLVisBackend", artifact_suffix=[".json"])))
    with closing(Tracker(config, tmp_path)) as tracker:
        tracker.start()
    clearml.Task.init().upload_artifact.assert_called_once_with("result.json", str(tmp_path / "result.json"))


def test_a_back_end_that_fails_costs_no_run(tmp_path, register, capsys):
    class Down(LocalVisBackend):
        def add_scalars(self, *_):
            raise ConnectionError("the server is down")

    backends = [register(VISBACKENDS, "Down", Down), "LocalVisBackend"]
    assert ltssl.train(SHORT | dict(vis_backends=backends), work_dir=tmp_path)["metrics"]
    assert capsys.readouterr().err.count("the server is down") == 1
    assert len((tmp_path / "vis_data/scalars.json").read_text().splitlines()) == 3


def test_a_back_end_that_cannot_start_says_so_before_training(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(UserError, match="pip install wandb"):
        ltssl.train(SHORT | dict(vis_backends="WandbVisBackend"), work_dir=tmp_path)
    assert not (tmp_path / "checkpoint.pth").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (dict(vis_backends=["Wandb"]), "Did you mean 'WandbVisBackend'"),
        (dict(vis_backends=[dict(type="LocalVisBackend", folder="a")]), "'folder'"),
        (dict(vis_backends=["LocalVisBackend"] * 2), "twice"),
        (dict(custom_hooks=[dict(type="EMAHook")]), "neither evaluated nor saved"),
        (dict(custom_hooks=[dict(type="EarlyStoppingHook", monitor="loss")]), "validation"),
        (dict(custom_hooks=[dict(type="CheckpointHook", save_best="auto")]), "save_best"),
    ],
)
def test_what_cannot_work_is_refused_with_the_config(change, message):
    with pytest.raises(UserError, match=message):
        load_config(SHORT | change)


def test_only_a_hook_that_declares_it_stays_out_of_the_hashes(tmp_path, register):
    losses = []

    class Acts(Hook):
        def __init__(self, tag):
            pass

    class Watches(Acts):
        watches_only = True

        def after_train_iter(self, runner, batch_idx, data_batch, outputs):
            losses.append(outputs["loss"])

    def run(folder, *kinds, **flags):
        hooks = [dict(type=kind.__name__, tag=folder) for kind in kinds]
        return ltssl.train(SHORT | dict(custom_hooks=hooks), work_dir=tmp_path / folder, **flags)["hashes"]

    register(HOOKS, "Acts", Acts), register(HOOKS, "Watches", Watches)
    assert run("a", Watches) == run("b") == run("a", resume=True) != run("c", Acts)
    history = read_history(tmp_path / "a/history.json")["epochs"]
    assert torch.stack(losses).view(2, -1).mean(1).tolist() == pytest.approx([row["loss"] for row in history])
    assert len(set(torch.stack(losses).tolist())) == len(losses)


def test_declaring_that_a_stock_hook_only_watches_retrains_no_sweep(tmp_path):
    def sweep(folder, *hooks):
        return ltssl.sweep(dict(config=SHORT | dict(custom_hooks=list(hooks))), work_dir=tmp_path / folder)[0]

    hook = dict(type="EmptyCacheHook")
    before = sweep("old", hook)
    assert sweep("old", hook | dict(watches_only=True)).skipped
    declared = sweep("new", hook | dict(watches_only=True))
    assert declared.records[0]["hashes"] != before.records[0]["hashes"] and sweep("new").skipped


def test_a_run_stored_with_a_hook_that_is_refused_resumes_without_it(tmp_path, monkeypatch):
    with monkeypatch.context() as release:
        release.setattr("ltssl.config.hooks._UNFIT", {})
        record = ltssl.train(SHORT | dict(custom_hooks=[dict(type="EMAHook")]), work_dir=tmp_path)
    assert ltssl.train(SHORT, work_dir=tmp_path, resume=True) == record
