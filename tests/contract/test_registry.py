"""Every registered method and plug-in keeps the contract."""

from contextlib import nullcontext

import pytest

from ltssl.checks import CHECKS, Skipped, Trial
from ltssl.checks.properties import ROUNDING
from ltssl.checks.ranks import comparable, on_two_ranks
from ltssl.checks.trial import differing
from ltssl.registry import METHODS, PLUGINS, entries

ALL_METHODS = [*entries(METHODS), {"type": "rwsam", "base": "moco"}, {"type": "simclr", "temperature": {}}]
CROPS = {"local_crops": 2, "local_view": {"size": 8}}
ALL_METHODS += [
    {"type": "rwsam", "rho": 0.2, "base": {"type": "dino", "second_view": {"solarise": 0.5}, **CROPS}},
    {"type": "swav", "queue_size": 24, "queue_start": 0.5, **CROPS},
    {"type": "msn", "power": 0.25, **CROPS},
]
PAIRS = [(method, "s2la") for method in ALL_METHODS]
PAIRS += [("simclr", plugin) for plugin in entries(PLUGINS) if plugin != "s2la"]
PAIRS += [("bcl_d", "colt"), ("sela", "colt")]
QUICK = [("simclr", "s2la"), ("bcl", "s2la")]
READ_LABELS = {"supervised", "oracle", "fixed_prior"}


@pytest.mark.parametrize(
    ("method", "plugin"),
    [*QUICK, *(pytest.param(*pair, marks=pytest.mark.slow) for pair in PAIRS if pair not in QUICK)],
    ids=str,
)
def test_contract(method, plugin):
    trial = Trial.of(method, plugin)
    for name in sorted(CHECKS.keys() - {"labels", "two_ranks"}):
        skipped = name == "zero_weight" and plugin in ("colt", "colt_random", "equal_steps")
        with pytest.raises(Skipped) if skipped else nullcontext():
            CHECKS[name](trial)


@pytest.mark.parametrize(("method", "plugin"), PAIRS, ids=str)
def test_labels_reach_only_those_that_declare_them(method, plugin):
    with pytest.raises(Skipped) if READ_LABELS & {str(method), plugin} else nullcontext():
        CHECKS["labels"](Trial.of(method, plugin))


@pytest.mark.parametrize(
    "pairs",
    [QUICK, pytest.param([pair for pair in PAIRS if pair not in QUICK], marks=pytest.mark.slow)],
    ids=["quick", "others"],
)
def test_two_ranks_give_the_gradients_and_state_of_one_process(pairs):
    trials = [Trial.of(*pair) for pair in pairs]
    for pair, trial, state in zip(pairs, trials, on_two_ranks(trials), strict=True):
        expected = comparable(trial)
        first = "conv1" if "method.backbone.conv1.grad" in expected else "patch_embed.proj"
        assert expected[f"method.backbone.{first}.grad"].norm() > 1e-4, pair
        assert differing(expected, state, ROUNDING) == "", pair
