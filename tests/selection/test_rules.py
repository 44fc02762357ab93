import numpy as np
import pytest
import torch

import ltssl
from ltssl.errors import UserError

RULES = ["random", "kmeans", "kcenter", "herding", "rare_first"]


def blobs(sizes=(300, 120, 50, 20, 8, 4), seed=0, noise=0.12):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    points = np.eye(32)[labels] + noise * rng.normal(size=(len(labels), 32))
    return points / np.linalg.norm(points, axis=1, keepdims=True), labels


@pytest.mark.parametrize("rule", RULES)
def test_no_rule_takes_a_labelled_image_a_copy_or_a_crowded_group(rule):
    points, labels = blobs()
    points = np.vstack([points, points])
    known = np.where(np.arange(len(points)) < 20, np.tile(labels, 2), -1)
    groups = np.arange(len(points)) % 251 // 4
    rows = ltssl.select(points, 100, rule=rule, labels=known, groups=groups)
    assert len(set(rows % len(labels))) == 100 and (rows % len(labels)).min() >= 20
    assert np.bincount(groups[rows]).max() == 2 and groups[rows].min() >= 5
    assert (rows == ltssl.select(torch.tensor(points), 100, rule=rule, labels=known, groups=groups)).all()


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("size", [1, 2, 3, 40])
def test_every_row_can_be_asked_for(rule, size):
    points = blobs()[0][:size]
    points[0] = 0
    assert sorted(ltssl.select(points, size, rule=rule)) == list(range(size))


def test_kcenter_is_the_naive_loop():
    points = blobs()[0]
    chosen = (rows := ltssl.select(points, 15, rule="kcenter").tolist())[:1]
    while len(chosen) < 15:
        chosen.append(np.linalg.norm(points[:, None] - points[chosen], axis=2).min(1).argmax())
    assert rows == chosen


def test_herding_is_the_naive_loop():
    points = blobs((100, 50, 20, 8))[0]
    kernel, chosen = np.exp(-np.square(points[:, None] - points).sum(2)), [0]
    while len(chosen) < 9:
        chosen.append(np.maximum(kernel, kernel[chosen].max(0)).sum(1).argmax())
    assert ltssl.select(points, 8, rule="herding", labels=["a"] + [None] * 177).tolist() == chosen[1:]


def test_the_default_finds_the_rare_classes_that_chance_misses():
    points, labels = blobs()
    assert len(set(labels[ltssl.select(points, 12)])) == 6
    assert len(set(labels[ltssl.select(points, 12, rule="random")])) < 5


def test_the_default_takes_no_two_near_copies_and_little_junk():
    (points, labels), rng = blobs(), np.random.default_rng(1)
    copies = np.tile(points, (5, 1)) + 0.01 * rng.normal(size=(5 * len(points), 32))
    blanks = np.eye(32)[-1] + 0.02 * rng.normal(size=(125, 32))
    rows = ltssl.select(np.vstack([copies, blanks]), 40)
    sources = rows[rows < len(copies)] % len(points)
    assert len(set(sources)) == len(sources) >= 38 and len(set(labels[sources])) == 6


def test_the_default_seeks_the_class_with_few_labels():
    points, labels = blobs((200, 200))
    first, second = (np.flatnonzero(labels == label)[:10] for label in (0, 1))
    shares = []
    for common, rare in ((first, second), (second, first)):
        known = np.full(len(labels), -1)
        known[common], known[rare] = 0, 1
        known[ltssl.select(points, 30, rule="random", labels=known)] = 0
        shares.append(labels[ltssl.select(points, 20, labels=known)].mean())
    assert shares[0] > shares[1]


def test_a_users_rule_is_held_to_the_open_rows(register):
    points = blobs()[0][:6]
    register(ltssl.RULES, "backwards", lambda pool, count: np.arange(len(pool.features))[::-1])
    assert ltssl.select(points, 3, rule="backwards", labels=[-1, -1, -1, -1, 7, -1]).tolist() == [5, 3, 2]
    register(ltssl.RULES, "stuck", lambda pool, count: [0])
    with pytest.raises(UserError, match="no further row"):
        ltssl.select(points, 2, rule="stuck")


@pytest.mark.parametrize(
    ("features", "count", "keys", "message"),
    [
        (np.eye(3), 4, {}, "only 3 have no label"),
        (np.eye(3), 0, {}, "whole number from 1"),
        (np.ones(3), 1, {}, "a row for each image"),
        ([[1, 0], [np.nan, 1]], 1, {}, "not finite, first in row 1"),
        (np.eye(3), 1, {"labels": [1]}, "each of 3 rows"),
        (np.eye(3), 1, {"rule": "kmean"}, "kmeans"),
    ],
)
def test_bad_input_is_named(features, count, keys, message):
    with pytest.raises(UserError, match=message):
        ltssl.select(features, count, **keys)
