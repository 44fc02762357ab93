"""A run and its classifier, while its user corrects and adds to the labels."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import ltssl
from ltssl.errors import UserError
from ltssl.formats.manifest import unescaped
from ltssl.leaderboard.by_class import scored_in
from ltssl.leaderboard.outputs.classes import as_csv

SMALL = {
    "augment.size": 16,
    "backbone": {"type": "cifar_resnet", "layers": (1, 1, 1, 1), "channels": (8, 8, 8, 8)},
    "evaluation.probe.epochs": 2,
    "evaluation.logistic.strengths": [1000],
    "runtime.workers": 0,
}
ROWS = pd.DataFrame({"path": [f"{n}.png" for n in range(30)], "label": ["dark", "light"] * 15})


def paint(folder, scale=1):
    Path(folder).mkdir()
    for n, pixels in enumerate(np.random.default_rng(0).integers(0, 1000, (30, 16, 16))):
        Image.fromarray(((pixels + 3000 * (n % 2)) * scale).astype(np.uint16)).save(f"{folder}/{n}.png")


def label(rows):
    rows.to_csv("images/labels.csv", index=False)


def train(config="simclr_folder"):
    return ltssl.train(config, data_root="images", work_dir="run", epochs=1, batch_size=8, cfg_options=SMALL)


@pytest.fixture(autouse=True)
def images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paint("images")
    label(ROWS)


def test_corrected_labels_keep_the_test_images_and_give_the_classifier():
    first = train()
    label(ROWS.assign(label=["light", "dark"] * 3 + ["dark", "light"] * 12))
    second = ltssl.evaluate("run")
    assert second.file != first.file and "pretraining_saw" not in second["data"]["reading"]
    assert second["data"]["sizes"] == first["data"]["sizes"]
    label(ROWS.replace("light", "bright"))
    ltssl.evaluate("run")
    assert set(ltssl.report("run")["class"]) == {"dark", "bright"}
    assert set(ltssl.predict("run", "images")["label"]) <= {"dark", "bright"}


def evaluate(root="images", protocol="logistic"):
    return ltssl.evaluate("untrained", protocol=protocol, data_root=root, work_dir="w", cfg_options=SMALL)


def test_the_last_evaluation_counts_whatever_the_times_of_the_files():
    right = evaluate()
    label(ROWS.assign(label=["light", "dark"] * 15))
    faulty = evaluate()
    label(ROWS)
    assert evaluate().file == right.file != faulty.file
    os.utime(right.file, (0, 0))
    moved = Path("w").rename("moved")
    assert scored_in(moved).file.name == right.file.name
    found = ltssl.predict(moved, "images").merge(ROWS, on="path")
    assert (found["label_x"] == found["label_y"]).mean() > 0.7


def test_a_classifier_is_not_taken_once_a_later_evaluation_has_other_labels():
    fitted = evaluate()
    evaluate(protocol="knn")
    assert "knn" in scored_in("w").file.name and len(ltssl.predict("w", "images")) == 30
    label(ROWS.assign(label=["light", "dark"] * 15))
    evaluate(protocol="knn")
    with pytest.raises(UserError, match=f"other images or labels.*{fitted.file.name}"):
        ltssl.predict("w", "images")


def test_two_data_sets_in_one_folder_are_asked_about_and_a_moved_one_is_not():
    evaluate()
    Path("elsewhere").mkdir()
    Path("images").rename("elsewhere/images")
    evaluate("elsewhere/images", "knn")
    ROWS.replace("light", "bright").to_csv("elsewhere/images/labels.csv", index=False)
    assert scored_in("w").file != (renamed := evaluate("elsewhere/images").file) == scored_in("w").file
    Path("other").mkdir()
    paint("other/images", 2)
    ROWS.to_csv("other/images/labels.csv", index=False)
    evaluate("other/images")
    for use in (ltssl.report, lambda run: ltssl.predict(run, "other/images")):
        with pytest.raises(UserError, match=r"(?s)2 data sets.*other/images.*elsewhere/images"):
            use("w")
    assert set(ltssl.report(renamed)["class"]) == {"dark", "bright"}


def test_a_second_data_set_is_asked_about_even_if_it_has_no_classifier():
    evaluate()
    paint("birds", 2)
    ROWS.replace({"dark": "owl", "light": "gull"}).to_csv("birds/labels.csv", index=False)
    evaluate("birds", "knn")
    with pytest.raises(UserError, match="2 data sets"):
        ltssl.predict("w", "birds")


def test_an_earlier_classifier_does_not_stand_in_for_a_damaged_last_evaluation():
    first = evaluate().file
    label(ROWS.assign(label=["light", "dark"] * 15))
    (last := evaluate().file).write_text("{")
    with pytest.raises(UserError, match=last.name):
        ltssl.predict("w", "images")
    assert scored_in(first).file == first
    last.unlink()
    assert scored_in("w").file == first


def test_predictions_keep_the_names_of_files_and_the_labels_of_copies():
    names = ["1.00\u202fPM.png", "猫\u3000犬.png", "'=1.png", "copy.png"]
    for name in names:
        shutil.copy("images/0.png", Path("images", name))
    rows = ROWS.replace("light", "نیم\u200cرخ")
    label(pd.concat([rows, pd.DataFrame({"path": ["copy.png"], "label": ["نیم\u200cرخ"]})]))
    evaluate()
    shutil.copy("images/1.png", os.fsdecode(b"images/caf\xe9.png"))
    ltssl.predict("w", "images", "found.csv")
    found = pd.read_csv("found.csv", dtype=str)
    known = found.set_index(unescaped(found["path"]))["known_label"]
    assert set(names) < set(known.index) and known["caf\ufffd.png"] == "نیم\u200cرخ"
    assert set(known["copy.png"].split("|")) == set(rows["label"])
    assert "نیم\u200cرخ" in as_csv(scored_in("w"))


def test_an_index_of_version_1_opens_and_a_later_one_is_refused():
    first = evaluate().file
    evaluate(protocol="knn")
    entry = {"record": f"evaluations/{first.name}", "data": {"type": "folder", "root": "/gone"}}
    document = {"format": "ltssl-index", "version": 1, "evaluations": [entry]}
    Path("w/evaluations.index").write_text(json.dumps(document))
    assert scored_in("w").file == first
    Path("w/evaluations.index").write_text(json.dumps(document | {"version": 99}))
    with pytest.raises(UserError, match="Upgrade ltssl"):
        evaluate()


def test_a_run_on_the_labels_is_not_scored_on_patients_that_it_saw():
    train("supervised_folder")
    label(ROWS.assign(patient=[n % 6 for n in range(30)]))
    with pytest.raises(UserError, match="trained on the labels of 6 of these test images"):
        ltssl.evaluate("run")


def test_images_of_another_depth_are_not_clipped_unasked():
    train()
    paint("deeper", 16)
    with pytest.raises(UserError, match=r"12 bits.*data.bit_depth=16"):
        ltssl.predict("run", "deeper")
    again = ltssl.predict("run", "deeper", cfg_options={"data.bit_depth": 16})
    assert list(again["label"]) == list(ltssl.predict("run", "images")["label"])


def test_weights_never_get_the_classifier_of_others_by_their_name():
    train()
    Path("run/config.json").write_text("{}")
    ltssl.export("run", "a/final.safetensors")
    ltssl.train(
        "simclr_folder", data_root="images", work_dir="other", epochs=1, batch_size=4, cfg_options=SMALL
    )
    ltssl.export("other", "b/final.safetensors")
    quick = {key: value for key, value in SMALL.items() if key != "backbone"}
    ltssl.evaluate("a/final.safetensors", data_root="images", cfg_options=quick)
    assert len(ltssl.predict("a/final.safetensors", "images")) == 30
    with pytest.raises(UserError, match="other weights"):
        ltssl.predict("b/final.safetensors", "images")
