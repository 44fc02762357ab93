"""No image lands in the wrong part or class, and the user is told what was read."""

import itertools

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import trees
from PIL import Image

from ltssl.data import ArraySet, Splits, report
from ltssl.data.layout.words import split_of
from ltssl.data.loading import load_splits
from ltssl.data.reporting import overview
from ltssl.errors import UserError

SERIALS = itertools.count()


def fill(root, **folders):
    """`count` images of each class in each folder, where `*` in its path stands for the class."""
    for pattern, count in folders.items():
        for label, row in itertools.product(range(3), range(count)):
            folder = pattern.replace("*", "abc"[label])
            trees.write(root / folder / f"{label}{row}.jpg", trees.paint(label, next(SERIALS)))


def shards(root, **files):
    for name, count in files.items():
        samples = [(label, trees.paint(label, next(SERIALS))) for label in range(3) for _ in range(count)]
        trees.parquet(root / f"{name}.parquet", samples, list("abc"))


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training", "testing"),
        ("seg_train", "seg_test"),
        ("TrainSet", "TestSet"),
        ("train", "eval"),
        ("train_val", "test"),
        ("train-images", "Validation data"),
        ("train_test_split/train", "train_test_split/test"),
    ],
)
def test_folders_and_parquet_share_the_words(load, check_labels, tmp_path, train, test):
    fill(tmp_path / "files", **{f"{train}/*": 4, f"{test}/*": 2})
    shards(tmp_path / "hub", **{f"{train}-0-of-1": 4, f"{test}-0-of-1": 2})
    for root in ("files", "hub"):
        splits = load("folder", root=tmp_path / root)
        check_labels(splits)
        assert (splits.class_counts, len(splits.test), splits.findings.warnings) == ([4, 4, 4], 6, [])


@pytest.mark.parametrize("name", ["contest", "trainee", "values", "terrain/x.parquet", "devil"])
def test_a_part_is_a_whole_word(name):
    assert not split_of(name)


def test_doubled_folders_and_an_unlabelled_part(load, check_labels, tmp_path):
    fill(tmp_path, **{"seg_train/seg_train/*": 4, "seg_test/seg_test/*": 2, "seg_pred/seg_pred": 1})
    splits = load("folder", root=tmp_path)
    check_labels(splits)
    assert (
        len(splits.test) == 6
        and "Ignored: images in no split (seg_pred/seg_pred/00.jpg" in report(splits).text
    )


def test_classes_that_only_sound_like_parts(load, tmp_path):
    fill(tmp_path, bullet_train=2, test_tube=2)
    assert load("folder", root=tmp_path).class_names == ["bullet_train", "test_tube"]
    fill(tmp_path, heron=2)
    assert load("folder", root=tmp_path).class_names == ["bullet_train", "heron", "test_tube"]


def test_keys_choose_the_parts(load, tmp_path):
    fill(tmp_path / "files", **{"train/*": 5, "test_a/*": 2, "test_b/*": 3})
    with pytest.raises(
        UserError, match="several test splits: test_a/, test_b/. Choose with `data.test_part`"
    ):
        load("folder", root=tmp_path / "files")
    assert len(load("folder", root=tmp_path / "files", test_part="test_b").test) == 9
    assert len(load("folder", root=tmp_path / "files", test_part=False).train) == 12
    assert len(load("folder", root=tmp_path / "files", train_part="test_b", test_part="test_a").train) == 9
    with pytest.raises(UserError, match="Did you mean 'test_b'"):
        load("folder", root=tmp_path / "files", test_part="testb")
    shards(tmp_path / "hub", train_test=5, extra=2)
    with pytest.raises(UserError, match="which parquet files .* are for training.*data.train_part"):
        load("folder", root=tmp_path / "hub")
    splits = load("folder", root=tmp_path / "hub", train_part="train*", test_part="extra.parquet")
    assert (len(splits.train), len(splits.test)) == (15, 6)


def test_unused_shards_are_named(load, tmp_path):
    shards(tmp_path, train=4, test=1, **{"eval-0": 2, "extra": 1})
    told = report(load("folder", root=tmp_path)).text
    assert "other files (extra.parquet; 1 in all)" in told and "images in no split" in told


def test_nested_folders_need_a_level(load, check_labels, tmp_path):
    fill(tmp_path, **{"photo/*": 3, "sketch/*": 2})
    with pytest.raises(UserError, match="could be of the class photo or a"):
        load("folder", root=tmp_path)
    assert load("folder", root=tmp_path, class_level=1).class_names == ["photo", "sketch"]
    for level in (2, -1):
        splits = load("folder", root=tmp_path, class_level=level)
        check_labels(splits)
        assert splits.class_counts == [4, 4, 4]
    with pytest.raises(UserError, match="no image lies that deep"):
        load("folder", root=tmp_path, class_level=3)


def test_stray_tables_and_an_unlabelled_part_block_nothing(load, tmp_path):
    fill(tmp_path, **{"train/*/images": 5, "val/images": 1})
    clean = load("folder", root=tmp_path)
    assert clean.class_counts == [4, 4, 4] and clean.findings.warnings == []
    pq.write_table(pa.table({"key": ["a/0.png"], "md5": [b"1234"]}), tmp_path / "00000.parquet")
    trees.write(tmp_path / "labels.txt", b"a\nb\nc\n")
    trees.write(tmp_path / "classes.csv", b"id,label\n0,a\n1,b\n2,c\n")
    trees.write(tmp_path / "predictions.csv", b"path,label\ntrain/a/images/00.jpg,c\n")
    trees.write(tmp_path / "README.txt", b"Hello")
    splits = load("folder", root=tmp_path)
    assert splits.describe() == clean.describe()
    assert "Ignored: other files (00000.parquet, README.txt" in report(splits).text


def test_parquet_labels_that_are_withheld(load, tmp_path):
    images = [trees.paint(0, row) for row in range(12)]
    pq.write_table(pa.table({"image": images[2:], "species": list("ab") * 5}), tmp_path / "train.parquet")
    pq.write_table(pa.table({"image": images[:2]}), tmp_path / "test.parquet")
    assert load("folder", root=tmp_path).class_counts == [4, 4]


def test_overlap_in_a_registered_data_set_is_reported():
    images = ArraySet(np.arange(4, dtype=np.uint8).repeat(12).reshape(4, 3, 2, 2), [0, 1, 0, 1])
    own = Splits("own", images.subset([0, 1]), images.subset([1, 2]), images.subset([2, 3]), ["a", "b"], {})
    assert "1 of the 2 test images are also probe images" in overview(own)[1][0]


@pytest.mark.parametrize("parquet", [False, True])
def test_one_bit_depth_is_taken_from_the_values(load, pixels, tmp_path, parquet):
    for row, value in enumerate((4000, 160, 1600)):
        Image.fromarray(np.full((20, 20), value, np.uint16)).save(tmp_path / f"{row}.tif")
    if parquet:
        files = [(0, path.read_bytes()) for path in sorted(tmp_path.iterdir())]
        trees.parquet(tmp_path / "train.parquet", files, label=None)
    found, told = load("folder", root=tmp_path), load("folder", root=tmp_path, bit_depth=16)
    assert pixels(found.train)[0, :, 0, 0, 0].tolist() == [250, 10, 100] and pixels(told.train).max() == 15
    assert found.describe()["decode"] == told.describe()["decode"] + "; 12-bit values"
    assert found.describe()["reading"]["bit_depth"] == 12 and "Bit depth: 12" in report(found).text


def test_any_data_set_can_group_by_count():
    section = {"type": "digits_lt", "group_by": "count"}
    expected = {"many": [0], "medium": [1, 2, 3, 4, 5, 6, 7], "few": [8, 9]}
    assert load_splits(section).groups == load_splits(section | {"profile": "balanced"}).groups == expected


def test_a_ratio_that_rounding_moves_is_said():
    section = {"type": "digits_lt", "imbalance_ratio": 20}
    assert load_splits(section).findings.warnings == []
    assert "ratio is 32, not 20" in load_splits(section | {"subsample": 0.27}).findings.warnings[0]


def listing(root, name, pattern, label, heading=""):
    paths = sorted(path.relative_to(root) for path in root.glob(pattern))
    (root / name).write_text(heading + "".join(f"{path}{label(path)}\n" for path in paths))
    return root / name


def test_numbers_in_a_list_meet_numbered_folders(load, tmp_path):
    for part, folder, row in itertools.product(("train", "test"), ("01", "02", "03"), range(2)):
        trees.write(tmp_path / part / folder / f"{row}.jpg", trees.paint(0, next(SERIALS)))
    from_zero = listing(tmp_path, "a.txt", "train/*/*", lambda path: f" {int(path.parent.name) - 1}")
    splits = load("folder", root=tmp_path, train_list=from_zero, test_part="test")
    assert splits.test.labels.tolist() == [0, 0, 1, 1, 2, 2]
    (tmp_path / "b.txt").write_text("test/03/0.jpg 03\n")
    assert load("folder", root=tmp_path, test_list=tmp_path / "b.txt").test.labels.tolist() == [2]


def test_one_list_of_both_parts(load, tmp_path):
    fill(tmp_path, train=4, test=2)
    file = listing(tmp_path, "labels.csv", "*/*.jpg", lambda path: f",{path.name[0]}", "path,label\n")
    for keys in ({}, {"train_list": file}, {"train_list": file, "test_part": "test"}):
        splits = load("folder", root=tmp_path, **keys)
        assert splits.class_counts == [4, 4, 4] and len(splits.test) == 6


def test_a_first_row_without_a_label_is_no_heading(load, tmp_path):
    fill(tmp_path, images=3)
    listing(tmp_path, "a.csv", "images/*", lambda p: f",{p.name[0]}" * (p.stem != "00"), "path,label\n")
    assert load("folder", root=tmp_path).findings.counts["unlabelled"] == 1


def test_metadata_outlives_a_removed_image_and_withheld_labels(load, tmp_path):
    fill(tmp_path, train=4, test=2)
    for part in (tmp_path / "train", tmp_path / "test"):
        listing(
            part, "metadata.csv", "*.jpg", lambda p: f",{-1 if p.stem == '21' else p.name[0]}", "file,label\n"
        )
    before = load("folder", root=tmp_path)
    (tmp_path / "test/00.jpg").unlink()
    after = load("folder", root=tmp_path)
    assert after.train.fingerprint() == before.train.fingerprint() and after.class_counts == [4, 4, 3]
    assert len(after.test) == 4 and "image is missing (00.jpg; 1 in all)" in report(after).text
