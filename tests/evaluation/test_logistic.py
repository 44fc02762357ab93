import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

from ltssl.device import Placement
from ltssl.evaluation import Embedder, Subject
from ltssl.evaluation.protocols.knn import Knn, knn_predict
from ltssl.evaluation.regression import PUBLISHED, _Fits, _held_out, fit_logistic


def blobs(counts, noise, width=12, seed=0):
    labels = np.repeat(np.arange(len(counts)), counts)
    centres = np.random.default_rng(99).normal(size=(len(counts), width)) + 3
    points = centres[labels] + noise * np.random.default_rng(seed).normal(size=(len(labels), width))
    return torch.tensor(points, dtype=torch.float32), torch.tensor(labels)


@pytest.mark.parametrize(("strength", "width"), [(1e-3, 12), (1, 12), (1e3, 12), (1, 300)])
def test_one_strength_gives_scikit_learns_classifier(strength, width):
    (x, y), (queries, _) = blobs([90, 40, 9, 1], 2, width), blobs([20] * 4, 2, width, seed=1)
    reference = LogisticRegression(C=strength, solver="newton-cg", tol=1e-10).fit(x.double(), y)
    expected = torch.as_tensor(reference.decision_function(queries.double()))
    for adjust, offsets in ((False, 0), (True, y.bincount().log())):
        head = fit_logistic(x, y, 4, strengths=[strength], adjust=adjust).head
        found = head(queries.double()).softmax(1)
        torch.testing.assert_close(found, (expected - offsets).softmax(1), atol=3e-3, rtol=0)


def test_the_search_scores_each_strength_as_scikit_learn_does():
    (x, y), strengths = blobs([120, 60, 30, 15], 2.5), np.logspace(-4, 1, 6).tolist()
    scores = []
    for strength in strengths:
        predicted = np.zeros(len(y), int)
        for held in _held_out(y, None, 0).T:
            model = LogisticRegression(C=strength, tol=1e-8, max_iter=1000).fit(x[~held].double(), y[~held])
            predicted[held] = (model.decision_function(x[held]) - np.log(np.bincount(y[~held]))).argmax(1)
        scores.append(100 * balanced_accuracy_score(y, predicted))
    fitted = fit_logistic(x, y, 4, strengths=strengths)
    assert fitted.held_out == pytest.approx(max(scores), abs=1)
    assert scores[strengths.index(fitted.strength)] == pytest.approx(max(scores), abs=1)


def test_the_search_stays_on_its_path_once_the_labels_are_separated(monkeypatch):
    steps, objective = [], _Fits._objective
    monkeypatch.setattr(_Fits, "_objective", lambda *given: steps.append(1) or objective(*given))
    fit_logistic(*blobs(np.geomspace(60, 3, 30).astype(int), 2.5, width=100), 30)
    assert len(steps) < 10 * len(PUBLISHED)


def test_adjusting_serves_the_rare_classes():
    (x, y), (queries, truth) = blobs([300, 100, 10, 5], 2), blobs([200] * 4, 2, seed=1)
    plain, adjusted = (
        balanced_accuracy_score(truth, fit_logistic(x, y, 4, adjust=adjust).head(queries.double()).argmax(1))
        for adjust in (False, True)
    )
    assert adjusted > plain + 0.05


@pytest.mark.parametrize("counts", [[1, 1, 1], [30, 1, 1], [2, 0, 1], [0, 5, 0]])
@pytest.mark.parametrize("scale", [1e-2, 1, 1e2])
def test_one_image_in_a_class_is_enough_and_none_is_never_predicted(counts, scale):
    (x, y), (queries, truth) = blobs(counts, 0.05), blobs([5] * 3, 0.05, seed=1)
    chances = fit_logistic(x * scale, y, 3).head(queries.double() * scale).softmax(1)
    known = torch.isin(truth, y)
    assert torch.equal(chances.argmax(1)[known], truth[known])
    assert torch.isin(chances.argmax(1), y).all() and chances.isfinite().all()


def test_constant_features_give_every_class_the_same_chance():
    head = fit_logistic(torch.ones(12, 4), torch.tensor([0] * 9 + [1] * 3), 2).head
    assert head(torch.ones(4).double()).softmax(0).tolist() == pytest.approx([0.5, 0.5], abs=0.05)


def test_constant_features_among_others_change_nothing():
    x, y = blobs([10, 6, 4], 2, width=30)
    padded = torch.cat([x, torch.zeros(len(x), 482)], 1)
    plain, wide = (fit_logistic(it, y, 3, strengths=[1]).head(it.double()) for it in (x, padded))
    torch.testing.assert_close(wide.softmax(1), plain.softmax(1), atol=1e-3, rtol=0)


def test_only_the_seed_is_random():
    x, y = blobs([40, 20, 5], 2)
    first, state = fit_logistic(x, y, 3).head, torch.manual_seed(5).get_state()
    assert torch.equal(fit_logistic(x, y, 3).head.weight, first.weight)
    assert torch.equal(torch.get_rng_state(), state)


def test_held_out_labels_keep_groups_whole_and_leave_every_class():
    labels, groups = torch.tensor([0] * 30 + [1] * 6 + [2] * 3), np.arange(39) // 3
    held = _held_out(labels, groups, 0)
    assert (held.view(13, 3, 5) == held[::3, None]).all()
    assert held.sum(1).tolist() == [1] * 36 + [0] * 3


def test_confidence_is_near_the_accuracy():
    (x, y), (queries, truth) = blobs([200, 100, 50, 25], 2), blobs([300] * 4, 2, seed=1)
    confidence, predicted = fit_logistic(x, y, 4).head(queries.double()).softmax(1).max(1)
    assert float(confidence.mean()) == pytest.approx(float((predicted == truth).double().mean()), abs=0.06)


def test_common_classes_do_not_outvote_rare_ones_in_knn():
    (bank, labels), (queries, truth) = blobs([200, 4, 3, 2], 0.2), blobs([10] * 4, 0.2, seed=1)
    plain, balanced = (knn_predict(bank, labels, queries, 4, Knn(), balanced=it) for it in (False, True))
    assert (plain == 0).all() and torch.equal(balanced, truth)


@pytest.mark.parametrize("has_bf16", [False, True])
def test_auto_precision_follows_the_hardware(has_bf16):
    subject = Subject(None, None, Embedder(placement=Placement(bf16=has_bf16), augment=None), {}, 0)
    assert [subject.at(it).embed.bf16 for it in ("auto", "fp32", "bf16")] == [has_bf16, False, True]
