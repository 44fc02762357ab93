import numpy as np
import pytest
import trees
from scipy.io import savemat
from torchvision.datasets import STL10

from ltssl.errors import UserError

PARTS = {"train": [0, 0, 1, 1, 2], "test": [2, 1, 0]}
SAMPLES = [(part, label, f"C{label}_{part}{row}") for part in PARTS for row, label in enumerate(PARTS[part])]


def text(path, lines):
    trees.write(path, "".join(f"{line}\n" for line in lines).encode())


def images(folder):
    for row, (part, label, name) in enumerate(SAMPLES):
        trees.write(folder(part) / f"{name}.jpg", trees.paint(label, row))


def cub200(base):
    images(lambda _: base / "images")
    rows = list(enumerate(SAMPLES, 1))
    text(base / "images.txt", (f"{row} {name}.jpg" for row, (_, _, name) in rows))
    text(base / "image_class_labels.txt", (f"{row} {label + 1}" for row, (_, label, _) in rows))
    text(base / "train_test_split.txt", (f"{row} {int(part == 'train')}" for row, (part, _, _) in rows))
    text(base / "classes.txt", ["1 C0", "2 C1", "3 C2"])


def stanford_cars(base):
    images(lambda part: base / f"cars_{part}")
    (base / "devkit").mkdir()
    savemat(base / "devkit/cars_meta.mat", {"class_names": np.array(["C0", "C1", "C2"], object)})
    for wanted, file in (
        ("train", "devkit/cars_train_annos.mat"),
        ("test", "cars_test_annos_withlabels.mat"),
    ):
        rows = [(label + 1, f"{name}.jpg") for part, label, name in SAMPLES if part == wanted]
        savemat(base / file, {"annotations": np.array(rows, [("class", object), ("fname", object)])})


def oxford_pets(base):
    images(lambda _: base / "images")
    for wanted, file in (("train", "trainval"), ("test", "test")):
        lines = (f"{name} {label + 1} 1 1" for part, label, name in SAMPLES if part == wanted)
        text(base / f"annotations/{file}.txt", lines)


def aircraft(base):
    images(lambda _: base / "data/images")
    text(base / "data/variants.txt", ["C0", "C1", "C2"])
    for wanted, file in (("train", "trainval"), ("test", "test")):
        lines = (f"{name} C{label}" for part, label, name in SAMPLES if part == wanted)
        text(base / f"data/images_variant_{file}.txt", lines)


@pytest.mark.parametrize(
    "build, folder",
    [
        (cub200, "CUB_200_2011"),
        (stanford_cars, "stanford_cars"),
        (oxford_pets, "oxford-iiit-pet"),
        (aircraft, "fgvc-aircraft-2013b"),
    ],
)
def test_published_layouts(load, check_labels, tmp_path, build, folder):
    build(tmp_path / folder)
    splits = load(build.__name__, root=tmp_path)
    check_labels(splits)
    assert splits.class_names == ["C0", "C1", "C2"]
    assert (splits.train.labels.tolist(), splits.test.labels.tolist()) == (PARTS["train"], PARTS["test"])
    assert load(build.__name__, root=tmp_path / folder).describe() == splits.describe()
    next(tmp_path.rglob("C1_test1.jpg")).unlink()
    with pytest.raises(UserError, match="1 of the 3 images"):
        load(build.__name__, root=tmp_path)
    (tmp_path / "bare" / folder).mkdir(parents=True)
    with pytest.raises(UserError, match=f"Cannot read .*{folder}.*It should hold"):
        load(build.__name__, root=tmp_path / "bare")


def test_stl10(load, tmp_path, monkeypatch):
    base, pixels = (
        tmp_path / "stl10_binary",
        np.random.default_rng(0).integers(0, 256, (5, 3, 96, 96), "uint8"),
    )
    text(base / "class_names.txt", "abc")
    for part, labels in PARTS.items():
        trees.write(base / f"{part}_X.bin", pixels[: len(labels)].transpose(0, 1, 3, 2).tobytes())
        trees.write(base / f"{part}_y.bin", bytes(label + 1 for label in labels))
    with pytest.raises(UserError, match="missing or damaged"):
        load("stl10", root=tmp_path)
    monkeypatch.setattr(STL10, "_check_integrity", lambda _: True)
    splits = load("stl10", root=tmp_path)
    assert np.array_equal(splits.train.images, pixels) and splits.test.labels.tolist() == PARTS["test"]
