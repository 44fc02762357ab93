import errno
import fcntl
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
import tiny
import torch

import ltssl
from ltssl.engine.loop import EpochLoop
from ltssl.engine.step import Step
from ltssl.formats import read_record


def signal_at(monkeypatch, step, number=signal.SIGTERM, times=1):
    """Signal this process before its `step`th step from now. An epoch has three."""
    calls, call = iter(range(1, 1000)), Step.__call__

    def counted(self, *batch):
        for _ in range(times * (next(calls) == step)):
            signal.raise_signal(number)
        call(self, *batch)

    monkeypatch.setattr(Step, "__call__", counted)


@pytest.mark.parametrize(
    ("step", "every", "number", "saved"),
    [
        (2, 1, signal.SIGINT, None),
        (5, 1, signal.SIGTERM, 1),
        (5, 9, signal.SIGINT, 2),
        (8, 9, signal.SIGTERM, 3),
    ],
)
def test_a_signal_stops_cleanly_and_the_moved_folder_resumes_exactly(
    cli, monkeypatch, finished, step, every, number, saved
):
    signal_at(monkeypatch, step, number)
    config, handler = tiny.write("tiny.py"), signal.getsignal(number)
    result = cli(
        "train",
        config,
        "--work-dir",
        "a",
        "--cfg-options",
        f"runtime.checkpoint_every={every}",
        status=128 + number,
    )
    assert (f"Epoch {saved} is saved" if saved else "No epoch had finished") in result.err
    assert signal.getsignal(number) is handler
    shutil.move("a", "moved é")
    cli("train", config, "--work-dir", "moved é", "--resume")
    tiny.assert_same_run(finished, "moved é")


def test_a_second_ctrl_c_stops_at_once(cli, monkeypatch):
    signal_at(monkeypatch, 5, signal.SIGINT, times=2)
    cli(
        "train",
        tiny.write("tiny.py"),
        "--work-dir",
        "run",
        "--cfg-options",
        "runtime.checkpoint_every=9",
        status=130,
    )
    assert not Path("run/checkpoint.pth").exists()


def test_killed_while_saving(cli, finished, tmp_path):
    (tmp_path / "killer.py").write_text(
        "import os, torch\n"
        "save = torch.save\n"
        "def dying(content, file):\n"
        "    if content['epoch'] == 3:\n"
        "        file.write(b'half a checkpoint')\n"
        "        file.flush()\n"
        "        os.kill(os.getpid(), 9)\n"
        "    save(content, file)\n"
        "torch.save = dying\n"
    )
    flags = [tiny.write("tiny.py"), "--work-dir", "run", "--cfg-options", "runtime.checkpoint_every=1"]
    tiny.finish(tiny.start("train", *flags, "--custom-imports", "killer"), status=-signal.SIGKILL)
    assert list(Path("run").glob(".*.partial"))
    assert "Resuming after epoch 2" in cli("train", *flags, "--resume").err
    assert not list(Path("run").glob(".*.partial"))
    tiny.assert_same_run(finished, "run")


def test_full_disk(cli, finished, monkeypatch):
    save = torch.save

    class Full:
        def write(self, data):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        def flush(self):
            pass

    flags = [tiny.write("tiny.py"), "--work-dir", "run", "--cfg-options", "runtime.checkpoint_every=1"]
    with monkeypatch.context() as patch:
        patch.setattr(
            torch, "save", lambda content, file: save(content, Full() if content["epoch"] == 3 else file)
        )
        result = cli("train", *flags, status=1)
    assert "No space left on device" in result.err
    assert "The last checkpoint is intact" in result.err
    cli("train", *flags, "--resume")
    tiny.assert_same_run(finished, "run")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([], "already holds a run. Pass --resume"),
        (["--resume", "--seed", 1], "seed"),
        (["--resume", "--epochs", 8], "epochs"),
        (["--resume", "--cfg-options", "plugins.s2la.tau=0.1"], "plugins.s2la.tau"),
        (["--resume", "--cfg-options", "data.split_seed=1"], "images.train"),
    ],
)
def test_another_run_never_continues_or_replaces_an_old_one(cli, finished, flags, said):
    before = tiny.contents(shutil.copytree(finished, "run"))
    assert said in cli("train", tiny.write("tiny.py"), "--work-dir", "run", *flags, status=1).err
    assert tiny.contents("run") == before


def test_changed_code_is_not_resumed(cli, finished, monkeypatch):
    shutil.copytree(finished, "run")
    monkeypatch.setattr(ltssl.METHODS.get("bcl"), "revision", 2)
    assert (
        "revisions.method"
        in cli("train", tiny.write("tiny.py"), "--work-dir", "run", "--resume", status=1).err
    )


def test_resuming_a_finished_run_shows_its_result_and_writes_nothing(cli, finished, monkeypatch):
    before = tiny.contents(shutil.copytree(finished, "run"))
    monkeypatch.delattr(EpochLoop, "run_epoch")
    assert "Linear probe" in cli("train", tiny.write("tiny.py"), "--work-dir", "run", "--resume").out
    assert tiny.contents("run") == before


def test_a_run_stopped_in_evaluation_is_only_evaluated(cli, finished):
    shutil.copytree(finished, "run")
    Path("run/result.json").unlink()
    assert "Epoch" not in cli("train", tiny.write("tiny.py"), "--work-dir", "run", "--resume").err
    tiny.assert_same_run(finished, "run")


def test_one_writer(cli):
    Path("run").mkdir()
    with open("run/.lock", "w") as lock:  # flock tells open files apart, as it does processes
        fcntl.flock(lock, fcntl.LOCK_EX)
        result = cli("train", tiny.write("tiny.py"), "--work-dir", "run", "--resume", status=1)
    assert "Another process is training in run" in result.err


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (lambda saved: saved | {"version": 99}, "version 99"),
        (lambda saved: saved["state_dict"], "not a checkpoint of ltssl"),
        (lambda saved: saved | {"payload": signal.SIGINT}, "holds more than tensors"),
    ],
)
def test_newer_foreign_and_executable_checkpoints_are_named(cli, finished, content, said):
    shutil.copytree(finished, "run")
    torch.save(content(tiny.checkpoint("run")), "run/checkpoint.pth")
    assert said in cli("train", tiny.write("tiny.py"), "--work-dir", "run", "--resume", status=1).err
    assert said in cli("evaluate", "run", status=1).err


def test_a_resume_on_other_hardware_keeps_both_in_the_record(cli, monkeypatch):
    def on(machine, status=0):
        monkeypatch.setattr(sys.modules["ltssl.device.environment"], "hardware", lambda _: machine)
        cli("train", tiny.write("tiny.py"), "--work-dir", "a", "--resume", status=status)

    for machine in ("1 x H100", "1 x H100", "a laptop"):
        with monkeypatch.context() as stopping:
            signal_at(stopping, 4)
            on(machine, 128 + signal.SIGTERM)
    on("1 x H100")
    Path("a/result.json").unlink()
    on("a machine that only evaluates")
    record = read_record("a/result.json")
    assert record["environment"]["hardware"] == "1 x H100 + a laptop"
    stages = record["environment"]["stages"]
    assert [(stage["hardware"], stage["after_epoch"]) for stage in stages] == [
        ("1 x H100", 0),
        ("a laptop", 2),
        ("1 x H100", 3),
    ]
    assert 0 < stages[1]["after_seconds"] < stages[2]["after_seconds"] < record["time"]["train_seconds"]
