"""From a user's folder to its scores and predictions."""

import numpy as np
import pytest
import trees

import ltssl
from ltssl.formats import read_record
from ltssl.formats.metrics import accuracies
from ltssl.formats.predictions import read_predictions

CONFIG = dict(
    recipe="folder",
    method="simclr",
    epochs=1,
    batch_size=8,
    backbone=dict(type="cifar_resnet", layers=(1, 1, 1, 1), channels=(8, 8, 8, 8)),
    augment=dict(size=16),
    evaluation=dict(probe=dict(epochs=5), finetune=dict(epochs=2), logistic=dict(strengths=[0.1, 10, 1000])),
    runtime=dict(workers=0, device="cpu", precision="fp32"),
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The run's folder and the images'."""
    home = tmp_path_factory.mktemp("study")
    trees.folder(home / "images", "train_test", counts=(14, 8, 5, 3), test=4)
    ltssl.train(CONFIG, work_dir=home / "run", data_root=home / "images")
    return home / "run", home / "images"


def test_logistic_leads_on_a_folder_and_each_prediction_is_kept(study, finished):
    record = read_record(path := study[0] / "result.json")
    assert list(accuracies(record)) == ["logistic", "linear", "linear_balanced", "knn"]
    assert record["evaluator"]["settings"]["knn"]["balanced"]
    kept = read_predictions(record, path)
    assert [f"class {label:02d}" for label in kept.labels] == [name.split("/")[-2] for name in kept.names]
    for name, summary in accuracies(record).items():
        assert 100 * np.mean(kept.predicted[name] == kept.labels) == pytest.approx(summary["avg"])
    paper = read_record(finished / "result.json")
    assert "logistic" not in paper["metrics"] | paper["evaluator"]["settings"]


def test_cross_validation_tests_each_image_once_and_says_what_pretraining_saw(study, tmp_path):
    options = {"evaluation.cross_validation": dict(folds=3, strengths=[1000])}
    record = ltssl.evaluate(study[0], protocol="cross_validation", cfg_options=options, work_dir=tmp_path)
    kept = read_predictions(record, next(tmp_path.glob("evaluations/*.json")))
    assert np.bincount(kept.labels).tolist() == [18, 12, 9, 7]
    assert "46 images in 3 folds. Pre-training saw 30 of" in record["declared"]["cross_validation"]["note"]
    assert record["metrics"]["cross_validation"]["class_mean"] > 80
