"""Writes a release's stored files. Run it with that release's Python: `python make.py COMMIT`.

The tests import the same settings, to repeat each command with today's code.
"""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

import ltssl

HERE = Path(__file__).absolute().parent
SMALL = dict(
    epochs=2,
    backbone=dict(type="cifar_resnet", layers=(1, 1, 1, 1), channels=(4, 4, 4, 4)),
    evaluation=dict(probe=dict(epochs=10)),
    runtime=dict(precision="fp32", device="cpu", workers=0, checkpoint_every=1),
)
DIGITS = SMALL | dict(recipe="digits_lt", batch_size=32, data=dict(subsample=0.25))
OWN_CODE = DIGITS | dict(method="dcl", plugins=["closer"], custom_imports=dict(imports=["parts"]))
OWN_IMAGES = SMALL | dict(recipe="folder", batch_size=8, augment=dict(size=16), data=dict(root="images"))
FEW_LABELS = OWN_IMAGES | dict(data=dict(root="scans"))


def suite(release):
    """A built-in of each release, a user's components, and a user's images."""
    later = release != "1a990d0"
    parts = [
        dict(config=DIGITS, methods=["simclr"], plugins=["s2la"], protocols=["standardized"]),
        dict(config=OWN_CODE, protocols=["centroids"] * later),
        dict(config=OWN_IMAGES),
        *[dict(config=DIGITS, methods=["swav"])] * later,
    ]
    return dict(custom_imports=dict(imports=["parts"]), parts=parts)


def write_inputs():
    """In the current folder. The images are uncompressed, so that their sizes are the same everywhere."""
    shutil.copy(HERE / "user_code.py", "parts.py")
    for label, count in enumerate((20, 13, 7)):
        Path(f"images/c{label}").mkdir(parents=True)
        for n in range(count):
            pixels = np.random.RandomState(100 * label + n).randint(0, 120, (20, 20, 3)) + 60 * label
            Image.fromarray(pixels.astype("uint8")).save(f"images/c{label}/{n}.bmp")


def write_scans():
    """A table with groups, images with no label, and two spellings that 66a2dc6 took for one class."""
    Path("scans").mkdir()
    labels = ["red_fox"] * 14 + ["Red fox"] * 6 + ["deer"] * 14 + ["owl"] * 8 + ["tbd"] * 4 + [""] * 6
    rows = ["image,label,patient_id"]
    for n, label in enumerate(labels):
        pixels = np.random.RandomState(n).randint(0, 120, (20, 20, 3)) + 15 * len(label)
        Image.fromarray(pixels.astype("uint8")).save(f"scans/{n}.bmp")
        rows.append(f"{n}.bmp,{label},p{n // 2}")
    Path("scans/labels.csv").write_text("\n".join(rows) + "\n")


def train_one_epoch(config, folder):
    def replace_and_stop(source, target, replace=os.replace):
        replace(source, target)
        if Path(target).name == "checkpoint.pth":
            raise SystemExit

    with suppress(SystemExit), mock.patch("os.replace", replace_and_stop):
        ltssl.train(config, work_dir=folder)


def main(release):
    # Checkpoints hold the path of their images, so the work is done in a folder that says nothing.
    (scratch := Path("/tmp/ltssl-stored", release)).mkdir(parents=True)
    os.chdir(scratch)
    write_inputs()
    cells = {
        done.cell.config["name"]: done.cell.path for done in ltssl.sweep(suite(release), work_dir="out/sweep")
    }
    train_one_epoch(OWN_CODE, "out/stopped_own_code")
    train_one_epoch(OWN_IMAGES, "out/stopped_own_images")
    ltssl.export(cells["simclr_folder"])
    if hasattr(ltssl, "predict"):
        ltssl.export(cells["simclr_folder"], classifier=True)
        write_scans()
        ltssl.train(FEW_LABELS, work_dir="out/few_labels")
        train_one_epoch(FEW_LABELS, "out/stopped_few_labels")
        ltssl.predict("out/few_labels", "scans").to_csv("out/few_labels_predicted.csv", index=False)
    for name, path in cells.items():
        if name != "simclr_folder":  # a finished cell needs only its records
            (path / "checkpoint.pth").unlink()
            (path / "embedding.npz").unlink()
            for file in path.rglob("*.*.*"):  # predictions and classifiers
                file.unlink()
    shutil.copytree("out", HERE / release, ignore=shutil.ignore_patterns(".*", "*.log", "config.py", "20*"))
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main(sys.argv[1])
