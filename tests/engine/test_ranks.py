"""Whole commands under torchrun, on two gloo ranks."""

import shutil
import signal
from pathlib import Path

import pytest
import tiny

from ltssl.results import read_record

HOOK = """
import os, signal
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

@HOOKS.register_module(force=True)
class Trouble(Hook):
    def before_train_iter(self, runner, batch_idx, data_batch=None):
        if runner.rank == 1 and (runner.epoch, batch_idx) == (1, 1):
            if os.environ["TROUBLE"] == "signal":
                signal.raise_signal(signal.SIGTERM)
            else:
                raise MemoryError("the second rank broke")
"""


@pytest.fixture
def troubled(cli):
    Path("trouble.py").write_text(HOOK)
    return tiny.write("tiny.py", custom_hooks=[dict(type="Trouble")], custom_imports=["trouble"])


def test_a_signal_to_one_rank_stops_both_and_one_process_resumes(cli, troubled):
    flags = ["train", troubled, "--work-dir", "run"]
    output = tiny.finish(tiny.start(*flags, command=tiny.TWO_RANKS, TROUBLE="signal"), status=1)
    assert "Epoch 2 is saved" in output
    assert f"exitcode  : {128 + signal.SIGTERM}" in output
    assert "cpu x 2 ranks" in Path("run/train.log").read_text()
    assert "Resuming after epoch 2" in cli(*flags, "--resume").err


def test_a_failing_rank_ends_the_job(troubled):
    output = tiny.finish(tiny.start("train", troubled, command=tiny.TWO_RANKS, TROUBLE="error"), status=1)
    assert "the second rank broke" in output


def test_two_ranks_write_once_and_evaluate_as_one_process_does(cli):
    config = tiny.write("tiny.py", evaluation=dict(probe=dict(epochs=30, pad=2)))
    output = tiny.finish(tiny.start("train", config, "--work-dir", "two", command=tiny.TWO_RANKS))
    assert output.count("Linear probe") == output.count("Epoch 4/4") == 1
    shutil.copytree("two", "one", ignore=shutil.ignore_patterns("result.json"))
    cli("evaluate", "one")
    assert read_record("one/result.json")["metrics"] == read_record("two/result.json")["metrics"]


@pytest.mark.parametrize(("batch_size", "ranks"), [(33, 2), (4, 4)])
def test_a_batch_that_ranks_cannot_share(monkeypatch, batch_size, ranks):
    from ltssl import UserError
    from ltssl.engine import building

    monkeypatch.setattr(building, "world_size", lambda: ranks)
    with pytest.raises(UserError, match=f"{ranks} ranks cannot share a batch of {batch_size}"):
        building.check_batch_size(batch_size, 100)
