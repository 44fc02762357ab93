"""Predictions follow how common the classes are, so that they can be counted."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import ltssl
from ltssl.runs import summary
from ltssl.runs.frequencies import frequencies_for

SMALL = {
    "augment.size": 16,
    "backbone": {"type": "cifar_resnet", "layers": (1, 1, 1, 1), "channels": (8, 8, 8, 8)},
    "evaluation.logistic.strengths": [1, 100, 10_000],
    "evaluation.probe.epochs": 5,
    "runtime.workers": 0,
}


def paint(folder, seed):
    """Two classes that overlap, twenty to one."""
    rng = np.random.default_rng(seed)
    for name, count, red in (("common", 400, 120), ("rare", 20, 150)):
        Path(folder, name).mkdir(parents=True)
        for number in range(count):
            pixels = np.full((8, 8, 3), 120.0) + rng.normal(0, 2, (8, 8, 3))
            pixels[..., 0] += rng.normal(red - 120, 20)
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(f"{folder}/{name}/{number}.png")


def test_rare_classes_are_not_called_too_often_and_the_command_prints_the_counts(cli):
    paint("known", 0), paint("new", 1)
    ltssl.evaluate("untrained", data_root="known", work_dir="w", cfg_options=SMALL)
    table = ltssl.predict("w", "new", top=2)
    rare = np.where(table["label"] == "rare", table["confidence"], table["confidence_2"]).sum()
    assert table.attrs["expected"] == pytest.approx({"common": 420 - rare, "rare": rare})
    assert 13 < rare < 30 and (table["label"] == "rare").sum() < 20
    assert (table["balanced_label"] == "rare").sum() > 50
    printed = cli("predict", "w", "--images", "new").out
    assert f"{rare:.1f}" in printed and "as common here as among the 336 labelled training images" in printed
    plain = ltssl.predict("w", "new", metric="linear")  # it follows the labels already
    assert plain["label"].equals(plain["balanced_label"])


def test_a_round_of_select_gives_the_frequencies_of_its_chance_rows_and_the_known_labels(cli):
    paint("images", 0)
    truth = {}
    for number, file in enumerate(sorted(Path("images").glob("*/*.png"))):
        truth[file.rename(f"images/{number}.png").name] = file.parent.name
    options = [f"{key}={value}" for key, value in SMALL.items() if key.startswith(("augment", "runtime"))]
    given = "--data-root", "images", "--count", 60, "--out", "images/round1.csv", "--cfg-options", *options
    cli("select", "untrained", *given)
    sheet = pd.read_csv("images/round1.csv")
    sheet.assign(label=sheet["path"].map(truth)).to_csv("images/round1.csv", index=False)
    record = ltssl.evaluate(
        "untrained", protocol="logistic", data_root="images", work_dir="w", cfg_options=SMALL
    )
    assert "cross_validation" not in summary(record)  # it would test the same 12 images
    table = ltssl.predict("w", "images", "images/predictions.csv")
    assert "among the 12 labelled images that were drawn by chance" in table.attrs["supposes"]
    known = table.dropna().set_index("path")["known_label"].to_dict()
    assert known == {name: truth[name] for name in sheet["path"]}
    ltssl.evaluate("untrained", protocol="logistic", data_root="images", work_dir="w", cfg_options=SMALL)
    assert len(list(Path("w/evaluations").glob("*.json"))) == 1  # predictions are not taken for labels


def test_a_class_without_a_training_label_is_named_and_each_protocol_gives_its_own_share(cli):
    rng = np.random.default_rng(0)
    Path("images").mkdir()
    for number in range(20):
        Image.fromarray(rng.integers(0, 255, (8, 8, 3), np.uint8)).save(f"images/{number}.png")
    labels, splits = [*"ab" * 9, "a", "new"], ["train"] * 16 + ["test"] * 4
    rows = pd.DataFrame({"path": [f"{n}.png" for n in range(20)], "label": labels, "split": splits})
    rows.assign(group="", digest="", chosen=["yes"] * 6 + [""] * 14).to_csv("images/labels.csv", index=False)

    def printed(protocol):
        given = dict(protocol=protocol, data_root="images", work_dir="w", cfg_options=SMALL)
        return summary(ltssl.evaluate("untrained", **given))

    assert "1 of 4 test images (25.0%)" in printed("logistic")
    assert "For 1 tested (7.1%)" in (folded := printed("cross_validation")) and "25.0%" not in folded
    for source in ("w", ltssl.export("w", classifier=True)):
        assert "Images of new count for other classes" in ltssl.predict(source, "images").attrs["supposes"]


def odds(counts, adjustment, name="folder:mine", **reading):
    """The factor of each class's probability, against the first class's."""
    data = {"name": name, "class_counts": [80, 16, 4, 2, 0], "reading": reading}
    found = frequencies_for({"evaluator": {}, "data": data}, counts, adjustment)
    return pytest.approx(np.exp(np.array(found.shift) - found.shift[0]), abs=1e-9), found.source


def test_the_shift_is_that_of_bayes_rule():
    assert odds(None, 1)[0] == [1, 1 / 5, 1 / 20, 1 / 40, 0]
    assert odds(None, 0)[0] == [1, 1, 1, 1, 0]
    assert odds([2, 2, 2, 2, 0], 0)[0] == [1, 1 / 5, 1 / 20, 1 / 40, 0]  # a few shots of a user's labels
    assert odds([5] * 5, 1, "cifar100_lt")[0] == [1] * 5


def test_after_select_only_the_images_drawn_by_chance_count():
    found, source = odds(None, 1, chance_counts=[50, 1, 0, 0, 3])
    assert found == [1, 1 / 50, 1 / 100, 1 / 100, 0] and "54 labelled images that were drawn" in source
    assert "a rule chose" in odds(None, 1, chance_counts=[0] * 5)[1]
