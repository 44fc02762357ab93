"""The compiler that a GPU run uses, on the CPU."""

import pytest
import torch

from ltssl.checks import Trial
from ltssl.checks.trial import differing, snapshot, stored, trained
from ltssl.device import Placement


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
