"""A long run outlives bad images, damaged files, full disks and odd file systems."""

import errno
import fcntl
import json
import multiprocessing
import os
import shutil
import signal
import zipfile
from pathlib import Path

import pytest
import tiny
import torch
import trees
from engine.test_resume import signal_at
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

import ltssl
from ltssl.evaluation import tuning, tuning_state
from ltssl.formats import read_record
from ltssl.formats.manifest import read_manifest

OWN = tiny.CONFIG | dict(
    recipe="folder",
    epochs=3,
    batch_size=8,
    data=dict(root="mine"),
    backbone=dict(type="cifar_resnet", channels=(8, 8, 8, 8), layers=(1, 1, 1, 1)),
    augment=dict(size=16),
    runtime=dict(device="cpu", precision="fp32", workers=0, knn_every=1),
)
TRAIN = ["train", "own.py", "--work-dir", "run", "--resume"]
FORMATS = Path(__file__).parents[1] / "promises/stored/5e2394c"


def stopped(cli, monkeypatch, step=4):
    with monkeypatch.context() as stopping:
        signal_at(stopping, step)
        cli(*TRAIN, status=128 + signal.SIGTERM)


def test_a_corrupt_test_image_costs_no_training(cli):
    trees.folder("mine", counts=(12, 8, 6)), tiny.write("own.py", OWN)
    victim = next(Path("mine/val").glob("*/*"))
    whole = victim.read_bytes()
    victim.write_bytes(whole[:300])
    said = cli(*TRAIN, status=1).err
    assert said.index("Class names: class 00 (12)") < said.index("Epoch 1/3")
    assert said.count("The kNN monitor failed") == 1 and "Epoch 3/3" in said and victim.name in said
    victim.write_bytes(whole)
    assert "Epoch" not in cli(*TRAIN).err
    first = read_record("run/result.json")
    victim.unlink()
    assert "Wrote run/evaluations/probe-" in cli(*TRAIN).err and read_record("run/result.json") == first
    next(Path("mine/train").glob("*/*")).unlink()
    assert "images.train" in cli(*TRAIN, status=1).err


@pytest.mark.parametrize("ratio", [None, 2])
def test_a_held_out_image_may_be_removed(cli, monkeypatch, ratio):
    trees.folder("mine", "classes", counts=(20, 13, 7))
    tiny.write("own.py", OWN, data=dict(root="mine", imbalance_ratio=ratio, group_by="count"))
    cli("train", "own.py", "--work-dir", "whole")
    stopped(cli, monkeypatch, step=5)
    drawn = json.loads(Path("run/held_out.json").read_text())
    gone = [drawn["test"][0]]
    if ratio:  # an image that only the probe uses
        files = [path.relative_to("mine").as_posix() for path in sorted(Path("mine").glob("*/*"))]
        gone.append(next(name for name in files if name not in drawn["test"] + drawn["train"]))
    for name in gone:
        Path("mine", name).unlink()
    assert "Resuming after epoch" in cli(*TRAIN).err
    torch.testing.assert_close(
        *(tiny.checkpoint(run)["state_dict"] for run in ("run", "whole")), rtol=0, atol=0
    )
    data = ltssl.evaluate("run", protocol="balanced", work_dir="elsewhere")["data"]
    assert data["sizes"]["test"] == 7 and data["groups"]["few"] == [0, 1, 2]


def test_the_draw_is_stored_and_the_balanced_probe_is_scored(cli):
    trees.folder("mine", "classes", counts=(20, 13, 7))
    cli("train", tiny.write("own.py", OWN, epochs=1), "--work-dir", "run")
    rows = read_manifest(Path("run/manifest.csv"))
    tested = rows["path"][rows["split"] == "test"].tolist()
    assert json.loads(Path("run/held_out.json").read_text())["test"] == tested and len(tested) == 8
    metrics = read_record("run/result.json")["metrics"]
    assert (
        metrics["linear_balanced"] == ltssl.evaluate("run", protocol="balanced")["metrics"]["linear_balanced"]
    )
    assert "Class-balanced linear probe" in cli("leaderboard", "run/result.json", "--metric", "all").out


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (
            "metadata.csv",
            "file_name,label\n" + "".join(f"{n:04d}.jpg,{n % 2}\n" for n in range(26)),
        ),
        ("eval/class 00/0.jpg", ""),
    ],
    ids=["metadata", "eval"],
)
def test_a_run_goes_on_with_the_reading_that_it_began_with(cli, monkeypatch, file, text):
    trees.folder("mine/train" if not text else "mine", "flat" if text else "classes", counts=(12, 8, 6))
    tiny.write("own.py", OWN)
    stopped(cli, monkeypatch)
    trees.write(Path("mine", file), text.encode() or trees.paint(0, 99))
    assert "Resuming after epoch" in cli(*TRAIN).err


def test_a_sweep_measures_a_repaired_test_set_without_training_again(cli):
    trees.folder("mine", counts=(12, 8, 6))
    suite = dict(config=OWN | dict(epochs=1))
    cell = ltssl.sweep(suite)[0].cell
    next(Path("mine/val").glob("*/*")).unlink()
    assert "Remove work_dirs" in ltssl.sweep(suite)[0].error
    before = (cell.path / "checkpoint.pth").stat().st_mtime_ns
    (cell.path / "result.json").write_text("")
    Path("suite.py").write_text(f"config = {suite['config']!r}")
    said = cli("sweep", "suite.py", "--work-dir", "work_dirs/sweep", "--dry-run", status=1).err
    assert "result.json is not valid JSON" in said
    (cell.path / "result.json").unlink()
    assert ltssl.sweep(suite)[0].records[0]["data"]["sizes"]["test"] == 5
    assert (cell.path / "checkpoint.pth").stat().st_mtime_ns == before


def test_damaged_bytes_in_a_checkpoint_are_found(cli, finished):
    path = Path(shutil.copytree(finished, "run"), "checkpoint.pth")
    member = max(
        (m for m in zipfile.ZipFile(path).infolist() if "/data/" in m.filename), key=lambda m: m.file_size
    )
    with path.open("r+b") as file:
        file.seek(member.header_offset + 1024)
        file.write(bytes(8))
    for command in (["evaluate", "run"], ["export", "run"], ["train", tiny.write("own.py"), *TRAIN[2:]]):
        assert "is damaged: the checksum of" in cli(*command, status=1).err


@pytest.mark.parametrize("size", [0, 3, 500])
def test_a_truncated_embedding_is_named_and_the_advice_mends_it(cli, finished, size):
    os.truncate(Path(shutil.copytree(finished, "run"), "embedding.npz"), size)
    said = cli("plot", "run", "--only", "embedding", status=1).err
    assert "cut short or damaged). `ltssl evaluate run` writes it again" in said
    cli("evaluate", "run")
    assert Path("run/embedding.npz").read_bytes()[-22:-20] == b"PK"


@pytest.mark.parametrize("request_", [dict(protocol="finetune"), dict(protocol="transfer", target="mine")])
def test_fine_tuning_resumes_bit_for_bit(cli, finished, monkeypatch, capsys, request_):
    shutil.copytree(finished, "run"), trees.folder("mine", counts=(12, 8, 6))
    options = {"evaluation.finetune.epochs": 4, "evaluation.transfer": dict(steps=7, batch_size=8)}
    models, calls, tune, set_rates = [], [], tuning.finetuned, tuning.set_rates
    monkeypatch.setattr(tuning, "finetuned", lambda *given: models.append(tune(*given)) or models[-1])
    monkeypatch.setattr(tuning_state, "_PATIENCE", 0)

    def stopping(*given):
        calls.append(set_rates(*given))
        if len(calls) == 4:
            raise KeyboardInterrupt

    whole = ltssl.evaluate("run", cfg_options=options, work_dir="whole", **request_)
    monkeypatch.setattr(tuning, "set_rates", stopping)
    with pytest.raises(KeyboardInterrupt):
        ltssl.evaluate("run", cfg_options=options, **request_)
    assert ltssl.evaluate("run", cfg_options=options, **request_)["metrics"] == whole["metrics"]
    assert "Fine-tuning resumes after epoch" in capsys.readouterr().err and len(calls) <= 8
    torch.testing.assert_close(*(model.state_dict() for model in models), rtol=0, atol=0)
    assert not list(Path().rglob("unfinished-*"))


def test_stored_progress_of_fine_tuning_opens(tmp_path):
    model = torch.nn.Linear(2, 1)
    optimizer = ltssl.optim.OptimizerSettings(0.1).build(model.parameters())
    state = tuning_state.TuningState(tmp_path, model, [])
    shutil.copy(FORMATS / "finetuning.pth", state.path)
    assert state.restore(model, optimizer, model) == 3 and model.weight.tolist() == [[1, 2]]


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_a_lock_left_by_another_node_is_named(cli, monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", flock)
    lock = trees.write(Path("run/.lock").absolute(), b"1\nanother-node\n")
    assert f"delete {lock}" in cli("train", tiny.write("own.py", epochs=1), *TRAIN[2:], status=1).err
    lock.unlink()
    cli(*TRAIN)


def test_a_place_that_cannot_be_written_is_found_before_the_work(cli, finished, monkeypatch):
    Path("file").touch()
    said = cli("evaluate", finished, "--protocol", "finetune", "--work-dir", "file/out", status=1).err
    assert "Cannot write to file/out" in said and "Evaluating" not in said
    usage = shutil.disk_usage(".")._replace(free=20_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    said = cli("train", tiny.write("own.py"), status=1).err
    assert "a checkpoint takes about" in said and "Epoch" not in said


def test_a_full_disk_under_the_log_or_the_shared_folder(cli, monkeypatch):
    Path("run").mkdir(), Path("run/train.log").symlink_to("/dev/full")
    said = cli("train", tiny.write("own.py", epochs=2), *TRAIN[2:]).err
    assert said.count("train.log: No space left on device") == 1 and "Traceback" not in said

    def fsync(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    assert "Cannot write to out: No space left on device" in cli("share", "run", "--to", "out", status=1).err
    assert list(Path("out").iterdir()) == []


def test_a_killed_data_worker_is_one_plain_error(cli, register):
    class Kill(Hook):
        def after_train_epoch(self, runner):
            for worker in multiprocessing.active_children():
                worker.kill()

    trees.folder("mine", counts=(12, 8, 6))
    hooks = [dict(type=register(HOOKS, "Kill", Kill))]
    tiny.write("own.py", OWN, custom_hooks=hooks, runtime=dict(device="cpu", workers=1))
    assert "A process that loads images was killed" in cli(*TRAIN, status=1).err
