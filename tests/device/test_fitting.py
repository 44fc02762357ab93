"""A GPU's lack of memory and a hung rank, imitated on the CPU."""

import itertools
import sys
import time
import weakref
from datetime import timedelta
from pathlib import Path

import pytest
import tiny
import torch
from torch import nn

import ltssl
from ltssl.checks import Trial
from ltssl.checks.recorder import TapeRecorder
from ltssl.checks.trial import differing, trained
from ltssl.device import Placement, cards, joined, launch, on_first_rank
from ltssl.device.fitting import Fitting
from ltssl.device.recompute import blocks, is_recomputing
from ltssl.methods.simclr import SimCLR
from ltssl.ops import rank
from ltssl.ops.ranks import anywhere


def no_memory(*_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


def cramped(loop, backward=False, after=0):
    """`loop`, whose backbone runs out of memory halfway, after that many passes, unless it recomputes."""
    passes = itertools.count()

    def check(block, inputs, output):
        if torch.is_grad_enabled() and next(passes) >= after and not is_recomputing(block):
            output.register_hook(no_memory) if backward else no_memory()

    blocks(loop.learner.backbone)[2].register_forward_hook(check)
    return loop


@pytest.mark.parametrize(
    ("method", "where"),
    [
        ("bcl", {}),
        ("sdclr", dict(backward=True)),
        ({"type": "rwsam", "base": "simclr"}, dict(after=1)),
        ("simclr", dict(after=6)),  # as S²LA starts
    ],
    ids=str,
)
def test_a_step_that_does_not_fit_recomputes_and_changes_no_result(capsys, method, where):
    trial = Trial.of(method, {"type": "s2la", "iterations": 2})
    assert differing(trial.reference, trained(cramped(trial.loop(), **where))) == ""
    assert capsys.readouterr().err.count("recomputes its activations") == 1


def test_a_graphs_rehearsals_are_undone_with_the_moments_that_they_made():
    trial = Trial.of("simclr", "s2la", options={"optimizer.type": "adamw"})
    loop = cramped(trial.loop(Placement(graph=True)), after=1)
    loop.step.replay.recorder = TapeRecorder()
    assert differing(trained(trial.loop(), 1), trained(loop, 1)) == ""
    assert not loop.step.replay.enabled


def test_compiled_code_recomputes_too():
    network = nn.Sequential(nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4)))
    graphs = []
    compiled = torch.compile(network, backend=lambda graph, _: graphs.append(str(graph.graph)) or graph)

    def step(x):
        compiled(x)
        if "checkpoint" not in graphs[-1]:
            no_memory()

    Fitting(step, network.parameters, False, network)(torch.ones(2, 4))
    assert len(graphs) == 2


@pytest.mark.parametrize(
    ("room", "advice"), [(5, "4 of the batch's 12 images fit, so 3 such GPUs"), (1, "Not even two images")]
)
def test_if_that_fails_too_it_says_how_many_gpus_would_do(cli, register, room, advice):
    class Large(SimCLR):
        def update(self, index, out):
            if len(index) > room:
                no_memory()

    config = tiny.write("tiny.py", method=register(ltssl.METHODS, "large", Large), batch_size=12)
    assert advice in cli("train", config, "--work-dir", "run", status=1).err
    assert not Path("run/checkpoint.pth").exists()


def test_fine_tuning_recomputes(finished, tmp_path, monkeypatch):
    def accuracy(name):
        return ltssl.evaluate(finished, protocol="finetune", work_dir=tmp_path / name)["metrics"]

    expected, failures = accuracy("roomy"), [no_memory]
    backward = torch.Tensor.backward
    monkeypatch.setattr(torch.Tensor, "backward", lambda x: (failures.pop() if failures else backward)(x))
    assert accuracy("cramped") == expected and not failures


def test_a_sweeps_cell_that_runs_out_of_memory_leaves_none_held(cli, register, monkeypatch):
    networks, events = [], []

    class Large(SimCLR):
        def begin_epoch(self, ctx):
            networks.append(weakref.ref(self.backbone))
            no_memory()

    class Next(SimCLR):
        def begin_epoch(self, ctx):
            events.append("next cell")

    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: events.append([kept() for kept in networks]))
    methods = [register(ltssl.METHODS, "large", Large), register(ltssl.METHODS, "next", Next)]
    cli("sweep", tiny.write("suite.py", dict(config=tiny.CONFIG | dict(epochs=1), methods=methods)), status=1)
    assert events == [[None], "next cell"]


def test_cached_memory_counts_as_free(monkeypatch):
    free = [1]
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: free.append(9))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (free[-1], 10))
    assert cards.free_memory(torch.device("cuda")) == 9


@pytest.mark.gpu
def test_a_real_lack_of_memory(capsys):
    trial = Trial.of(
        "simclr",
        "s2la",
        options={"augment.size": 128, "backbone.channels": [64] * 4, "backbone.layers": [4] * 4},
    )
    gpu = torch.device("cuda", 0)
    cards.release_memory()
    torch.cuda.reset_peak_memory_stats()
    trained(loop := trial.loop(Placement(gpu)), 1)
    expected, needed = loop.history[0]["loss"], torch.cuda.max_memory_allocated()
    del loop
    cards.release_memory()
    torch.cuda.set_per_process_memory_fraction(0.95 * needed / torch.cuda.mem_get_info()[1])
    try:
        trained(loop := trial.loop(Placement(gpu, graph=True)), 1)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "recomputes its activations" in capsys.readouterr().err
    assert loop.history[0]["loss"] == pytest.approx(expected, rel=0.02)


def on_each_rank():
    launch._PATIENCE, launch._AFTER_FAILURE = timedelta(seconds=10), timedelta(seconds=1)
    trial = Trial.of("bcl", {"type": "s2la", "iterations": 2})
    with joined("cpu"):
        for backward in (False, True):
            assert differing(trial.reference, trained(cramped(trial.loop(), backward))) == ""
        print(on_first_rank(lambda: time.sleep(12) or "The first rank was awaited."), flush=True)
        if rank() == 1:
            time.sleep(600)
        assert not launch.all_ranks_come(torch.device("cpu"))
        anywhere(True)


@pytest.mark.slow
def test_ranks_recompute_together_and_wait_for_work_but_not_for_a_hung_rank():
    output = tiny.finish(tiny.start(__file__, command=tiny.TWO_RANKS[:-2], PYTHONPATH=tiny.HERE), status=1)
    assert output.count("recomputes its activations") == output.count("The first rank was awaited.") == 2
    assert "Another rank has not answered" in output


if __name__ == "__main__":
    sys.exit(on_each_rank())
