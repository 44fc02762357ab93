"""Every registered method and plug-in keeps the contract."""

import pytest

from ltssl.checks import CHECKS, Skipped, Trial
from ltssl.checks.properties import ROUNDING
from ltssl.checks.ranks import comparable, on_two_ranks
from ltssl.checks.trial import differing
from ltssl.registry import METHODS, PLUGINS, entries

PAIRS = [(method, "s2la") for method in entries(METHODS)]
PAIRS += [("simclr", plugin) for plugin in entries(PLUGINS) if plugin != "s2la"]
PAIRS += [({"type": "rwsam", "base": "moco"}, "s2la"), ({"type": "simclr", "temperature": {}}, "s2la")]
READ_LABELS = {"supervised", "oracle", "fixed_prior"}


@pytest.mark.parametrize(("method", "plugin"), PAIRS, ids=str)
def test_contract(method, plugin):
    trial, skipped = Trial.of(method, plugin), []
    for name in CHECKS.keys() - {"two_ranks"}:
        try:
            CHECKS[name](trial)
        except Skipped:
            skipped.append(name)
    assert skipped == (["labels"] if READ_LABELS & {str(method), plugin} else [])


def test_two_ranks_give_the_gradients_and_state_of_one_process():
    trials = [Trial.of(*pair) for pair in PAIRS]
    for pair, trial, state in zip(PAIRS, trials, on_two_ranks(trials), strict=True):
        expected = comparable(trial)
        assert expected["method.backbone.conv1.weight.grad"].norm() > 1e-4, pair
        assert differing(expected, state, ROUNDING) == "", pair
