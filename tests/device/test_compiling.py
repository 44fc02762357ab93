"""The compiler that a GPU run uses, and what happens when it fails. All of it on the CPU."""

import pytest
import tiny
import torch
from torch._dynamo.backends.common import aot_autograd

from ltssl.checks import Trial
from ltssl.checks.recorder import TapeRecorder
from ltssl.checks.trial import differing, snapshot, stored, trained
from ltssl.device import Placement, placement
from ltssl.device.compiling import Compiled


@pytest.fixture
def compile_with(monkeypatch):
    """Gives a backend to the functions whose names start with `only`, and leaves the others eager."""
    compile = torch.compile

    def install(backend, only=""):
        def chosen(function, **_):
            wanted = function.__qualname__.startswith(only)
            return compile(function, dynamic=False, backend=backend) if wanted else function

        monkeypatch.setattr(torch, "compile", chosen)
        torch.compiler.reset()

    return install


def failing(*_):
    raise RuntimeError("PassManager::run failed\nand a page of details")


def test_compiled_run_equals_eager_and_the_next_compiles_nothing(compile_with):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    compile_with(backend)
    trial = Trial.of("simclr", "s2la")
    compiled, eager = trial.loop(Placement(compile=True)), trial.loop()
    trained(compiled), trained(eager)
    assert len(graphs) == 3  # views, method, plug-in: no learning rate or weight compiles again
    assert [row["loss"] for row in compiled.history] == pytest.approx(
        [row["loss"] for row in eager.history], rel=1e-2
    )
    trained(trial.loop(Placement(compile=True), seed=1))
    assert len(graphs) == 3


def test_without_a_compiler_training_is_eager_and_says_why(cli, monkeypatch):
    def broken(*_, **__):
        raise RuntimeError("No working C++ compiler found")

    monkeypatch.setattr(torch, "compile", broken)
    placement.compiler_problem.cache_clear()
    result = cli("train", tiny.write("tiny.py", epochs=1), "--cfg-options", "runtime.compile=True")
    placement.compiler_problem.cache_clear()
    assert (
        "eager (torch.compile does not work here: RuntimeError: No working C++ compiler found)" in result.err
    )


def test_a_plugin_that_fails_to_compile_halfway_goes_on_eagerly_in_the_graph(compile_with, capsys):
    compile_with(failing, only="S2LA.forward")
    trial = Trial.of("simclr", {"type": "s2la", "iterations": 2})
    loop, expected = (trial.loop(Placement(compile=flag, graph=True)) for flag in (True, False))
    loop.step.replay.recorder = expected.step.replay.recorder = TapeRecorder()
    trained(loop, 2)
    assert not capsys.readouterr().err
    assert differing(trained(expected), trained(loop)) == ""
    assert loop.step.replay.enabled
    (line,) = capsys.readouterr().err.splitlines()
    assert "S2LA.forward" in line and line.endswith("RuntimeError: PassManager::run failed")


def test_a_backward_pass_that_fails_to_compile_does_too_and_one_line_tells(compile_with, capsys):
    compile_with(aot_autograd(fw_compiler=lambda graph, _: graph.forward, bw_compiler=failing))
    x, failures = torch.ones(3, requires_grad=True), []
    for function in (lambda x: x.sin(), lambda x: x.cos()):
        Compiled(function, failures)(x).sum().backward()
    torch.testing.assert_close(x.grad, x.cos() - x.sin())
    assert len(failures) == 2 and capsys.readouterr().err.count("torch.compile failed") == 1


def test_a_compiled_graph_can_be_retained(compile_with):
    compile_with("aot_eager")
    x = torch.ones(3, requires_grad=True)
    loss = Compiled(lambda x: x.exp().sin().sum(), [])(x)
    loss.backward(retain_graph=True)
    loss.backward()
    torch.testing.assert_close(x.grad, 2 * x.exp() * x.exp().cos())


@pytest.mark.parametrize("error", [ValueError, torch.OutOfMemoryError])
def test_the_compiler_is_not_blamed_for_other_errors(compile_with, error):
    def broken(x):
        raise error("in my method")

    compile_with("eager")
    compiled = Compiled(broken, [])
    with pytest.raises(error, match="in my method"):
        compiled(torch.ones(3))
    assert compiled.compiled and not compiled.failures


@pytest.mark.slow
def test_a_compiled_step_of_bcl_with_s2la_equals_the_eager_one():
    trial = Trial.of("bcl", {"type": "s2la", "iterations": 5})
    cifar = dict(crop_area=(0.1, 1), interpolation="bicubic", flip=0.5, jitter=0.8, grey=0.2)
    eager = trial.loop(augment=cifar | {"size": 16})
    compiled = trial.loop(Placement(compile=True), augment=cifar | {"size": 16})
    trained(eager, 3)  # so that BCL's scores and S²LA's prior are in use
    compiled.load_state_dict(stored(eager.state_dict()))
    torch.compiler.reset()
    torch._dynamo.utils.counters.clear()
    states = []
    for loop in (eager, compiled):
        loop.begin_epoch()
        loop.step(*next(loop.feed.batches(loop.epoch)))
        gradients = {f"{name}.grad": p.grad for name, p in loop.learner.named_parameters()}
        states.append(snapshot(loop) | gradients | {"loss": loop.step.loss})
    counters = torch._dynamo.utils.counters
    assert counters["stats"]["unique_graphs"] == 3
    assert counters["inductor"] and not counters["graph_break"]
    assert differing(*states, 0.01) == ""
