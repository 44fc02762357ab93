"""Predictions and exports use the very classifier that was scored."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import tiny
import torch
from PIL import Image
from safetensors import safe_open
from torch import nn

import ltssl
from ltssl.data.loading import load_splits
from ltssl.formats import read_record
from ltssl.formats.predictions import read_predictions
from ltssl.nets.timm_head import as_timm_head

QUICK = {
    "augment.size": 32,
    "evaluation.probe.epochs": 5,
    "evaluation.logistic.strengths": [0.1, 1000],
    "runtime.workers": 0,
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A run's folder, and its images. Noise makes some predictions wrong."""
    home, rng = tmp_path_factory.mktemp("predict"), np.random.default_rng(0)
    for split, counts in (("train", (14, 8, 3)), ("test", (8, 8, 8))):
        for shade, (name, count) in enumerate(zip(("=1+1", "007", "héron"), counts, strict=True)):
            (folder := home / "images" / split / name).mkdir(parents=True)
            for number in range(count):
                pixels = rng.normal(90 + 25 * shade, 40, (3, 4, 3)).clip(0, 255).astype(np.uint8)
                Image.fromarray(pixels).resize((48, 37)).save(folder / f"{number}.png")
    options = QUICK | {"backbone": "test_resnet", "runtime.precision": "fp32"}
    given = dict(data_root=home / "images", epochs=1, batch_size=8, cfg_options=options)
    ltssl.train("simclr_folder", work_dir=home / "run", **given)
    return home / "run", home / "images"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LTSSL_CACHE", str(tmp_path / "cache"))


def scored(record, metric):
    """Each test image's class, as the evaluation predicted it."""
    kept, names = read_predictions(record, record.file), record["data"]["class_names"]
    pairs = zip(kept.names, kept.predicted[metric], strict=True)
    return {name.removeprefix("test/"): names[label] for name, label in pairs}


def labels(table, column="balanced_label"):
    return dict(zip(table["path"], table[column], strict=True))


def by_timm(file, folder, balanced=True):
    with safe_open(file, "pt") as opened:
        about = json.loads(opened.metadata()["ltssl-backbone"])
    model = timm.create_model(**about["timm"], checkpoint_path=str(file)).eval()
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
    shift = torch.tensor(about["classifier"]["frequencies"]["shift"]) if balanced else 0
    return classified(lambda x: model(x) - shift, transform, about["classifier"]["class_names"], folder)


def classified(model, transform, names, folder):
    files = sorted(folder.glob("*/*.png"))
    with torch.no_grad():
        best = model(torch.stack([transform(Image.open(file)) for file in files])).argmax(1)
    return {str(file.relative_to(folder)): names[label] for file, label in zip(files, best, strict=True)}


@pytest.mark.parametrize("metric", [None, "linear", "linear_balanced"])
def test_predictions_reproduce_the_records_accuracy(study, metric):
    record, table = (
        read_record(study[0] / "result.json"),
        ltssl.predict(study[0], study[1] / "test", metric=metric),
    )
    assert list(table) == ["path", "label", "confidence", "balanced_label", "known_label"]
    assert labels(table) == scored(record, metric or "logistic")
    assert table["known_label"].tolist() == table["path"].str.split("/").str[0].tolist()
    accuracy = 100 * (table["path"].str.split("/").str[0] == table["balanced_label"]).mean()
    assert accuracy == pytest.approx(record["metrics"][metric or "logistic"]["avg"]) and accuracy < 100


def test_a_run_on_images_in_memory_reads_files_as_it_read_those(finished, tmp_path):
    splits = load_splits({"type": "digits_lt"})
    for row, image in enumerate(splits.test.images):
        Image.fromarray(image.permute(1, 2, 0).numpy()).save(tmp_path / f"{row:04d}.png")
    right = ltssl.predict(finished, tmp_path)["label"] == np.array(splits.class_names)[splits.test.labels]
    assert 100 * right.mean() == pytest.approx(
        read_record(finished / "result.json")["metrics"]["linear"]["avg"]
    )


def test_the_file_has_a_row_for_a_broken_image_and_keeps_names_text(cli, study):
    new = shutil.copytree(study[1] / "test", Path("new"))
    (new / "@cut.png").write_bytes((new / "007/0.png").read_bytes()[:90])
    (new / "empty.jpg").touch()
    assert "2 of 26 images got no label" in cli("predict", study[0], "--images", new, "--top", 9).err
    with open("predictions.csv", encoding="utf-8-sig") as file:
        rows = {row["path"]: row for row in csv.DictReader(file)}
    assert len(rows) == 26 and rows["empty.jpg"]["error"] == "it is empty"
    assert rows["'@cut.png"]["label"] == rows["'@cut.png"]["confidence"] == "" != rows["'@cut.png"]["error"]
    row, places = rows["'=1+1/0.png"], ("", "_2", "_3")
    assert {row[f"label{place}"] for place in places} == {"'=1+1", "007", "héron"} and not row["error"]
    chances = [float(row[f"confidence{place}"]) for place in places]
    assert chances == sorted(chances, reverse=True) and sum(chances) == pytest.approx(1, abs=1e-5)
    assert ltssl.predict(study[0], new / "empty.jpg")["error"].tolist() == ["it is empty"]


def test_corrected_predictions_are_not_replaced(cli, study):
    command = "predict", study[0], "--images", study[1] / "test/007"
    cli(*command), cli(*command)
    (file := Path("predictions.csv")).write_text(file.read_text().replace(".png,", ".png,x", 1))
    assert "--overwrite" in cli(*command, status=1).err and ".png,x" in file.read_text()


def test_the_finetuned_network_is_kept_and_a_moved_run_predicts(cli, study):
    shutil.copytree(study[0], "run")
    options = {"evaluation.finetune.epochs": 3, "runtime.workers": 0}
    expected = scored(ltssl.evaluate("run", protocol="finetune", cfg_options=options), "finetune")
    run, test = Path("run").rename("moved"), study[1] / "test"
    assert labels(ltssl.predict(run, test, metric="finetune")) == expected
    assert by_timm(ltssl.export(run, classifier=True, metric="finetune"), test) == expected
    assert "finetune-" in cli("predict", run, "--images", test).err
    tuned, frozen = (ltssl.load_backbone(ltssl.export(run, metric=it))[0] for it in ("finetune", "logistic"))
    assert not torch.equal(next(tuned.parameters()), next(frozen.parameters()))


def test_an_export_predicts_alike_in_timm_in_python_and_by_command(cli, study):
    expected, test = scored(read_record(study[0] / "result.json"), "logistic"), study[1] / "test"
    assert "load_classifier" in cli("export", study[0], "--classifier", "--out", file := "c.safetensors").out
    assert by_timm(file, test) == classified(*ltssl.load_classifier(file, balanced=True), test) == expected
    table = ltssl.predict(file, test)
    pd.testing.assert_frame_equal(table, ltssl.predict(study[0], test).drop(columns="known_label"), atol=1e-3)
    counted = classified(*ltssl.load_classifier(file), test)
    assert by_timm(file, test, balanced=False) == counted == labels(table, "label") != expected
    features = ltssl.features(study[0], images=test)[0]
    assert ltssl.load_backbone(file)[0](torch.zeros(1, 3, 32, 32)).shape[1] == features.shape[1]
    np.testing.assert_array_equal(ltssl.features(file, images=test)[0], features)


@pytest.mark.parametrize("name", ["test_vit", "test_convnext", "deit_tiny_distilled_patch16_224", "dla34"])
def test_the_classifier_finds_its_place_in_timm(name):
    call = {"model_name": name} | ({"img_size": 32} if "it" in name else {})
    backbone = timm.create_model(**call, num_classes=0)
    added = as_timm_head(call | {"num_classes": 3}, backbone, head := nn.Linear(backbone.num_features, 3), 32)
    assert any(torch.equal(tensor.flatten(), head.weight.flatten()) for tensor in added.values())


def test_a_model_is_predicted_with_by_its_name_after_its_files_are_gone(cli, study):
    model = timm.create_model("test_vit", num_classes=0)
    timm.models._hub.save_for_hf(model, "vit", safe_serialization=True)
    assert "ltssl evaluate vit" in cli("predict", "vit", "--images", test := study[1] / "test", status=1).err
    cli("export", "vit", "--cfg-options", "augment.size=32")
    expected = scored(record := ltssl.evaluate("vit", data_root=study[1], cfg_options=QUICK), "logistic")
    assert (
        labels(ltssl.predict("vit", test)) == by_timm(ltssl.export("vit", classifier=True), test) == expected
    )
    shutil.rmtree("vit")
    assert labels(ltssl.predict(folder := record.file.parents[1], test)) == expected
    first, second = (ltssl.load_backbone(it)[0] for it in ("backbone.safetensors", ltssl.export(folder)))
    torch.testing.assert_close(first.state_dict(), second.state_dict())


def test_features_come_with_names_from_any_folder(study):
    of_split, truth, names = ltssl.features(study[0], names=True)
    of_folder, none, found = ltssl.features(study[0], images=study[1], names=True)
    assert none is None and len(found) == 49 and len(truth) == 24
    tiny.assert_same_features(of_folder[[found.index(name) for name in names]], of_split)


def test_new_images_are_read_with_the_bit_depth_of_the_runs(cli, study):
    for file in study[1].rglob("*.png"):
        (copy := "deep" / file.relative_to(study[1])).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.asarray(Image.open(file).convert("L"), np.uint16) * 16).save(copy)
    ltssl.evaluate(
        study[0] / "checkpoint.pth", config="simclr_folder", data_root="deep", work_dir="e", cfg_options=QUICK
    )
    Image.fromarray(np.full((40, 40), 900, np.uint16)).save("deep/dim.png")
    alone, among = ltssl.predict("e", "deep/dim.png"), ltssl.predict("e", "deep").set_index("path")
    assert alone["confidence"][0] == pytest.approx(among["confidence"]["dim.png"], abs=1e-4)


def test_mistakes(cli, study, finished):
    def error(*flags, run="run"):
        return cli("predict", run, "--images", study[1] / "test", *flags, status=1).err

    run = shutil.copytree(study[0], Path("run"))
    assert "one of: linear, linear_balanced, logistic" in error("--metric", "knn")
    assert "cannot be 0" in error("--top", 0) and "out.csv" in error("--out", "out.xlsx")
    assert "`augment.size` cannot change" in error("--cfg-options", "augment.size=8")
    assert "no run" in error(run="run/typo")
    shutil.copy(finished / "checkpoint.pth", run)
    assert "no longer holds" in error()
    (kept := run / "result.classifiers.safetensors").write_bytes(kept.read_bytes()[:-9])
    assert "damaged" in error()
    shutil.copy(finished / kept.name, kept)
    assert "--protocol logistic" in error()
