"""The other papers' evaluations, against plain loops."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from ltssl.augment import Augment
from ltssl.data import ArraySet
from ltssl.data.loading import load_splits
from ltssl.device import Placement
from ltssl.evaluation import Embedder, Subject, View, measure
from ltssl.schedules import derive_seed

STILL = dict(crop_area=None, pad=0, flip=False)


def subject(settings, **changes):
    splits = replace(load_splits({"type": "digits_lt"}), **changes)
    embed = Embedder(Augment(size=8), Placement())
    return Subject(nn.Flatten(), splits, embed, {"probe": STILL} | settings, 0)


def test_the_long_tail_scores():
    given = subject({})
    metrics = measure("long_tail", given).metrics
    (bank, labels), (queries, truth) = (given.features(part) for part in ("train", "test"))
    bank, queries = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (bank, queries))
    nearest = [labels[np.argsort(np.linalg.norm(bank - query, axis=1))] for query in queries]
    for k in (1, 10):
        hits = [np.bincount(near[:k]).argmax() == label for near, label in zip(nearest, truth, strict=True)]
        assert metrics[f"knn{k}"]["avg"] == pytest.approx(100 * np.mean(hits), abs=0.21)
    assert metrics["svm"]["many"] > metrics["svm_few_shot"]["many"] > 60
    assert metrics["svm"]["few"] < metrics["svm_few_shot"]["few"]


@pytest.mark.parametrize("listed", [False, True])
def test_the_sgd_probe_tests_the_best_epoch_on_the_validation_list(listed):
    train = load_splits({"type": "digits_lt"}).train
    held_out = ArraySet(train.images, np.roll(train.labels, 100))  # wrong labels make an early epoch the best
    keys = {"sgd_probe": dict(epochs=5, lr=0.01, batch_size=16)}
    given = subject(keys, listed_validation=(lambda: held_out) if listed else None)
    found = measure("sgd_probe", given)
    (x, y), (queries, truth), checks = (
        given.features("probe"),
        given.features("test"),
        given.features("train")[0],
    )
    x, queries, checks = (np.c_[part, np.ones(len(part))] for part in (x, queries, checks))
    torch.manual_seed(0)
    first = nn.Linear(192, 10).requires_grad_(False)
    weights, speed, scores = np.c_[first.weight, first.bias].T.astype(float), 0, []
    for epoch, rate in enumerate([1e-2, 1e-2, 1e-3, 1e-4, 1e-4]):
        order = torch.randperm(50, generator=torch.Generator().manual_seed(derive_seed(epoch))).numpy()
        for rows in np.split(order, [16, 32, 48]):
            p = np.exp(x[rows] @ weights)
            speed = 0.9 * speed + x[rows].T @ (p / p.sum(1, keepdims=True) - np.eye(10)[y[rows]]) / len(rows)
            weights = weights - rate * speed
        pairs = (checks, held_out.labels), (queries, truth)
        scores.append([100 * np.mean((part @ weights).argmax(1) == labels) for part, labels in pairs])
    best = int(np.argmax([score[0] for score in scores]))
    assert scores[best][1] != scores[-1][1]
    assert found.metrics["linear_sgd"]["avg"] == pytest.approx(scores[best if listed else -1][1])
    assert bool(found.evaluator["settings"]["sgd_probe"]["best_epoch_on"]) == listed


def test_each_draw_gives_other_views():
    given = subject({})
    views = [given.embed(given.backbone, given.splits.probe, View(pad=2), draw=draw) for draw in (0, 1, 1)]
    assert not torch.equal(views[0], views[1]) and torch.equal(views[1], views[2])
