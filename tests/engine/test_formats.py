"""Files that each released format version wrote still open. Add a folder for a new version; change none."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import ltssl
from ltssl.data.loading import load_splits
from ltssl.formats import read_history, read_record


@pytest.fixture(params=sorted((Path(__file__).parent / "formats").iterdir()), ids=lambda path: path.name)
def old(request, cli):
    return Path(shutil.copytree(request.param, "old"))


def test_a_finished_run_evaluates_exports_and_plots(cli, old):
    stored, again = read_record(old / "finished/result.json"), ltssl.evaluate(old / "finished")
    assert again["hashes"] == stored["hashes"]
    assert again["metrics"]["knn"]["avg"] == pytest.approx(stored["metrics"]["knn"]["avg"], abs=1)
    cli("export", old / "finished", "--out", "new.safetensors")
    assert "embedding.png" in cli("plot", old / "finished", "--only", "curves", "prior", "embedding").out


def test_a_stopped_run_resumes(cli, old):
    cli(
        "train",
        shutil.copy(old / "stopped/config.txt", "config.py"),
        "--work-dir",
        old / "stopped",
        "--resume",
    )
    resumed, unbroken = (
        read_history(old / name / "history.json")["epochs"] for name in ("stopped", "finished")
    )
    assert [row["loss"] for row in resumed] == pytest.approx([row["loss"] for row in unbroken], rel=0.02)


def test_an_export_gives_the_stored_features(old):
    backbone, transform = ltssl.load_backbone(old / "finished/backbone.safetensors")
    image = Image.fromarray(load_splits({"type": "digits_lt"}).test.images[0].permute(1, 2, 0).numpy())
    with torch.no_grad():
        features = backbone(transform(image)[None])[0]
    np.testing.assert_allclose(
        features, np.load(old / "finished/embedding.npz")["features"][0], rtol=1e-3, atol=1e-3
    )
