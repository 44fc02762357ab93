"""The three-class linear model of Liu et al., "Self-supervised Learning is More Robust to Dataset Imbalance".

Two frequent classes differ along e1 and vary, whatever their label, along e2. The rare class lies along e2.
Here e1 and e2 are the first two coordinates, and both training problems are solved, not approximated by SGD.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from ltssl.toys.report import COLOURS, prepare, save, table

E1, E2, RECALL = "e1 captured (%)", "e2 captured (%)", "Rare-class recall (%)"
Scores = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Setting:
    dim: int = 1024
    tau: float = 4.0  # how far half of the frequent samples lie along -e2
    rho: float = 0.25  # the noise in each coordinate
    frequent: int = 1000  # samples in each frequent class
    rare: int = 4  # samples in the rare class, for the table
    other_rare: tuple[int, ...] = (1, 16, 64, 256, 1000)  # further points of the figure's curves
    features: int = 3
    probe: int = 500  # samples of each class that train the probe, and again that test it


def sample(
    counts: Sequence[int], setting: Setting, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points and labels, in class order, with `counts` of the three classes."""
    labels = np.repeat(np.arange(3), counts)
    x = setting.rho * rng.standard_normal((len(labels), setting.dim))
    x[:, 0] += np.array([1, -1, 0])[labels]
    x[:, 1] += np.where(labels == 2, 1, -setting.tau * rng.integers(2, size=len(labels)))
    return x, labels


def supervised_features(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """W1 of the network W2 W1 that has margin 1 and the least |W1'W1|² + |W2'W2|².

    For a given product W, that cost is least, at 2|W|², when the layers share W's singular values evenly.
    So W is the multi-class hard-margin SVM. Its rows sum to zero, which leaves two features.
    """
    svm = LinearSVC(multi_class="crammer_singer", fit_intercept=False, C=1e4, tol=1e-3, random_state=0)
    _, values, directions = np.linalg.svd(svm.fit(x, labels).coef_, full_matrices=False)
    return np.sqrt(values[:2, None]) * directions[:2]


def self_supervised_features(x: np.ndarray, count: int) -> np.ndarray:
    """The W of `count` rows that minimises -E[W(x + ξ) · W(x + ξ')] + |W'W|² / 2.

    Independent perturbations of mean zero drop out, so W'W is the best low-rank fit to E[xx'].
    """
    values, directions = np.linalg.eigh(x.T @ x / len(x))
    return (np.sqrt(values[-count:]) * directions[:, -count:]).T


def captured(features: np.ndarray, axis: int) -> float:
    """The squared length, in percent, of a coordinate axis projected on the span of the rows."""
    return 100 * float(np.linalg.pinv(features)[axis] @ features[:, axis])


def measure(seed: int, setting: Setting) -> dict[int, Scores]:
    """Score both models at each size of the rare class. A larger training set contains the smaller."""
    rng = np.random.default_rng(seed)
    sizes = sorted({setting.rare, *setting.other_rare})
    probe_x, probe_labels = sample([setting.probe] * 3, setting, rng)
    test_x, _ = sample([0, 0, setting.probe], setting, rng)
    x, labels = sample([setting.frequent, setting.frequent, sizes[-1]], setting, rng)

    def score(features: np.ndarray) -> dict[str, float]:
        probe = make_pipeline(StandardScaler(), LogisticRegression()).fit(probe_x @ features.T, probe_labels)
        recall = 100 * float(np.mean(probe.predict(test_x @ features.T) == 2))
        return {E2: captured(features, 1), E1: captured(features, 0), RECALL: recall}

    scores = {}
    for rare in sizes:
        used = slice(2 * setting.frequent + rare)
        scores[rare] = {
            "Supervised": score(supervised_features(x[used], labels[used])),
            "Self-supervised": score(self_supervised_features(x[used], setting.features)),
        }
    return scores


def draw(runs: Sequence[dict[int, Scores]], setting: Setting) -> Figure:
    figure = Figure(figsize=(11, 3.5), layout="constrained")
    data, *curves = figure.subplots(1, 3)
    x, labels = sample([setting.frequent, setting.frequent, setting.rare], setting, np.random.default_rng(0))
    for label, count in enumerate(np.bincount(labels)):
        size = 24 if label == 2 else 3
        data.scatter(*x[labels == label, :2].T, s=size, color=COLOURS[label], label=f"{count} samples")
    data.set(title=f"Data: 2 of {setting.dim} dimensions", xlabel="$e_1$", ylabel="$e_2$")
    data.legend(loc="center", bbox_to_anchor=(0.5, 0.42), fontsize=8, labelspacing=0.2)
    sizes = list(runs[0])
    titles = {E2: "Share of $e_2$ in the features", RECALL: "Rare-class recall of a balanced probe"}
    for axes, (name, title) in zip(curves, titles.items(), strict=True):
        for model, colour, marker in zip(runs[0][setting.rare], ("#D55E00", "#333333"), "so", strict=True):
            values = np.array([[run[rare][model][name] for rare in sizes] for run in runs])
            axes.plot(sizes, values.mean(0), marker=marker, color=colour, label=model)
            axes.fill_between(sizes, values.min(0), values.max(0), color=colour, alpha=0.2, linewidth=0)
        axes.set(title=title, xlabel="Samples of the rare class", ylabel="%", xscale="log", ylim=(0, 104))
        axes.set_xticks(sizes, list(map(str, sizes)))
        axes.minorticks_off()
        axes.legend(frameon=False, loc="center left")
    return figure


def study(
    out: Path, seeds: Sequence[int] = (0, 1, 2), setting: Setting = Setting(), *, overwrite: bool = False
) -> str:
    files = prepare(out, "linear", seeds, overwrite)
    runs = [measure(seed, setting) for seed in seeds]
    save(draw(runs, setting), files)
    heading = (
        f"Classes of {setting.frequent}, {setting.frequent} and {setting.rare} in {setting.dim} dimensions"
    )
    return f"{heading}\n{table(seeds, [run[setting.rare] for run in runs])}"
