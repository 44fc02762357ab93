"""A test image stays a test image, and no network is scored on labels that it has learned."""

import json
from pathlib import Path

import pandas as pd
import pytest
import trees

import ltssl
from ltssl.data.datasets.folder import Folder
from ltssl.errors import UserError
from ltssl.formats.predictions import read_predictions

QUICK = {"evaluation.probe.epochs": 2, "evaluation.logistic.strengths": [1000], "runtime.workers": 0}
SMALL = QUICK | {
    "augment.size": 16,
    "backbone": {"type": "cifar_resnet", "layers": (1, 1, 1, 1), "channels": (8, 8, 8, 8)},
}


def paint(serials):
    for n in serials:
        trees.write(Path(f"images/{'abc'[n % 3]}/{n}.jpg"), trees.paint(n % 3, n))


@pytest.fixture(autouse=True)
def images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paint(range(30))


def scored(record):
    return set(read_predictions(record, record.file).names)


def train(config="simclr_folder", **flags):
    flags = dict(work_dir="run", cfg_options=SMALL) | flags
    return ltssl.train(config, data_root="images", epochs=1, batch_size=8, **flags)


def evaluate(model="untrained", **flags):
    flags = dict(data_root="images", work_dir="w", protocol="knn") | flags
    return ltssl.evaluate(model, cfg_options=SMALL if model == "untrained" else QUICK, **flags)


def test_an_evaluation_keeps_its_test_images_and_each_folder_has_its_manifest():
    before = scored(evaluate())
    trees.folder("other", "classes", counts=(5, 5))
    evaluate(data_root="other")
    paint(range(30, 60))
    after = scored(evaluate())
    assert len(after) == 12 and {name for name in after if int(name[2:-4]) < 30} == before
    assert len(list(Path("w").glob("manifest*.csv"))) == 2


def test_a_run_takes_corrections_from_its_folders_and_its_manifest():
    first, second, *others = sorted(scored(train()))
    Path("images", first).rename("images/c/moved.jpg")
    trained = next(path for path in sorted(Path("images/b").iterdir()) if f"b/{path.name}" not in others)
    trained.rename("images/a/also.jpg")
    paint(range(30, 33))
    cells = pd.read_csv("run/manifest.csv", dtype=str, na_filter=False)
    cells.loc[cells["path"] == second, "label"] = "b"
    cells.to_csv("run/manifest.csv", index=False)
    for _ in range(2):
        record = ltssl.evaluate("run", protocol="knn")
        kept = read_predictions(record, record.file)
        labels = {name: "abc"[label] for name, label in zip(kept.names, kept.labels, strict=True)}
        assert labels == {"c/moved.jpg": "c", second: "b"} | {name: name[0] for name in others}
        assert record["data"]["sizes"] == dict(train=24, probe=27, test=6)


SHOTS = pd.DataFrame({"file": [f"{n}.jpg" for n in range(30)], "patient": [f"p{n % 15}" for n in range(30)]})
SHOTS["label"] = ["fox", "owl", "hare"] * 10


def described(record):
    return [record["data"][key] for key in ("fingerprints", "class_names")]


def test_no_fault_or_doubt_in_the_folder_stops_a_run(caplog):
    for number, name in enumerate("abc"):
        Path("images", name).rename(f"images/camera{number}")
    table = Path("images/labels.csv")
    SHOTS.to_csv(table, index=False)
    before = described(train())
    table.write_text(table.read_text(), "utf-16")
    assert described(ltssl.evaluate("run", protocol="knn")) == before and "Save it as UTF-8" in caplog.text
    with pytest.raises(UserError, match="Save it as UTF-8"):
        ltssl.evaluate("run", protocol="knn", cfg_options={"data.label_column": "patient"})
    table.unlink()  # which would make the cameras the classes
    assert described(ltssl.evaluate("run", protocol="knn")) == before and "class camera0" in caplog.text
    SHOTS.to_csv(table, index=False)
    SHOTS[["file"]][:3].to_csv("images/val_errors.csv", index=False)
    trees.write(Path("images/logo.jpg"), trees.paint(0, 99))
    assert described(train(resume=True)) == described(ltssl.evaluate("run", protocol="knn")) == before


def test_an_earlier_run_finds_its_labels_in_tables_that_are_no_longer_read():
    SHOTS.to_csv("images/labels.csv", index=False)
    options = SMALL | {"data.label_column": "label"}
    before = described(train(cfg_options=options))
    Path("images/labels.csv").unlink()
    patients = SHOTS[["patient", "label"]].drop_duplicates()
    for files in (
        {"shots.csv": SHOTS[["file", "patient"]].to_csv(), "a.csv": patients.to_csv(index=False)},
        {"a.json": json.dumps(SHOTS.to_dict("list"))},
        {"a.json": json.dumps({"items": SHOTS.to_dict("records")})},
        {"a.json": SHOTS.to_json()},
        {"a.json": SHOTS.to_json(orient="split")},
    ):
        for stale in (*Path("images").glob("*.*"), Path("run/manifest.csv")):
            stale.unlink()
        for name, text in files.items():
            Path("images", name).write_text(text)
        assert described(ltssl.evaluate("run", protocol="knn")) == before
        assert pd.read_csv("run/manifest.csv")["group"].nunique() == 15


def test_a_cache_that_cannot_be_entered_stops_nothing(cli, monkeypatch):
    monkeypatch.setenv("LTSSL_CACHE", "x" * 300)  # unlike permissions, this stops root too
    monkeypatch.setenv("LTSSL_CACHE_GB", "1")
    assert len(scored(evaluate(protocol="logistic"))) == 6
    assert len(ltssl.predict("w", "images", "out.csv")) == 30
    assert "0.0 MB" in cli("cache").out


def test_predictions_are_read_back_as_labels():
    for old, new in zip("abc", ("-", "=b", "NA"), strict=True):
        Path("images", old).rename(Path("images", new))
    evaluate(protocol="logistic")
    predicted = ltssl.predict("w", "images", "out.csv")
    cells = pd.read_csv("out.csv", dtype=str, na_filter=False)
    cells[["path", "label"]].to_csv("images/labels.csv", index=False)
    rows = Folder("images", label_column="label").read().rows
    assert rows["label"].tolist() == predicted["label"].tolist() and cells["label"][0] == "'-"


def test_a_fine_tuned_export_remembers_its_labels():
    options = SMALL | {"evaluation.finetune.epochs": 1}
    tuned = ltssl.evaluate(
        "untrained", protocol="finetune", data_root="images", work_dir="t", cfg_options=options
    )
    options = QUICK | {"data.split_seed": 1}
    again = ltssl.evaluate(ltssl.export("t"), protocol="knn", data_root="images", cfg_options=options)
    assert scored(again) == scored(tuned)


def test_an_export_is_never_scored_on_the_labels_that_it_learned():
    before = scored(train("supervised_folder"))
    export = ltssl.export("run", "weights.safetensors")
    paint(range(30, 45))
    later = scored(train(work_dir="later", pretrained=export, cfg_options=QUICK | {"augment.size": 16}))
    for names in (scored(evaluate(export)), scored(evaluate(ltssl.export("later"), work_dir="x")), later):
        assert len(names) == 9 and all(name in before or int(name[2:-4]) >= 30 for name in names)
    with pytest.raises(UserError, match="labels that cross-validation would test"):
        evaluate(export, protocol="cross_validation")
    for part, serials in (("train", range(30, 45)), ("test", range(30))):
        for n in serials:
            trees.write(Path(f"stated/{part}/{'abc'[n % 3]}/{n}.jpg"), trees.paint(n % 3, n))
    with pytest.raises(UserError, match="trained on the labels of 24 of the test"):
        evaluate(export, data_root="stated")
