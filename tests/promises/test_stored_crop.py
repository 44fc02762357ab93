"""A user's folder used to be cropped and is now squashed. What a release stored keeps its crop."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny
from PIL import Image
from promises.stored import make

import ltssl
from ltssl.config import Overrides, load_config
from ltssl.formats.checkpoint import read_checkpoint


@pytest.fixture(params=["1a990d0", "5e2394c", "66a2dc6"])
def old(request, cli):
    """A finished cell of a sweep in `sweep`, beside its images. `stopped` is the same run after an epoch."""
    make.write_inputs()
    (cell,) = (make.HERE / request.param).glob("sweep/simclr_folder-*")
    shutil.copytree(make.HERE / request.param / "stopped_own_images", "stopped")
    return shutil.copytree(cell, Path("sweep", cell.name)) / "seed0"


def sweep(**options):
    (done,) = ltssl.sweep(dict(config=make.OWN_IMAGES, options=options), work_dir="sweep")
    assert done.error is None
    return done


def test_features_and_exports_show_only_the_centre(old):
    Path("strips").mkdir()
    for end in (0, 255):
        pixels = np.full((20, 100, 3), end, np.uint8)
        pixels[:, 30:70] = np.random.default_rng(0).integers(0, 256, (20, 40, 3))
        Image.fromarray(pixels).save(f"strips/{end}.png")
    for source in (old, old / "backbone.safetensors"):
        tiny.assert_same_features(*ltssl.features(source, images="strips")[0])
    for export in (old / "backbone.safetensors", ltssl.export(old, "new.safetensors")):
        dark, light = map(ltssl.load_backbone(export)[1], map(Image.open, Path("strips").iterdir()))
        assert dark.equal(light)


def test_its_config_repeats_the_crop(old):
    file = tiny.write("config.py", read_checkpoint(old / "checkpoint.pth")["config"], custom_imports=None)
    for source in (file, old / "result.json"):
        assert load_config(source, Overrides("images", seed=1))["augment"]["square"] == "crop"


@pytest.mark.parametrize("old", ["66a2dc6"], indirect=True)
def test_a_sweep_keeps_a_resumed_cell_until_another_squaring_is_asked_for(old):
    shutil.rmtree(old)
    shutil.copytree("stopped", old)
    resumed = sweep()
    assert (resumed.cell.path, resumed.cell.config["augment"]["square"]) == (old, "crop")
    assert sweep().skipped
    (old / "checkpoint.pth").unlink()
    assert sweep().skipped
    assert sweep(**{"augment.square": "squash"}).records[0]["config"]["augment"]["square"] == "squash"
