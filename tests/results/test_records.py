import copy
import hashlib
import json
import statistics
from pathlib import Path

import numpy as np
import pytest
from results.made_up import S2LA, arguments, record, save
from sklearn.metrics import accuracy_score, recall_score

from ltssl.errors import UserError
from ltssl.formats import (
    accuracy_summary,
    differences,
    load_results,
    make_record,
    read_history,
    read_record,
    record_name,
    write_history,
    write_record,
)

FIXTURES = Path(__file__).parent / "fixtures"


def test_version_1_files_still_open_with_the_same_hashes():
    old = read_record(FIXTURES / "record-v1.json")
    assert old["hashes"] == json.loads((FIXTURES / "record-v1.json").read_text())["hashes"]
    parts = {key: old[key] for key in old.keys() - {"format", "version", "hashes", "declared"}}
    assert make_record(**parts).items() >= old.items()
    history = read_history(FIXTURES / "history-v1.json")
    assert history["label"] == "run" and history["epochs"][-1]["s2la/prior"] == [1, 5, 0, 4]


@pytest.mark.parametrize(
    "key, value, changed",
    [
        ("config.name", "other", None),
        ("config.recipe", "other", None),
        ("config.seed", 3, None),
        ("config.runtime.compile", True, None),
        ("config.custom_imports", {"imports": ["mine"]}, None),
        ("config.data.root", "/somewhere", None),
        ("config.evaluation.finetune", {"epochs": 3}, None),
        ("config.backbone.checkpoint", None, None),
        ("config.method.temperature", 0.2, None),
        ("config.augment.size", 32.0, None),
        ("environment.hardware", "gpu", None),
        ("data.name", "renamed", None),
        ("data.fingerprints.train", "x", "protocol"),
        ("data.fingerprints.probe", "x", "protocol"),
        ("data.fingerprints.test", "x", "protocol"),
        ("data.groups.few", [5], "protocol"),
        ("data.decode", "draft", "protocol"),
        ("config.backbone.type", "resnet50", "protocol"),
        ("config.backbone.widths", [8, 16], "protocol"),
        ("config.augment.size", 64, "protocol"),
        ("config.epochs", 5, "protocol"),
        ("config.batch_size", 8, "protocol"),
        ("evaluator.revision", 2, "protocol"),
        ("evaluator.settings.epochs", 3, "protocol"),
        ("evaluator.target", arguments()["data"], "protocol"),
        ("config.method.temperature", 0.3, "recipe"),
        ("config.method.scale_list", [1, 2], "recipe"),
        ("config.method.root", 2, "recipe"),
        ("config.plugins.s2la", {}, "recipe"),
        ("config.augment.flip", 0, "recipe"),
        ("config.backbone.pretrained", True, "recipe"),
        ("config.backbone.checkpoint", "sha256:00", "recipe"),
        ("config.a_key_of_the_future", 1, "recipe"),
        ("revisions.simclr", 2, "recipe"),
    ],
)
def test_what_each_hash_covers(key, value, changed):
    before, after = record()["hashes"], record(edits={key: value})["hashes"]
    assert [name for name in before if before[name] != after[name]] == ([changed] if changed else [])


def test_no_local_path_is_kept_and_the_arguments_are_untouched(tmp_path):
    weights = tmp_path / "weights.pth"
    weights.write_bytes(b"weights")
    given = arguments(
        config={
            "data.root": str(tmp_path),
            "data.train_list": "lists/train.txt",
            "method.base.checkpoint": str(weights),
            "custom_hooks": [{"type": "Mine", "out": str(tmp_path / "log.txt")}],
            "custom_imports": {"imports": ["secret_module"]},
        },
        edits={"evaluator.settings.data": {"root": str(tmp_path)}},
    )
    untouched = copy.deepcopy(given)
    made = make_record(**given)
    assert given == untouched
    assert not any(word in json.dumps(made) for word in (str(tmp_path), "train.txt", "secret_module"))
    assert (
        made["config"]["method"]["base"]["checkpoint"] == "sha256:" + hashlib.sha256(b"weights").hexdigest()
    )
    weights.unlink()
    with pytest.raises(UserError, match="weights.pth"):
        make_record(**given)


def test_round_trip_and_content_name(tmp_path):
    made = record("../a b", S2LA, config={"name": "../é/A b", "optimizer.clip": float("inf")})
    write_record(made, tmp_path / "a.json")
    assert read_record(tmp_path / "a.json") == made
    (tmp_path / "b.json").write_text(json.dumps(made, sort_keys=True))
    assert record_name(read_record(tmp_path / "b.json")) == record_name(made)
    assert record_name(made).startswith("a_b-probe-seed0-")
    assert record_name(record(avg=50)) != record_name(record(avg=50.01))


def test_an_unlabelled_run_has_a_record(tmp_path):
    nothing = {"train": 9, "probe": None, "test": None}
    edits = {"metrics": {}, "evaluator.name": "none", "data.groups": {}, "data.sizes": nothing}
    write_record(record(edits=edits | {"data.class_counts": [], "data.class_names": []}), tmp_path / "r.json")
    assert read_record(tmp_path / "r.json")["metrics"] == {}


@pytest.mark.parametrize(
    "damage, words",
    [
        (lambda text: text[:200], "not valid JSON"),
        (lambda text: "", "not valid JSON"),
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: text.replace('"avg": 50.0', '"avg": NaN'), "not valid JSON"),
        (lambda text: "[1]", "not an ltssl record"),
        (lambda text: '{"accuracy": 3}', "not an ltssl record"),
        (lambda text: text.replace('"version": 2', '"version": 99'), "Upgrade"),
        (lambda text: text.replace('"version": 2', '"version": "2"'), "broken"),
        (lambda text: text.replace('"avg": 50.0', '"avg": 150'), "metrics.linear.avg"),
        (lambda text: text.replace('"avg": 50.0', '"avg": "50"'), "metrics.linear.avg"),
        (lambda text: text.replace('"seed": 0,', ""), "config.seed"),
        (lambda text: text.replace('"epochs": 60', '"epochs": 1000'), "hashes"),
    ],
)
def test_a_bad_record_is_named(tmp_path, damage, words):
    path = tmp_path / "odd.json"
    write_record(record(), path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(UserError, match=f"odd.json.*{words}"):
        read_record(path)


def test_differences():
    a = {"seed": 0, "lr": 1, "plugins": {"s2la": {}}, "method": {"t": (1, 2), "on": True}}
    b = {"seed": 1, "lr": 1.0, "plugins": {}, "method": {"t": [1, 2], "on": 1}}
    assert differences(a, b) == ["method.on: True != 1", "plugins.s2la: {} != (unset)", "seed: 0 != 1"]
    assert differences(a, a) == []


def test_accuracy_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 6, 400)
    predictions = np.where(rng.random(400) < 0.6, labels, rng.integers(0, 6, 400))
    found = accuracy_summary(predictions, labels, 6, {"many": [0, 5], "medium": [1, 2, 3], "few": [4]})
    recalls = 100 * recall_score(labels, predictions, average=None)
    groups = [recalls[[0, 5]].mean(), recalls[1:4].mean(), recalls[4]]
    assert found["avg"] == pytest.approx(100 * accuracy_score(labels, predictions))
    assert found["per_class"] == pytest.approx(recalls.tolist())
    assert [found["many"], found["medium"], found["few"]] == pytest.approx(groups)
    assert found["group_std"] == pytest.approx(statistics.stdev(groups))


def test_empty_groups_and_untested_classes_are_none():
    found = accuracy_summary(
        np.array([0, 1]), np.array([0, 0]), 3, {"many": [0, 1], "medium": [], "few": [2]}
    )
    assert found == {
        "avg": 50,
        "class_mean": 50,
        "many": 50,
        "medium": None,
        "few": None,
        "group_std": None,
        "per_class": [50, None, None],
    }


def test_history_keeps_lists_and_survives_a_diverged_loss(tmp_path):
    write_history(tmp_path / "h.json", "a", [{"epoch": 1, "loss": float("nan"), "p/prior": np.array([1, 2])}])
    assert read_history(tmp_path / "h.json")["epochs"] == [{"epoch": 1, "loss": None, "p/prior": [1, 2]}]
    with pytest.raises(UserError, match="not an ltssl history"):
        read_history(FIXTURES / "record-v1.json")


def test_load_results(tmp_path):
    save([record(avg=40), record(seed=1, avg=60), record(avg=40)], tmp_path)
    (tmp_path / "junk.json").write_text("{")
    with pytest.warns(UserWarning, match="junk.json"):
        frame = load_results(tmp_path)
    assert frame.set_index("config.seed")["metrics.linear.avg"].to_dict() == {0: 40, 1: 60}
    assert len(frame) == 2
