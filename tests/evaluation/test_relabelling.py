"""A run and its classifier, while its user corrects and adds to the labels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import ltssl
from ltssl.errors import UserError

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
