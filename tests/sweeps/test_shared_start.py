"""Cells that differ only in their plug-ins train their first epochs once, and equal lone runs."""

from pathlib import Path

import pytest
import tiny
import torch
from engine.test_resume import signal_at

import ltssl
from ltssl.engine.step import Step


class Learning(ltssl.Plugin):
    """It has random parameters, and state from the first epoch on."""

    def __init__(self, setup, start: float = 0.75):
        super().__init__(setup, start=start)
        self.head, self.losses = torch.nn.Linear(setup.dim, 1), ltssl.SampleState(setup.num_samples)

    def begin_epoch(self, ctx):
        self.losses.value.add_(torch.rand(len(self.losses.value)))

    def forward(self, batch, out):
        return self.head(out.z).square().mean((0, 2)) * self.losses.value[batch.index] / 100

    def update(self, index, out):
        self.losses.update(index, out.loss, 0.5)


SUITE = dict(
    config=tiny.CONFIG,
    plugins=["none", "learning", dict(s2la=dict(tau=0), learning={}), dict(learning=dict(start=0))],
    options={"schedule.knee": 0.5, "runtime.checkpoint_every": 1, "runtime.knn_every": 1},
)


@pytest.fixture
def steps(cli, register, monkeypatch):
    register(ltssl.PLUGINS, "learning", Learning)
    taken, call = [], Step.__call__
    monkeypatch.setattr(Step, "__call__", lambda *given: taken.append(1) or call(*given))
    return taken


def timeless(folder):
    return [{k: v for k, v in row.items() if k != "data_wait"} for row in tiny.checkpoint(folder)["history"]]


@pytest.mark.parametrize("optimizer", ["sgd", pytest.param("adamw", marks=pytest.mark.long)])
def test_each_result_equals_a_lone_runs_also_after_a_stop(steps, monkeypatch, optimizer):
    options = {"optimizer.type": optimizer, "optimizer.lr": 0.01}
    alone = ltssl.sweep(SUITE | dict(shared_start=False), work_dir="alone", cfg_options=options)
    assert len(steps) == 4 * 12
    steps.clear()
    with monkeypatch.context() as stopping, pytest.raises(KeyboardInterrupt):
        signal_at(stopping, 4)
        ltssl.sweep(SUITE, work_dir="shared", cfg_options=options)
    assert len(steps) == 4
    shared = ltssl.sweep(SUITE, work_dir="shared", cfg_options=options)
    # One step was lost. Three cells share half a run, and the fourth's plug-in starts at once.
    assert len(steps) == 1 + 6 + 3 * 6 + 12 and not list(Path("shared").glob(".shared*"))
    for first, second in zip(alone, shared, strict=True):
        tiny.assert_same_run(first.cell.path, second.cell.path)
        assert timeless(first.cell.path) == timeless(second.cell.path)


def test_a_faulty_plug_in_fails_only_its_own_cell(steps, monkeypatch):
    monkeypatch.setattr(Learning, "begin_epoch", lambda self, ctx: 1 / (1 - ctx.number))
    outcomes = ltssl.sweep(SUITE, plugins=["none", "learning"])
    assert outcomes[0].records and "ZeroDivisionError" in outcomes[1].error


def test_a_records_time_counts_the_shared_part(steps, monkeypatch):
    epoch = ltssl.engine.loop.EpochLoop.run_epoch

    def slow(loop):
        loop.seconds += 1000
        return epoch(loop)

    monkeypatch.setattr(ltssl.engine.loop.EpochLoop, "run_epoch", slow)
    outcomes = ltssl.sweep(SUITE, plugins=["none", "s2la"])
    assert [done.records[0]["time"]["train_seconds"] // 1000 for done in outcomes] == [4, 4] and len(
        steps
    ) == 18
