import hashlib
import io
import pickle
import shutil
import tarfile

import numpy as np
import pytest
import trees
from PIL import Image
from torchvision.datasets import CIFAR10

from ltssl.data import report
from ltssl.errors import UserError

NAMES = [*"abcdefghi", "train"]
LABELS = {"train": list(range(10)) * 8, "test": list(range(10))}
PIXELS = {
    part: np.random.default_rng(len(labels)).integers(0, 256, (len(labels), 3, 32, 32), dtype=np.uint8)
    for part, labels in LABELS.items()
}


def encoded(part):
    for label, image in zip(LABELS[part], PIXELS[part], strict=True):
        file = io.BytesIO()
        Image.fromarray(image.transpose(1, 2, 0)).save(file, "PNG")
        yield label, file.getvalue()


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """A small archive in the original format, unpacked beside itself, that torchvision accepts."""
    folder = tmp_path / "original" / CIFAR10.base_folder

    def save(name, content):
        return hashlib.md5(trees.write(folder / name, pickle.dumps(content)).read_bytes()).hexdigest()

    for part, name in (("train", "data_batch_1"), ("test", "test_batch")):
        batch = {"data": PIXELS[part].reshape(-1, 3072), "labels": LABELS[part]}
        monkeypatch.setattr(CIFAR10, f"{part}_list", [[name, save(name, batch)]])
    monkeypatch.setitem(CIFAR10.meta, "md5", save("batches.meta", {"label_names": NAMES}))
    path = folder.with_name(CIFAR10.filename)
    with tarfile.open(path, "w:gz") as tar:
        tar.add(folder, folder.name)
    monkeypatch.setattr(CIFAR10, "tgz_md5", hashlib.md5(path.read_bytes()).hexdigest())
    return path


def test_every_form_gives_the_same_images(load, archive, tmp_path):
    trees.write(tmp_path / "packed" / archive.name, archive.read_bytes())
    for part in LABELS:
        trees.parquet(tmp_path / f"hub/plain_text/{part}-0.parquet", list(encoded(part)), NAMES, image="img")
        for row, (label, content) in enumerate(encoded(part)):
            trees.write(tmp_path / f"folders/{part}/{NAMES[label]}/{row:03d}.png", content)
    roots = ["original", f"original/{CIFAR10.base_folder}", "packed", "hub", "folders"]
    loaded = [load("cifar10_lt", root=tmp_path / root, imbalance_ratio=4) for root in roots]
    for splits in loaded:
        assert splits.describe() == loaded[0].describe() and splits.class_names == NAMES
        assert splits.train.images.equal(loaded[0].train.images)
        assert (splits.class_counts[0], splits.class_counts[-1], len(splits.probe)) == (8, 2, 80)
        assert np.array_equal(splits.test.images, PIXELS["test"])
    assert len(list((tmp_path / "packed").iterdir())) == 1


def test_only_the_default_folder_downloads(load, archive, sandbox, monkeypatch):
    with pytest.raises(UserError, match=r"download failed \(offline\). Save https.*tar.gz in that folder"):
        load("cifar10_lt")
    trees.write(sandbox / "data/cifar10" / archive.name, b"half a download")
    monkeypatch.setattr("torchvision.datasets.utils._get_redirect_url", lambda url, **_: url)
    monkeypatch.setattr("torchvision.datasets.utils._urlretrieve", lambda _, to: shutil.copy(archive, to))
    assert np.array_equal(load("cifar10_lt", imbalance_ratio=2).probe.images, PIXELS["train"])


def test_damaged_archives_are_named(load, archive, tmp_path):
    trees.write(tmp_path / "packed" / archive.name, archive.read_bytes()[:999])
    with pytest.raises(UserError, match="tar.gz is incomplete or damaged"):
        load("cifar10_lt", root=tmp_path / "packed")
    (archive.parent / CIFAR10.base_folder / "test_batch").write_bytes(b"")
    with pytest.raises(UserError, match="batches-py is incomplete or damaged"):
        load("cifar10_lt", root=archive.parent)


def test_other_images_are_refused(load, tmp_path):
    trees.folder(tmp_path, "train_test", counts=[1] * 10)
    with pytest.raises(UserError, match="holds 10 classes, and CIFAR-100 has 100"):
        load("cifar100_lt", root=tmp_path)
    with pytest.raises(UserError, match="is 56x44 pixels"):
        load("cifar10_lt", root=tmp_path)


def test_a_second_load_reads_nothing(load, tmp_path):
    for part in LABELS:
        trees.parquet(tmp_path / f"{part}.parquet", list(encoded(part)), NAMES)
    first = load("cifar10_lt", root=tmp_path, imbalance_ratio=2).describe()
    (tmp_path / "train.parquet").unlink()
    assert load("cifar10_lt", root=tmp_path, imbalance_ratio=2).describe() == first


def test_real_cifar100(load, real):
    splits = load("cifar100_lt", root=real("cifar100"), probe_shots=100)
    assert splits.describe()["sizes"] == {"train": 10_847, "probe": 10_000, "test": 10_000}
    assert splits.class_names[0] == "apple" and splits.groups["few"] == list(range(67, 100))
    assert "Train: 10,847 images" in report(splits, 0).text
    for ratio, total in ((50, 12_608), (10, 19_573)):
        assert (
            len(load("cifar100_lt", root=real("cifar100"), imbalance_ratio=ratio, probe_shots=1).train)
            == total
        )
