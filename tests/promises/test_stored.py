"""What each release stored still works. Add a folder for a release with `stored/make.py`; change none."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from PIL import Image
from promises.stored import make

import ltssl
from ltssl.data.loading import load_splits
from ltssl.formats import read_history, read_record
from ltssl.formats.loading import find
from ltssl.formats.predictions import read_predictions

FIRST = make.HERE / "1a990d0"
THIRD = make.HERE / "66a2dc6"


@pytest.fixture(params=[FIRST.name, "5e2394c", THIRD.name])
def release(request, cli, register):
    """Its files are in `old`, beside the user's code and images."""
    make.write_inputs()
    shutil.copytree(make.HERE / request.param, "old")
    yield request.param
    sys.modules.pop("parts", None)


def cell(name):
    return next(Path("old/sweep").glob(f"{name}*/seed0"))


def losses(folder):
    return [row["loss"] for row in read_history(Path(folder) / "history.json")["epochs"]]


def test_a_sweep_retrains_nothing_and_a_new_seed_joins_its_row(release):
    suite, before = make.suite(release), tiny.contents("old")
    kept = ltssl.sweep(suite, work_dir="old/sweep")
    assert [(done.skipped, done.error) for done in kept] == [(True, None)] * len(suite["parts"])
    assert tiny.contents("old") == before
    for old, new in zip(kept, ltssl.sweep(suite, work_dir="old/sweep", seeds=[1]), strict=True):
        assert (new.error, new.cell.path.parent) == (None, old.cell.path.parent)
        # A user's images were known by name and size then, and are known by content now.
        same = ["recipe"] if "folder" in old.cell.path.parent.name else ["recipe", "protocol"]
        for then, now in zip(old.records, new.records, strict=True):
            assert [then["hashes"][key] for key in same] == [now["hashes"][key] for key in same]


def test_a_stopped_cell_resumes(release):
    folder = cell("dcl")
    unbroken, hashes = losses(folder), read_record(folder / "result.json")["hashes"]
    shutil.rmtree(folder)
    (first,) = losses(shutil.copytree("old/stopped_own_code", folder))
    (done,) = ltssl.sweep(dict(config=make.OWN_CODE), work_dir="old/sweep")
    assert (done.cell.path, done.records[0]["hashes"]) == (folder, hashes)
    assert losses(folder) == [first, pytest.approx(unbroken[1], rel=0.02)]


def test_a_stopped_run_on_a_users_images_resumes(release):
    record = ltssl.train(make.OWN_IMAGES, work_dir="old/stopped_own_images", resume=True)
    assert (
        record["data"]["fingerprints"]
        == read_record(cell("simclr_folder") / "result.json")["data"]["fingerprints"]
    )
    assert losses("old/stopped_own_images") == pytest.approx(losses(cell("simclr_folder")), rel=0.02)


def test_a_run_on_a_users_images_evaluates_on_its_test_images_and_its_export_loads(release):
    folder = cell("simclr_folder")
    stored, features = (folder / "result.json").read_bytes(), np.load(folder / "embedding.npz")["features"]
    again = ltssl.evaluate(folder, data_root="images")
    assert again["data"]["fingerprints"] == json.loads(stored)["data"]["fingerprints"]
    assert again["metrics"]["knn"]["avg"] == json.loads(stored)["metrics"]["knn"]["avg"]
    assert (folder / "result.json").read_bytes() == stored
    backbone, transform = ltssl.load_backbone(folder / "backbone.safetensors")
    with torch.no_grad():
        found = backbone(torch.stack([transform(Image.open(path)) for path in Path("images").rglob("*.bmp")]))
    assert (
        torch.cdist(torch.from_numpy(features).float(), found, p=1).min(1).values.max() < 0.5
    )  # of about 1,000


def test_a_finished_run_evaluates_exports_and_plots(cli):
    old = shutil.copytree(FIRST / "finished", "old")
    backbone, transform = ltssl.load_backbone("old/backbone.safetensors")
    image = Image.fromarray(load_splits({"type": "digits_lt"}).test.images[0].permute(1, 2, 0).numpy())
    with torch.no_grad():
        features = backbone(transform(image)[None])[0]
    np.testing.assert_allclose(features, np.load("old/embedding.npz")["features"][0], rtol=1e-3, atol=1e-3)
    assert "embedding.png" in cli("plot", old, "--only", "curves", "prior", "embedding").out
    assert ltssl.evaluate(old)["hashes"] == read_record("old/result.json")["hashes"]
    cli("export", old, "--out", "new.safetensors")


def test_a_run_resumes_from_the_config_that_it_stored(cli):
    shutil.copytree(FIRST / "stopped", "old")
    cli("train", shutil.copy("old/config.txt", "config.py"), "--work-dir", "old", "--resume")
    assert losses("old") == pytest.approx(losses(FIRST / "finished"), rel=0.02)


def test_published_figures_with_keys_of_their_own_open():
    with pytest.warns(UserWarning, match="does not read: page, year"):
        assert len(find(FIRST / "reported.json").papers[0]["figures"]) == 2


def test_a_run_on_a_table_keeps_its_images_classes_and_classifier(cli):
    make.write_scans()
    shutil.copytree(THIRD, "old")
    stored = read_record("old/few_labels/result.json")["data"]
    expected = pd.read_csv("old/few_labels_predicted.csv")["label"].tolist()
    for _ in range(2):  # the second time, from the manifest that the first wrote
        assert ltssl.predict("old/few_labels", "scans")["balanced_label"].tolist() == expected
        data = ltssl.evaluate("old/few_labels", data_root="scans")["data"]
        assert (data["fingerprints"], data["class_names"]) == (stored["fingerprints"], stored["class_names"])
    assert Path("old/few_labels/manifest.csv").exists()
    resumed = ltssl.train(make.FEW_LABELS, work_dir="old/stopped_few_labels", resume=True)
    assert resumed["data"]["fingerprints"] == stored["fingerprints"]


def test_kept_predictions_and_classifiers_open(cli):
    make.write_inputs()
    shutil.copytree(THIRD, "old")
    folder = cell("simclr_folder")
    record = read_record(folder / "result.json")
    kept = read_predictions(record, folder / "result.json")
    expected = [record["data"]["class_names"][number] for number in kept.predicted["logistic"]]
    for source in (folder, folder / "classifier.safetensors"):
        table = ltssl.predict(source, "images").set_index("path")
        assert table["balanced_label"][kept.names].tolist() == expected
        assert ("labelled training images" if source == folder else "Export") in table.attrs["supposes"]


def test_an_index_of_version_1_opens_with_classifiers_of_version_2_and_an_export_of_version_3(cli):
    """`logistic` scored one model with the right labels, with wrong ones, and with the right ones again."""
    make.write_inputs()
    folder = shutil.copytree(make.HERE / "index-1", Path("old"))
    (folder / "evaluations/logistic-3206395f.json").touch()  # that of the wrong labels
    expected = pd.read_csv(folder / "predicted.csv")
    for source in (folder, folder / "classifier.safetensors"):
        found = ltssl.predict(source, "images")
        pd.testing.assert_frame_equal(found, expected[found.columns], check_dtype=False, atol=0.01)
        assert ("known_label" in found) == (source == folder)
    model, transform, names = ltssl.load_classifier(folder / "classifier.safetensors")
    logits = model(torch.stack([transform(Image.open(Path("images", name))) for name in expected["path"]]))
    assert np.mean(np.array(names)[logits.argmax(1)] == expected["label"]) > 0.9
    cli("report", folder, "--data-root", "images", "--out", "page.html")
    assert "have changed" not in (page := Path("page.html").read_text()) and "data:image" in page


def test_a_stored_run_gets_its_page(release, cli):
    cli("report", cell("simclr_folder"), "--data-root", "images", "--out", "page.html")
    page = Path("page.html").read_text()
    assert "What the network saw" in page and "Training curves" in page and "have changed" not in page
    assert ("kept no predictions" in page) == (release != THIRD.name)
