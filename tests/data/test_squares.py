"""How an image becomes square: from disk, in memory, and in everything that a run leaves behind."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import ltssl
from ltssl.augment import Augment
from ltssl.config import Overrides, load_config
from ltssl.data import Crop, open_images
from ltssl.runs.features import embedder_for

BACKGROUND = (200, 180, 160)
OPTIONS = {
    "augment.size": 32,
    "backbone": dict(_delete_=True, type="cifar_resnet", layers=(1, 1, 1, 1), channels=(8, 8, 16, 16)),
    "runtime.workers": 0,
    "runtime.knn_every": 0,
    "evaluation.probe.epochs": 1,
    "evaluation.logistic.strengths": [100],
}


def strip(height, width, channel=0, at_start=True, seed=0):
    """A block of one colour that touches one end."""
    pixels = np.full((min(height, width), max(height, width), 3), BACKGROUND, np.uint8)
    side = len(pixels) - 8
    pixels[4:-4, :side] = (
        np.random.default_rng(seed).integers(0, 40, (side, side, 3)) + 200 * np.eye(3)[channel]
    )
    pixels = pixels if at_start else pixels[:, ::-1]
    return Image.fromarray(pixels if width > height else pixels.transpose(1, 0, 2))


def by_pillow(image, square, size):
    shape = (
        (size, size) if square == "squash" else tuple(side * size // max(image.size) for side in image.size)
    )
    canvas = Image.new("RGB", (size, size), BACKGROUND)
    canvas.paste(image.resize(shape, Image.Resampling.BILINEAR), [(size - side) // 2 for side in shape])
    return torch.tensor(np.array(canvas)).permute(2, 0, 1).float()


@pytest.mark.parametrize("square", ["pad", "squash"])
@pytest.mark.parametrize("shape", [(24, 96), (96, 24)])
def test_the_whole_image_is_kept_from_disk_and_in_memory(tmp_path, pixels, square, shape):
    (image := strip(*shape)).save(tmp_path / "a.png")
    expected = by_pillow(image, square, 32)
    assert (pixels(open_images(tmp_path), Crop(32, square=square))[0, 0] - expected).abs().max() <= 1
    augment = Augment(size=32, square=square, mean=(0, 0, 0), std=(1, 1, 1))
    held = augment.plain(torch.tensor(np.array(image)).permute(2, 0, 1)[None])[0] * 255
    assert (held - expected).abs().mean() < 1


@pytest.mark.parametrize("square", ["pad", "squash"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (700, 2)])
def test_an_image_of_any_shape_becomes_square(tmp_path, pixels, square, shape):
    Image.new("RGB", shape, (9, 9, 9)).save(tmp_path / "a.png")
    crop = Crop(8, square=square)
    for each in (crop, replace(crop, views=20, area=(0.08, 1))):
        assert pixels(open_images(tmp_path), each).unique().tolist() == [9]


@pytest.mark.parametrize("square, share", [("crop", 0), ("pad", 1), ("squash", 1)])
def test_large_training_crops_reach_the_end_of_a_strip(tmp_path, pixels, square, share):
    strip(24, 120).save(tmp_path / "a.png")
    views = pixels(open_images(tmp_path), Crop(32, 50, (0.95, 1), square=square))
    assert (views[:, 0, 2].amin((1, 2)) < 80).float().mean() == share


def test_fixed_crops_are_decoded_once_for_all_epochs(tmp_path):
    for number in range(5):
        strip(24, 60, seed=number).save(tmp_path / f"{number}.png")
    crop, order = Crop(16, 2, square="pad", further=(Crop(8, 3),)), torch.tensor([4, 0, 2])
    images, cpu = open_images(tmp_path), torch.device("cpu")
    with closing(images.source(crop, cpu, 0)) as source:
        expected = list(source.batches(order, 2, 0))
    with closing(images.source(replace(crop, every_epoch=True), cpu, 0)) as source:
        next(source.batches(order[:1], 1, 0))
        for path in tmp_path.glob("*.png"):
            path.unlink()
        torch.testing.assert_close(list(source.batches(order, 2, 1)), expected, rtol=0, atol=0)


def test_only_the_papers_recipes_crop():
    expected = dict(imagenet_lt="crop", cifar100_lt="crop", folder="squash", specimens="pad")
    assert {name: load_config(f"simclr_{name}")["augment"]["square"] for name in expected} == expected


def test_a_users_folder_is_kept_whole_unless_the_recipe_asks_for_a_crop():
    own = Overrides(options={"data.type": "folder"})
    expected = dict(imagenet_lt="crop", places_lt="crop", cifar100_lt="squash", plankton_cpu="pad")
    assert {name: load_config(f"simclr_{name}", own)["augment"]["square"] for name in expected} == expected


@pytest.fixture
def strips(tmp_path):
    for number in range(45):
        (folder := tmp_path / "images" / "rgb"[number % 3]).mkdir(parents=True, exist_ok=True)
        shape = (24, 120) if number % 5 else (120, 24)
        strip(*shape, number % 3, number % 2, number).save(folder / f"{number}.png")
    return tmp_path / "images"


@pytest.mark.parametrize("recipe", ["folder", "specimens"])
def test_a_run_its_predictions_and_its_export_see_the_ends(strips, tmp_path, recipe):
    run = tmp_path / "run"
    record = ltssl.train(
        f"bcl_{recipe}", work_dir=run, data_root=strips, epochs=1, batch_size=12, cfg_options=OPTIONS
    )
    assert record["metrics"]["logistic"]["avg"] > 85
    exported = ltssl.export(run, classifier=True)
    network, transform, _ = ltssl.load_classifier(exported)
    for source in (run, exported):
        table = ltssl.predict(source, strips)
        assert (table["label"] == table["path"].str[0]).mean() > 0.85
        with torch.no_grad():
            logits = network(torch.stack([transform(Image.open(strips / name)) for name in table["path"]]))
        np.testing.assert_allclose(logits.softmax(1).amax(1), table["confidence"], atol=0.03)


def test_a_crop_that_halves_a_users_images_is_told(strips, cli):
    keys = ["data.type=folder", "backbone=test_resnet", "augment.size=32", "evaluation.probe.epochs=1"]
    flags = "--data-root", strips, "--cfg-options", *keys, "runtime.workers=0"
    for command in (
        ("evaluate", "untrained", "--config", "simclr_imagenet_lt"),
        ("train", "simclr_imagenet_lt", "--epochs", 1, "--batch-size", 12),
    ):
        said = cli(*command, *flags)
        assert (said.out + said.err).count("cuts over half the length from about 100%") == 1


def test_cached_features_of_one_squaring_do_not_serve_another(strips):
    def embed(square):
        torch.manual_seed(0)
        network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 8 * 8, 4))
        config = load_config(
            "simclr_folder", Overrides(options={"augment.size": 8, "augment.square": square})
        )
        return embedder_for(config, network)(network, open_images(strips))

    cropped, padded, squashed = map(embed, ("crop", "pad", "squash"))
    assert not (cropped.allclose(padded) or padded.allclose(squashed) or squashed.allclose(cropped))
