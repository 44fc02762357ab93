"""Every method and plug-in gives the losses that were recorded for its revision."""

import golden
import pytest
import torch

import ltssl
from ltssl.methods import simclr


@pytest.mark.parametrize("case", golden.CASES)
def test_golden_losses(case):
    expected, found = golden.recorded().get(case), golden.measure(case)
    assert expected and expected["revisions"] == found["revisions"], "Run `python tests/golden.py`."
    assert golden.distance(expected, found) < golden.TOLERANCE, "The results changed. Raise the `revision`."


@pytest.mark.parametrize(
    ("case", "owner", "name", "changed"),
    [
        ("simclr", simclr, "nt_xent", lambda loss: lambda z, temperature: loss(z, temperature * 1.001)),
        ("simsiam", torch.Tensor, "detach", lambda detach: lambda x: x if x.dim() == 3 else detach(x)),
        ("moco", torch, "_foreach_lerp_", lambda lerp: lambda old, new, share: lerp(old, new, share * 0.5)),
        ("bcl", ltssl.SampleState, "update", lambda update: lambda *given: update(*given[:3], 0.96)),
    ],
)
def test_a_small_change_is_noticed(monkeypatch, case, owner, name, changed):
    monkeypatch.setattr(owner, name, changed(getattr(owner, name)))
    assert golden.distance(golden.recorded()[case], golden.measure(case)) > golden.TOLERANCE
