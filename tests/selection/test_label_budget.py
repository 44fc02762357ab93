import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import ltssl
from ltssl.runs import summary


def test_the_figures_are_those_of_scikit_learn_and_reach_a_table_and_a_plot(cli, finished):
    options = {"evaluation.label_budget": {"counts": [12, 30, 10**6], "rules": ["kcenter", "rare_first"]}}
    record = ltssl.evaluate(finished, protocol="label_budget", work_dir="out", cfg_options=options)
    (bank, labels), (queries, truth) = (ltssl.features(finished, part) for part in ("train", "test"))
    draws = record["metrics"]["random_30"]["budget"]["draws"]
    assert len(draws) == 5
    for seed, draw in enumerate(draws):
        rows = ltssl.select(bank, 30, rule="random", seed=seed)
        model = LogisticRegression(C=30, tol=1e-8, max_iter=5000).fit(normalize(bank[rows]), labels[rows])
        logits = model.decision_function(normalize(queries)) - np.log(
            np.bincount(labels[rows])[model.classes_]
        )
        assert draw["classes"] == len(model.classes_)
        assert draw["class_mean"] == pytest.approx(
            100 * np.mean(model.classes_[logits.argmax(1)] == truth), abs=0.5
        )
    mean = np.mean([draw["class_mean"] for draw in draws])
    assert record["metrics"]["random_30"]["class_mean"] == pytest.approx(mean)

    table = cli("leaderboard", "out").out
    assert summary(record) in table
    assert all(text in table for text in ("12 labels", "30 labels", ": kcenter", f"{mean:.2f} ± "))
    for suffix in ("tex", "csv", "html"):
        cli("leaderboard", "out", finished, "--out", f"table.{suffix}")
    assert "Class means are over" not in table
    record["metrics"]["random_30"]["per_class"][0] = None
    assert "Class means are over 9 of 10 classes" in summary(record)
    assert "label_budget.png" in cli("plot", "out", "--only", "label_budget").out


def test_later_rounds_see_the_labels_of_earlier_ones(register, finished, tmp_path):
    seen = []

    def spy(pool, count):
        seen.append((int((pool.labels >= 0).sum()), count))
        return np.flatnonzero(pool.open)

    options = {
        "evaluation.label_budget": {"counts": [9], "rules": register(ltssl.RULES, "spy", spy), "rounds": 3}
    }
    record = ltssl.evaluate(finished, protocol="label_budget", work_dir=tmp_path, cfg_options=options)
    assert seen == [(0, 3), (3, 3), (6, 3)]
    assert "spy in 3 rounds" in summary(record)
