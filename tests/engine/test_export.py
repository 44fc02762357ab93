import json
from pathlib import Path

import numpy as np
import pytest
import timm
import tiny
import torch
import trees
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import ltssl
from ltssl.data.loading import load_splits


def test_features_equal_the_runs(cli, finished):
    cli("export", finished, "--out", "out/backbone.safetensors")
    backbone, transform = ltssl.load_backbone("out/backbone.safetensors")
    test = load_splits({"type": "digits_lt"}).test
    images = [Image.fromarray(image.permute(1, 2, 0).numpy()) for image in test.images]
    with torch.no_grad():
        features = backbone(torch.stack([transform(image) for image in images]))
    tiny.assert_same_features(features, np.load(finished / "embedding.npz")["features"])


def test_timm_alone_loads_it(cli, tmp_path):
    tree = trees.folder(tmp_path / "mine")
    options = {"augment.size": 32, "backbone": "resnet10t", "evaluation.probe.epochs": 1}
    ltssl.train(
        "simclr_folder", work_dir="run", data_root=tree.root, epochs=1, batch_size=8, cfg_options=options
    )
    path = ltssl.export("run")
    with safe_open(path, "pt") as file:
        about = json.loads(file.metadata()["ltssl-backbone"])
    model = timm.create_model(**about["timm"], checkpoint_path=str(path)).eval()
    transform = ltssl.load_backbone(path)[1]
    with torch.no_grad():
        features = model(
            torch.stack([transform(Image.open(file)) for file in sorted(tree.root.glob("val/*/*"))])
        )
    expected = torch.from_numpy(np.load("run/embedding.npz")["features"])
    assert (features - expected).norm() < 0.02 * expected.norm()  # Pillow rounds a resize otherwise
    assert str(tmp_path) not in json.dumps(about)


def test_an_export_starts_a_run_and_is_evaluated(cli, finished):
    import tiny

    cli("export", finished, "--out", "b.safetensors")
    again = ltssl.evaluate("b.safetensors", config=tiny.CONFIG)
    assert again["metrics"]["knn"] == ltssl.evaluate(finished)["metrics"]["knn"]
    record = ltssl.train(tiny.CONFIG, epochs=1, cfg_options={"backbone.checkpoint": "b.safetensors"})
    assert record["config"]["backbone"]["checkpoint"] == again["config"]["backbone"]["checkpoint"]


def test_mistakes(cli, finished):
    assert (
        "checkpoint.safetensors"
        in cli("export", finished, "--out", finished / "checkpoint.pth", status=1).err
    )
    assert "holds no checkpoint.pth" in cli("export", ".", status=1).err
    tensors = load_file(ltssl.export(finished, "b.safetensors"))
    save_file(tensors, "foreign.safetensors")
    save_file(tensors, "newer.safetensors", {"ltssl-backbone": '{"version": 99}'})
    Path("cut.safetensors").write_bytes(Path("b.safetensors").read_bytes()[:100])
    for name, said in (("foreign", "not written by"), ("newer", "version 99"), ("cut", "damaged")):
        with pytest.raises(ltssl.UserError, match=said):
            ltssl.load_backbone(f"{name}.safetensors")


def test_the_transform_turns_and_flattens_as_training_does(cli, finished):
    transform = ltssl.load_backbone(ltssl.export(finished, "b.safetensors"))[1]
    upright = Image.fromarray(np.random.default_rng(0).integers(256, size=(16, 16, 3), dtype=np.uint8))
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save("sideways.png", exif=exif)
    assert torch.equal(transform(Image.open("sideways.png")), transform(upright))
    assert torch.equal(transform(Image.new("RGBA", (16, 16))), transform(Image.new("RGB", (16, 16), "white")))
