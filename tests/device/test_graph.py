"""The step as one CUDA graph."""

import weakref
from unittest import mock

import pytest
import torch

import ltssl
from ltssl.checks import Trial
from ltssl.checks.recorder import TapeRecorder
from ltssl.checks.trial import trained
from ltssl.device import Placement, graph
from ltssl.registry import entries

GPU = torch.device("cuda", 0)


def losses(trial, placement):
    loop = trial.loop(placement)
    trained(loop)
    assert loop.step.replay.enabled == placement.graph and not placement.compile_failures
    return [row["loss"] for row in loop.history]


@pytest.mark.gpu
@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize("method", entries(ltssl.METHODS))
def test_graph_follows_eager(method, compile):
    trial = Trial.of(method, "s2la")
    expected = losses(trial, Placement(GPU))
    assert losses(trial, Placement(GPU, compile=compile, graph=True)) == pytest.approx(
        expected, rel=0.05, abs=0.02
    )


def test_nothing_holds_the_old_graphs_pool_when_the_next_is_rehearsed(monkeypatch):
    loop, pool, held = Trial.of("simclr", "s2la").loop(Placement(graph=True)), [], []

    class Recorder(TapeRecorder):
        rehearsing = graph.CudaRecorder.rehearsing

        def record(self, call):
            replay = super().record(call)
            made = [replay.__self__, *(p.grad for p in loop.learner.parameters())]
            pool.extend(map(weakref.ref, made))
            return replay

    cuda = mock.MagicMock(empty_cache=lambda: held.append(sum(thing() is not None for thing in pool)))
    monkeypatch.setattr(graph, "torch", mock.MagicMock(wraps=torch, cuda=cuda))
    monkeypatch.setattr(graph, "_side_stream", mock.MagicMock())
    loop.step.replay.recorder = Recorder()
    trained(loop)
    assert pool
    assert held == [0, 0]
