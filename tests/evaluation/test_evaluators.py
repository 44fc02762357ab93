import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import StandardScaler, normalize

from ltssl.checks.recorder import TapeRecorder
from ltssl.device import Placement, Replay
from ltssl.evaluation.clustering import cluster_nmi, nmi
from ltssl.evaluation.protocols.knn import Knn, knn_predict
from ltssl.evaluation.protocols.probe import Probe, fit_linear
from ltssl.evaluation.protocols.standardized import for_raw_features, spread


def blobs(count, classes, noise, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    points = np.random.default_rng(0).normal(size=(classes, 12))[labels] + noise * rng.normal(
        size=(count, 12)
    )
    return torch.tensor(points, dtype=torch.float32), torch.tensor(labels)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(6, 120), st.integers(2, 6), st.integers(1, 300))
def test_knn_equals_brute_force(count, classes, k):
    (bank, labels), (queries, _) = blobs(count, classes, 2, seed=1), blobs(20, classes, 2, seed=2)
    expected = []
    for query in queries:
        similarities = [float(torch.cosine_similarity(query, row, dim=0)) for row in bank]
        votes = np.zeros(classes)
        for row in np.argsort(similarities)[::-1][: min(k, count // classes)]:
            votes[labels[row]] += np.exp(similarities[row] / 0.1)
        expected.append(votes.argmax())
    assert knn_predict(bank, labels, queries, classes, Knn(k=k)).tolist() == expected


def test_nmi():
    features, labels = blobs(3000, 30, 0.7)
    clusters = KMeans(30, init="random", n_init=1, random_state=0).fit_predict(normalize(features))
    expected = normalized_mutual_info_score(labels, clusters)
    assert cluster_nmi(features, labels.numpy(), 30) == pytest.approx(expected, abs=0.03)
    assert cluster_nmi(features, np.random.default_rng(0).integers(4, size=3000), 4) < 0.01
    assert cluster_nmi(features[:3], labels.numpy()[:3], 4) is None
    assert nmi(np.array([0, 0, 1, 1, 1]), np.array([7, 7, 3, 3, -1])) == pytest.approx(1)


def test_probe_finds_scikit_learns_classifier():
    (features, labels), (queries, _) = blobs(400, 4, 2), blobs(300, 4, 2, seed=1)
    head = fit_linear(features, labels, 4, Probe(batch_size=100, epochs=300, lr=0.05), Placement())
    reference = LogisticRegression(C=1 / (5e-6 * 400), tol=1e-8, max_iter=2000).fit(features, labels)
    np.testing.assert_allclose(head(queries).softmax(1), reference.predict_proba(queries), atol=0.02)


def test_probe_replayed_as_a_graph_equals_eager(monkeypatch):
    monkeypatch.setattr(Replay, "recorder", TapeRecorder())
    features, labels = blobs(250, 4, 2)
    heads = [
        fit_linear(features, labels, 4, Probe(batch_size=100, epochs=9), Placement(graph=g))
        for g in (False, True)
    ]
    assert Replay.recorder.waiting == []
    assert torch.equal(heads[0].weight, heads[1].weight)


def test_standardizing_equals_scikit_learns():
    train, test = blobs(50, 3, 1)[0] * 40, blobs(9, 3, 1, seed=1)[0]
    train[:, 0] = 2
    expected = StandardScaler().fit(train).transform(test)
    head = torch.nn.Linear(12, 3).requires_grad_(False)
    expected = head(torch.tensor(expected).float())
    np.testing.assert_allclose(for_raw_features(head, *spread(train))(test.double()), expected, atol=1e-5)


def test_the_balanced_probe_equals_scikit_learns():
    features, labels = blobs(900, 3, 4)
    kept = torch.arange(900) < torch.tensor([900, 150, 45])[labels]
    features, labels, decay = features[kept], labels[kept], 1e-2
    head = fit_linear(features, labels, 4, Probe(lr=0.1, weight_decay=decay), Placement(), balanced=True)
    ones = np.c_[features, np.ones(len(labels))]  # Adam's decay covers the bias too
    reference = LogisticRegression(C=1 / (decay * len(labels)), class_weight="balanced", fit_intercept=False)
    expected = reference.fit(ones, labels).predict_proba(ones)
    assert np.abs(head(features)[:, :3].softmax(1).numpy() - expected).max() < 0.03
    plain = fit_linear(features, labels, 4, Probe(lr=0.1, weight_decay=decay), Placement())
    assert np.abs(plain(features)[:, :3].softmax(1).numpy() - expected).max() > 0.3
