"""The field's index files and lists give their published counts."""

import gzip
import json
import shutil

import numpy as np
import pytest
import torch
import trees

from ltssl.data import ArraySet
from ltssl.data.datasets import cifar
from ltssl.data.loading import load_splits
from ltssl.errors import UserError


@pytest.fixture
def cached(real, sandbox):
    """The real files, where a download would have left them. Each is still verified."""
    (cache := sandbox / "cache/splits").mkdir(parents=True)
    for path in real("splits").rglob("*.npy"):
        shutil.copy(path, cache)
    for path in real("splits").glob("[iI]mageNet_100*.gz"):
        (cache / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    return cache


@pytest.fixture
def in_order(real, monkeypatch, tmp_path):
    """CIFAR with the original archive's labels, and each image's index in its pixels."""

    def read(root, classes, download):
        labels = np.load(real("splits") / f"cifar{classes}_train_labels_original_order.npy")
        pixels = torch.arange(50_000)[:, None] >> torch.tensor([0, 8, 16]) & 255
        pool = ArraySet(pixels.byte()[..., None, None], labels)
        return pool, pool.subset(np.arange(100)), list(map(str, range(classes)))

    monkeypatch.setattr(cifar, "_read", read)
    return lambda classes, **keys: load_splits(dict(type=f"cifar{classes}_lt", root=str(tmp_path), **keys))


def indices(part):
    return sorted((part.images[:, :, 0, 0].long() @ torch.tensor([1, 256, 65536])).tolist())


@pytest.mark.parametrize(("split", "head"), list(enumerate([7, 84, 99, 59, 5], 1)))
def test_cifar100(cached, in_order, split, head):
    splits = in_order(100, published_split=split, validation="list")
    counts = splits.class_counts
    assert (sum(counts), max(counts), min(counts), np.argmax(counts)) == (9754, 450, 4, head)
    assert head in splits.groups["many"] and splits.findings.warnings == []
    assert (len(splits.probe), len(splits.validation)) == (40_000, 5000)
    control = in_order(100, published_split=split, profile="balanced")
    assert control.class_counts == [97] * 100 and control.groups == splits.groups
    for shots, kind in ((4, "S_b"), (50, "test_50shot"), (100, "test_100shot")):
        probe = in_order(100, published_split=split, probe_shots=shots).probe
        assert indices(probe) == sorted(np.load(cached / f"cifar100_split{split}_{kind}.npy"))


@pytest.mark.parametrize("split", [1, 2, 3, 4, 5])
def test_cifar10(cached, in_order, split):
    splits = in_order(10, published_split=split)
    assert (len(splits.train), max(splits.class_counts), len(splits.probe)) == (11_165, 4500, 45_000)
    control = in_order(10, published_split=split, profile="balanced", probe_shots=45)
    assert (len(control.train), len(control.probe)) == (11_160, 450)


def test_local_index_files_need_no_download(real, in_order, tmp_path):
    folder = real("splits/sdclr")
    train = folder / "cifar100_imbSub_with_subsets/cifar100_split2_D_i.npy"
    lists = dict(train_list=str(train), probe_list=str(folder / "cifar100/cifar100_trainIdxList.npy"))
    assert indices(in_order(100, published_split=2, **lists).train) == sorted(np.load(train))
    with pytest.raises(UserError, match="Cannot download .*VITA-Group/SDCLR.*set `data.train_list`"):
        in_order(100, published_split=2)
    with pytest.raises(UserError, match="is not cifar100_split1_D_i.npy"):
        in_order(100, published_split=1, **lists)
    with pytest.raises(UserError, match="450 down to 4 images a class"):
        in_order(100, profile="balanced", **lists)
    np.save(tmp_path / "wrong.npy", [3, 50_000])
    with pytest.raises(UserError, match="whole numbers from 0 to 49,999"):
        in_order(100, train_list=str(tmp_path / "wrong.npy"))
    with pytest.raises(UserError, match="fix the training images"):
        in_order(100, published_split=1, imbalance_ratio=10)


def test_the_shuffled_parquet_is_refused_before_any_download(load, real):
    with pytest.raises(UserError, match="not in the order of the original CIFAR-100 archive"):
        load("cifar100_lt", root=real("cifar100"), published_split=1)


def test_imagenet100(load, cached, tmp_path, monkeypatch):
    monkeypatch.setattr("ltssl.data.readers.unpacked.require_files", lambda *_: None)
    (tmp_path / "train").mkdir()
    splits = load("imagenet100_lt", root=tmp_path, probe_shots=12)
    assert [len(part) for part in splits.parts.values()] == [12_205, 1200, 5000]
    assert (max(splits.class_counts), min(splits.class_counts)) == (1280, 6)
    assert [len(group) for group in splits.groups.values()] == [39, 48, 13]
    assert len(splits.listed_validation()) == 2000
    control = load("imagenet100_lt", root=tmp_path, probe_shots=12, profile="balanced")
    assert control.class_counts == [122] * 100 and control.groups == splits.groups
    for part in (control.train, control.probe, control.test):
        assert part.store.name(int(part.rows[7])).split("/")[1] == control.class_names[part.labels[7]]


def test_inaturalists_validation_list(load, real, tmp_path, monkeypatch):
    monkeypatch.setattr("ltssl.data.readers.unpacked.require_files", lambda *_: None)
    file = real("splits/iNaturalist18_val.txt.gz")
    splits = load("inaturalist2018", root=tmp_path, train_list=file, test_list=file)
    assert len(splits.test) == 24_426 and np.bincount(splits.test.labels).tolist() == [3] * 8142


def test_inaturalist_from_its_json_files(load, tmp_path):
    for part, counts in (("train", {10: 21, 9: 3}), ("val", {9: 3, 10: 3})):
        rows = [
            (kind, f"train_val2018/Aves/{kind}/{part}{n}.jpg") for kind in counts for n in range(counts[kind])
        ]
        for kind, name in rows:
            trees.write(tmp_path / name, trees.paint(kind, 0))
        images = [{"id": 7 * n, "file_name": name} for n, (_, name) in enumerate(rows)]
        notes = [{"image_id": 7 * n, "category_id": kind} for n, (kind, _) in enumerate(rows)]
        (tmp_path / f"{part}2018.json").write_text(json.dumps({"images": images, "annotations": notes[::-1]}))
    splits = load("inaturalist2018", root=tmp_path)
    assert (splits.class_names, splits.class_counts, splits.groups["few"]) == (["9", "10"], [3, 21], [0])
    assert len(splits.test) == 6 and splits.test.unreadable(0) == {}
    assert load("inaturalist2018", root=tmp_path / "train_val2018").describe() == splits.describe()
    (tmp_path / "val2018.json").write_text('{"images": [')
    with pytest.raises(UserError, match="val2018.json as iNaturalist's annotations"):
        load("inaturalist2018", root=tmp_path)
