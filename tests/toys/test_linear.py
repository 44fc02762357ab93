import numpy as np
import pytest
import torch
from scipy.optimize import minimize

from ltssl.toys import linear

SMALL = linear.Setting(dim=256, tau=3.0, rho=0.3, frequent=200, rare=2, other_rare=(200,), probe=100)


def test_samples_follow_the_three_class_distribution():
    setting = linear.Setting(dim=5, tau=3.0, rho=0.1)
    x, labels = linear.sample([4000, 4000, 4000], setting, np.random.default_rng(0))
    shifted = x[:, 1] < -1.5
    assert [shifted[labels == label].mean() for label in range(3)] == pytest.approx([0.5, 0.5, 0], abs=0.03)
    x[shifted, 1] += 3
    x[:, :2] -= np.array([[1, 0], [-1, 0], [0, 1]])[labels]
    assert np.abs(x.T @ x / len(x) - 0.01 * np.eye(5)).max() < 5e-4


def test_supervised_features_solve_the_two_layer_margin_problem():
    rng = np.random.default_rng(0)
    x, labels = linear.sample([6, 6, 2], linear.Setting(dim=6, tau=2.0, rho=0.2), rng)

    def layers(flat):
        return flat[:18].reshape(3, 6), flat[18:].reshape(3, 3)

    def margins(flat):
        first, second = layers(flat)
        logits, own = x @ first.T @ second.T, np.eye(3, dtype=bool)[labels]
        return (logits[own][:, None] - logits)[~own] - 1

    def cost(flat):
        return sum(np.square(layer.T @ layer).sum() for layer in layers(flat))

    constraint, options = {"type": "ineq", "fun": margins}, {"maxiter": 1000, "ftol": 1e-12}
    solved = minimize(cost, rng.standard_normal(27), method="SLSQP", constraints=constraint, options=options)
    reference, ours = layers(solved.x)[0], linear.supervised_features(x, labels)
    assert margins(solved.x).min() > -1e-6
    np.testing.assert_allclose(ours.T @ ours, reference.T @ reference, atol=0.01)


def test_self_supervised_features_match_gradient_descent_on_perturbed_pairs():
    torch.manual_seed(0)
    x, _ = linear.sample([50, 50, 2], linear.Setting(dim=6, tau=2.0, rho=0.2), np.random.default_rng(0))
    pairs = torch.from_numpy(x) + 0.3 * torch.randn(2, 200, *x.shape)
    w = (0.1 * torch.randn(2, 6, dtype=torch.float64)).requires_grad_()
    for _ in range(150):
        first, second = pairs @ w.T
        loss = -(first * second).sum(-1).mean() + (w.T @ w).square().sum() / 2
        w = w - 0.1 * torch.autograd.grad(loss, w)[0]
    ours = linear.self_supervised_features(x, 2)
    np.testing.assert_allclose(ours.T @ ours, (w.T @ w).detach(), atol=0.02)


def test_captured_share_is_a_squared_projection_whatever_the_basis():
    features = np.array([[5.0, 0, 0, 0], [2, 3, 4, 0]])
    assert [linear.captured(features, axis) for axis in range(4)] == pytest.approx([100, 36, 64, 0])


def test_labels_find_e2_only_when_its_class_is_frequent_and_self_supervision_always_does():
    scores = linear.measure(0, SMALL)
    assert scores[2]["Supervised"][linear.E2] < 20 < 50 < scores[200]["Supervised"][linear.E2]
    assert min(scores[rare]["Self-supervised"][linear.E2] for rare in scores) > 95


def test_linear_study_tabulates_the_rare_setting_and_writes_both_figures(tmp_path):
    text = linear.study(tmp_path / "new", [3], SMALL)
    expected = linear.measure(3, SMALL)[2]["Supervised"][linear.E2]
    assert text.splitlines()[2].split()[-4:] == ["Supervised", f"{expected:.1f}", f"{expected:.1f}", "-"]
    assert (tmp_path / "new/toy-linear.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "new/toy-linear.pdf").read_bytes().startswith(b"%PDF")
