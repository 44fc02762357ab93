"""Logging back ends, and mmengine's hooks."""

import json
import sys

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
        uploaded = [file.path for file in client.list_artifacts(run.info.run_id)]
        assert "result.json" in uploaded
        assert store not in (tmp_path / client.download_artifacts(run.info.run_id, "config.py")).read_text()
        assert store not in str(tiny.checkpoint(done[seed].cell.path)["config"])
    assert len(runs) == 2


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
