import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from ltssl.data import ArraySet, Crop
from ltssl.errors import UserError
from ltssl.registry import DATASETS, entries


def noise(count):
    return np.random.default_rng(0).integers(0, 256, (count, 3, 4, 4), dtype=np.uint8)


def test_batches_follow_the_order():
    images, order = noise(7), torch.tensor([6, 0, 3, 5, 1])
    batches = list(ArraySet(images).source(Crop(2), torch.device("cpu"), 0).batches(order, 2, 0))
    assert [index.tolist() for _, index in batches] == [[6, 0], [3, 5], [1]]
    assert np.array_equal(torch.cat([x for x, _ in batches]), images[order.numpy()])


def test_a_fingerprint_covers_pixels_and_labels_but_not_order():
    images = noise(3)
    original = ArraySet(images.copy(), [0, 1, 2])
    assert original.subset([2, 0, 1]).fingerprint() == original.fingerprint()
    others = [ArraySet(images, [1, 0, 2]), ArraySet(images), original.subset([0, 1, 2, 2])]
    prints = {other.fingerprint() for other in [original, *others]}
    images[1, 1, 1, 1] ^= 1
    assert len(prints | {ArraySet(images, [0, 1, 2]).fingerprint()}) == 5


def test_wrong_arrays_are_refused():
    for images in (noise(2) / 255, noise(2).transpose(0, 2, 3, 1)):
        with pytest.raises(UserError, match=r"uint8 images of shape \[n,3,H,W\]"):
            ArraySet(images)
    with pytest.raises(UserError, match="one class number per image"):
        ArraySet(noise(2), [0])


def test_digits(load):
    splits = load("digits_lt")
    described = json.loads(json.dumps(splits.describe()))
    assert described["sizes"] == {"train": 486, "probe": 50, "test": 500}
    assert described["class_counts"] == [120, 92, 71, 55, 43, 33, 25, 20, 15, 12]
    assert splits.train.images.shape == (486, 3, 16, 16)
    seen = {image.numpy().tobytes() for part in (splits.train, splits.probe) for image in part.images}
    assert not any(image.numpy().tobytes() in seen for image in splits.test.images)
    # The records in benchmarks/results were measured on these images.
    assert list(described["fingerprints"].values()) == [
        "c24a7ce62abf0851",
        "80215a7ec33267b1",
        "5f29e1faa5798578",
    ]


def test_only_the_split_seed_chooses_the_images(load):
    prints = []
    for training_seed, split_seed in [(1, 0), (2, 0), (1, 1)]:
        torch.manual_seed(training_seed)
        np.random.seed(training_seed)
        prints.append(load("digits_lt", split_seed=split_seed).describe()["fingerprints"])
    assert prints[0] == prints[1]
    assert prints[0]["train"] != prints[2]["train"] and prints[0]["test"] == prints[2]["test"]


@pytest.mark.parametrize("name, ratio", [("digits_lt", 121), ("cifar100_lt", 501), ("cifar10_lt", 0.01)])
def test_an_impossible_ratio_is_refused_before_any_file_is_read(name, ratio):
    with pytest.raises(UserError, match="data.imbalance_ratio"):
        DATASETS.get(name)(imbalance_ratio=ratio)


def test_a_given_root_without_data_is_an_error_for_every_data_set(load, tmp_path):
    (tmp_path / "notes.txt").touch()
    for name, entry in entries(DATASETS).items():
        if name != "digits_lt" and entry.__module__.startswith("ltssl."):
            with pytest.raises(UserError, match="nowhere does not (exist|hold).* --data-root"):
                load(name, root=tmp_path / "nowhere")
            with pytest.raises(UserError, match=f"(holds notes.txt|does not hold {name}).* --data-root"):
                load(name, root=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_heavy_libraries_are_imported_late():
    code = "import sys, ltssl.data; print(*{'torchvision', 'sklearn', 'pyarrow.parquet'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
