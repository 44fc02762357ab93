"""Features in Python, and a user's own protocol from registering to the table."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
from sklearn.neighbors import KNeighborsClassifier

import ltssl
from ltssl.augment import Augment
from ltssl.data.loading import load_splits
from ltssl.evaluation import protocols
from ltssl.runs import load_run


def neighbours(subject, k: int = 1):
    test = subject.features("test")[0]
    predictions = KNeighborsClassifier(k).fit(*subject.features("probe")).predict(test)
    return {"near<est>": subject.accuracy(predictions), "rank": np.linalg.matrix_rank(test)}


def test_features_are_the_backbones(finished):
    run, backbone = load_run(finished)
    train = load_splits(run.config["data"]).train
    features, labels = ltssl.features(finished, "train")
    with torch.no_grad():
        expected = backbone.eval()(Augment(**run.config["augment"]).plain(train.images))
    tiny.assert_same_features(features, expected)
    assert labels.tolist() == train.labels.tolist()
    with pytest.raises(ltssl.UserError, match="train"):
        ltssl.features(finished, "training")


def test_an_own_protocol_is_recorded_and_tabled(cli, register, finished):
    register(ltssl.EVALUATORS, "neighbours", neighbours)
    shutil.copytree(finished, "run")
    assert "near<est>" in cli("evaluate", "run", "--protocol", "neighbours").out
    record = ltssl.evaluate("run", protocol="neighbours", cfg_options={"evaluation.neighbours.k": 3})
    expected = KNeighborsClassifier(3).fit(*ltssl.features("run", "probe")).score(*ltssl.features("run"))
    assert record["metrics"]["own"]["near<est>"]["avg"] == pytest.approx(100 * expected)
    assert ltssl.load_results("run/evaluations")["hashes.protocol"].nunique() == 2
    del ltssl.EVALUATORS.module_dict["neighbours"]
    assert f"{100 * expected:.2f}" in cli("leaderboard", "run", "--metric", "near<est>", "rank").out
    page = cli("leaderboard", "run", "--format", "html").out
    assert "near&lt;est&gt;" in page and "near<est>" not in page


def test_a_sweep_measures_an_own_protocol_once(cli, register):
    register(ltssl.EVALUATORS, "neighbours", neighbours)
    suite = dict(config=tiny.CONFIG, methods=["untrained"], protocols=["neighbours"])
    first, again = (ltssl.sweep(suite)[0] for _ in range(2))
    assert "rank" in first.records[1]["metrics"]["own"] and again.skipped


@pytest.mark.parametrize(
    ("name", "result", "said"),
    [
        ("mine", 0.5, "must return a dict"),
        ("mine", {"x": float("nan")}, "finite number"),
        ("probe", {"x": 1}, "under another"),
    ],
)
def test_mistakes_in_an_own_protocol(register, finished, tmp_path, name, result, said):
    register(ltssl.EVALUATORS, name, lambda subject: result)
    with pytest.raises(ltssl.UserError, match=said):
        ltssl.evaluate(finished, protocol=name, work_dir=tmp_path)


@dataclass(frozen=True)
class Spread(ltssl.Protocol):
    """The mean norm of the features."""

    metrics = {"norm": ltssl.Metric("mean norm", better="lower")}
    revision = 2
    order: int = 2

    def __call__(self, subject):
        return {"norm": np.linalg.norm(subject.features("test")[0], self.order, axis=1).mean()}


def test_a_class_declares_its_metrics_and_may_take_a_built_in_name(cli, register, finished):
    register(ltssl.EVALUATORS, "long_tail", Spread)
    options = {"evaluation.long_tail.order": 1}
    record = ltssl.evaluate(finished, protocol="long_tail", work_dir="out", cfg_options=options)
    assert record["evaluator"] == dict(
        name="long_tail", revision=2, settings={"long_tail": {"order": 1}}, own=True
    )
    assert record["declared"]["own.norm"]["better"] == "lower"
    assert record["metrics"]["own"]["norm"] == pytest.approx(abs(ltssl.features(finished)[0]).sum(1).mean())


def test_list_shows_every_protocol(cli):
    shown = [line.split()[0] for line in cli("list", "protocols").out.splitlines()[1:]]
    assert shown == sorted(path.stem for path in Path(protocols.__file__).parent.glob("[!_]*.py"))
