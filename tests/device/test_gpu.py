"""The fast path against the eager one. These tests need a GPU."""

import pytest
import torch

import ltssl
from ltssl.checks import Trial
from ltssl.checks.trial import trained
from ltssl.device import Placement
from ltssl.registry import entries

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]
GPU = torch.device("cuda", 0)


def losses(trial, placement):
    loop = trial.loop(placement)
    trained(loop)
    assert loop.step.replay.enabled == placement.graph and not placement.compile_failures
    return [row["loss"] for row in loop.history]


@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize("method", entries(ltssl.METHODS))
def test_graph_follows_eager(method, compile):
    trial = Trial.of(method, "s2la")
    expected = losses(trial, Placement(GPU))
    assert losses(trial, Placement(GPU, compile=compile, graph=True)) == pytest.approx(
        expected, rel=0.05, abs=0.02
    )


def test_default_path_learns_digits(tmp_path):
    record = ltssl.train("bcl_s2la_digits_lt", work_dir=tmp_path)
    assert "compiled, one CUDA graph" in (tmp_path / "train.log").read_text()
    assert record["metrics"]["linear"]["avg"] >= 80
