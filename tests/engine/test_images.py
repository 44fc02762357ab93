"""The recipes for images on disk, end to end, at a small size."""

from pathlib import Path

import pytest
import trees
from PIL import Image

from ltssl.engine import view_sheet
from ltssl.formats import read_record

SMALL = ["augment.size=32", "evaluation.probe.epochs=20", "runtime.precision=fp32"]
NARROW = ["backbone.type=cifar_resnet", "backbone.channels=[8,8,16,16]", "backbone.layers=[1,1,1,1]"]
RUN = ["--epochs", 2, "--batch-size", 4, "--work-dir", "run"]


@pytest.mark.parametrize(
    ("config", "build", "layout", "options"),
    [
        ("bcl_s2la_imagenet_lt", trees.imagenet, "kaggle", ["runtime.workers=1"]),
        ("sdclr_s2la_places_lt", trees.places, "data_256", NARROW),
        ("rwsam_imagenet_lt", trees.imagenet, "flat_val", [*NARROW, "method.base.queue_size=16"]),
        ("sela_imagenet_lt", trees.imagenet, "class_folders", [*NARROW, "method.clusters=4"]),
    ],
)
def test_listed_images(cli, tmp_path, config, build, layout, options):
    tree = build(tmp_path / "my data, 2", layout)
    cli("train", config, *RUN, *tree.cli, *SMALL, *options)
    record = read_record("run/result.json")
    assert record["data"]["class_counts"] == list(trees.COUNTS)
    assert record["metrics"]["linear"]["many"] is None
    assert record["metrics"]["linear"]["few"] is not None
    assert str(tmp_path) not in Path("run/result.json").read_text()


@pytest.mark.parametrize("layout", ["train_val", "classes", "parquet"])
def test_own_labelled_images(cli, tmp_path, layout):
    tree = trees.folder(tmp_path / "mine", layout, counts=(12, 8, 6))
    cli("train", "bcl_s2la_folder", *RUN, *tree.cli, "--cfg-options", *SMALL, *NARROW)
    assert read_record("run/result.json")["metrics"]["knn"]["avg"] > 60  # each class has a colour


def test_unlabelled_images_train_and_export(cli, tmp_path):
    flags = [*trees.folder(tmp_path / "mine", "flat").cli, "--cfg-options", *SMALL, *NARROW]
    assert (
        "not all of these images have one"
        in cli("train", "simclr_folder", "--plugin", "oracle", *RUN, *flags, status=1).err
    )
    assert "no labels" in cli("train", "bcl_s2la_folder", *RUN, *flags).out
    assert read_record("run/result.json")["metrics"] == {}
    assert "no labels" in cli("evaluate", "run", "--protocol", "finetune", status=1).err
    cli("export", "run")
    assert Path("run/backbone.safetensors").exists()


def test_missing_and_broken_images_are_named(cli, tmp_path):
    tree = trees.imagenet(tmp_path / "imagenet", counts=(8, 4))
    victim = next(tree.root.glob("train/*/*_0.JPEG"))
    train = ["train", "bcl_s2la_imagenet_lt", *RUN, *tree.cli, *SMALL, *NARROW]
    victim.write_bytes(victim.read_bytes()[:200])
    assert victim.name in cli("check-data", "bcl_s2la_imagenet_lt", *tree.cli, status=1).out
    assert victim.name in cli(*train, status=1).err
    victim.unlink()
    missing = cli(*train, status=1).err
    assert victim.name in missing
    assert "Running on" not in missing


@pytest.mark.parametrize("config", ["simclr_folder", "simclr_digits_lt"])
def test_check_data_draws(cli, tmp_path, config):
    tree = trees.folder(tmp_path / "mine")
    drawn = ["--histogram", "plots/classes.png", "--views", "plots/views.png"]
    result = cli("check-data", config, *tree.cli, *drawn, "--cfg-options", "runtime.workers=0")
    assert f"Train: {18 if config == 'simclr_folder' else 486} images" in result.out
    assert Path("plots/classes.png").exists()
    assert "Train sizes: " in result.out and Image.open("plots/views.png").width > 1000


def test_check_data_shows_the_shapes_and_the_uncut_images(cli, monkeypatch):
    for number, size in enumerate([(90, 30)] * 3 + [(40, 40), (20, 100)]):
        for part in ("train", "test"):
            (folder := Path("mine", part, f"$种{number % 2}")).mkdir(parents=True, exist_ok=True)
            Image.new("RGB", size, (number, len(part), 0)).save(folder / f"{number}.png")
    drawn = []
    monkeypatch.setattr(view_sheet, "save_figure", lambda figure, path, dpi: drawn.append(figure))
    flags = ["--data-root", "mine", "--views", "views.png", "--cfg-options", "runtime.workers=0"]
    said = cli("check-data", "simclr_specimens", *flags).out
    assert "Train sizes: median 90 x 30 px; the longer side has 40 to 100" in said
    assert "60% wide and 20% tall (beyond 3:2); the most elongated is 5.0:1" in said and "crop" not in said
    originals = {axes.get_ylabel(): axes.images[0].get_size() for axes in drawn[0].axes[::8]}
    assert originals["$种0\ntrain/$种0/4.png\n20 × 100 px"] == (100, 20) and len(originals) == 5
    assert [axes.get_title() for axes in drawn[0].axes[:3]] == [
        "Original",
        "Evaluation\npad, 112 px",
        "Training",
    ]
    assert len({axes.images[0].get_size() for axes in drawn[0].axes[1:8]}) == 1
    said = cli("check-data", "simclr_folder", *flags, "augment.square=crop").out
    assert "cuts over half the length from about 80% of the images" in said
