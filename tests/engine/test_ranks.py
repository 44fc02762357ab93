"""Whole commands under torchrun, on two gloo ranks."""

import shutil
import signal
from pathlib import Path

import pytest
import tiny
import torch
import trees
from engine.test_survival import OWN

import ltssl
from ltssl.checks import Trial
from ltssl.device.global_norm import GlobalBatchNorm
from ltssl.engine import building
from ltssl.formats import read_record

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


@pytest.mark.slow
def test_a_signal_to_one_rank_stops_both_and_one_process_resumes(cli, troubled):
    flags = ["train", troubled, "--work-dir", "run"]
    output = tiny.finish(tiny.start(*flags, command=tiny.TWO_RANKS, TROUBLE="signal"), status=1)
    assert "Epoch 2 is saved" in output
    assert f"exitcode  : {128 + signal.SIGTERM}" in output
    assert "cpu x 2 ranks" in Path("run/train.log").read_text()
    assert "Resuming after epoch 2" in cli(*flags, "--resume").err


@pytest.mark.slow
def test_a_failing_rank_ends_the_job(troubled):
    output = tiny.finish(tiny.start("train", troubled, command=tiny.TWO_RANKS, TROUBLE="error"), status=1)
    assert "the second rank broke" in output


def test_two_ranks_write_once_and_evaluate_as_one_process_does(cli):
    tiny.write("tiny.py", evaluation=dict(probe=dict(epochs=30, pad=2)))
    Path("script.py").write_text(
        "import ltssl.cli\n"
        "assert ltssl.cli.main(['train', 'tiny.py', '--work-dir', 'two']) == 0\n"
        "ltssl.evaluate('two', protocol='standardized')  # a second call in the same process group\n"
    )
    output = tiny.finish(tiny.start("script.py", command=tiny.TWO_RANKS[:-2]))
    assert output.count("Linear probe") == output.count("Epoch 4/4") == 1
    assert len(ltssl.load_results("two")) == 2
    shutil.copytree("two", "one", ignore=shutil.ignore_patterns("result.json", "evaluations"))
    cli("evaluate", "one")
    assert read_record("one/result.json")["metrics"] == read_record("two/result.json")["metrics"]


@pytest.mark.parametrize(("batch_size", "ranks"), [(33, 2), (4, 4)])
def test_a_batch_that_ranks_cannot_share(monkeypatch, batch_size, ranks):
    monkeypatch.setattr(building, "world_size", lambda: ranks)
    with pytest.raises(ltssl.UserError, match=f"{ranks} ranks cannot share a batch of {batch_size}"):
        building.check_batch_size(batch_size, 100)


@pytest.mark.parametrize("method", ["sdclr", {"type": "rwsam", "base": "moco"}], ids=str)
def test_sync_batchnorm_changes_no_output_and_no_checkpoint_key(method):
    trial = Trial.of(method, "s2la", backbone="regnetx_002")  # its norms hold the activations
    model = trial.loop().learner.method.eval()
    batch = ltssl.Batch(torch.randn(2, 4, 3, 16, 16), torch.arange(4))
    keys, expected = list(model.state_dict()), model(batch).z
    building.synchronise_norms(model)
    assert any(isinstance(module, GlobalBatchNorm) for module in model.backbone.modules())
    assert list(model.state_dict()) == keys
    tiny.assert_same_features(model(batch).z.detach(), expected.detach())


@pytest.mark.slow
def test_an_image_that_one_rank_cannot_read_stops_neither(cli):
    trees.folder("mine", counts=(12, 8, 6))
    next(Path("mine/val").glob("*/*")).write_bytes(b"")
    output = tiny.finish(tiny.start("train", tiny.write("own.py", OWN), command=tiny.TWO_RANKS), status=1)
    assert output.count("The kNN monitor failed") == 1 and "Epoch 3/3" in output
