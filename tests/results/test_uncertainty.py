"""Intervals from test images, against exact references and by simulation."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score

from ltssl.errors import UserError
from ltssl.formats.predictions import Predictions
from ltssl.leaderboard.uncertainty import estimate, paired_change

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/coverage.py"))


def predictions(labels, predicted, groups=None):
    return Predictions(np.array(labels), {"knn": np.array(predicted)}, np.arange(len(labels)), groups)


@pytest.mark.parametrize("right, count", [(0, 1), (1, 1), (0, 3), (1, 3), (3, 3), (18, 60)])
def test_one_class_has_the_exact_binomial_interval_however_often_its_images_are_repeated(right, count):
    exact = [100 * end for end in stats.binomtest(right, count).proportion_ci()]
    for copies in (1, 5):
        groups = np.repeat(np.arange(count), copies)
        found = estimate((groups < right).astype(float), np.zeros_like(groups), groups)
        assert [found.low, found.high] == pytest.approx(exact) and found.count == count * copies


@pytest.mark.parametrize("change", [False, True])
@pytest.mark.parametrize("design", SIMULATION["DESIGNS"].values(), ids=SIMULATION["DESIGNS"])
def test_coverage(design, change):
    assert SIMULATION["coverage"](*design, 200, change)[0] >= 0.92  # 95%, less two standard errors


def test_a_large_paired_change_agrees_with_scikit_learn_and_the_t_interval():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 6000, p=[0.6, 0.3, 0.1])
    before, after = (np.where(rng.random(6000) < right, labels, 3) for right in (0.5, 0.6))
    groups = {"many": [0], "medium": [1, 2], "few": [3]}
    found = paired_change(predictions(labels, before), predictions(labels, after), "knn", groups)
    assert list(found) == ["class_mean", "avg", "many", "medium"] and found["many"].sign == 1
    with pytest.warns(UserWarning):  # of the class that is only predicted
        expected = balanced_accuracy_score(labels, after) - balanced_accuracy_score(labels, before)
    assert found["class_mean"].value == pytest.approx(100 * expected)
    paired = stats.ttest_rel(100.0 * (after == labels), 100.0 * (before == labels)).confidence_interval()
    assert (found["avg"].low, found["avg"].high) == pytest.approx(tuple(paired), abs=0.05)


def test_a_few_images_cannot_tell_and_other_images_do_not_pair():
    def sign(count, groups=None):
        right, wrong = (predictions([0] * count, [guess] * count, groups) for guess in (0, 1))
        return paired_change(right, wrong, "knn", {})["avg"].sign

    assert (sign(3), sign(12), sign(12, np.arange(12) % 3)) == (0, -1, 0)
    with pytest.raises(UserError, match="different test images"):
        paired_change(predictions([0, 1], [0, 1]), predictions([1, 1], [0, 1]), "knn", {})
