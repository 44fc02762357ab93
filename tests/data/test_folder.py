import json
import shutil
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import trees
from PIL import Image

from ltssl.data import report
from ltssl.errors import UserError
from ltssl.plots.histogram import draw_histogram

SAMPLES = [(label, trees.paint(label, row)) for label in (0, 1, 2) for row in range(5)]
OTHERS = [(label, trees.paint(label, row)) for label in (0, 1, 2) for row in range(5, 10)]


@pytest.mark.parametrize("layout", ["train_val", "train_test", "parquet"])
def test_a_given_test_part_is_used(load, check_labels, tmp_path, layout):
    tree = trees.folder(tmp_path / "unpacked", layout)
    splits = load("folder", root=tree.root)
    check_labels(splits)
    assert splits.class_names == tree.class_names and splits.class_counts == [8, 5, 3, 2]
    assert len(splits.test) == 8 and splits.groups == {"many": [0, 1], "medium": [2], "few": [3]}
    assert load("folder", root=tmp_path).describe() | {"name": "folder:unpacked"} == splits.describe()
    assert str(tmp_path) not in json.dumps(splits.describe())
    cut = load("folder", root=tree.root, imbalance_ratio=8)
    assert cut.class_counts == [8, 4, 2, 1] and len(cut.probe) == 18


def test_class_folders_alone_give_a_seeded_test_part(load, check_labels, tmp_path):
    trees.folder(tmp_path, "classes", counts=(20, 2, 1))
    (tmp_path / "class 02").rename(tmp_path / "train")  # A class, as in CIFAR-100.
    splits = load("folder", root=tmp_path)
    check_labels(splits)
    assert splits.class_counts == [16, 1, 1] and np.bincount(splits.test.labels).tolist() == [4, 1]
    assert not set(splits.test.rows) & {*splits.train.rows, *splits.probe.rows}
    assert load("folder", root=tmp_path).describe() == splits.describe()
    assert load("folder", root=tmp_path, split_seed=1).test.fingerprint() != splits.test.fingerprint()
    assert "Classes with no test image: 1 (train)" in report(splits, 0).text


def test_an_unlabelled_test_part_gives_way_to_validation(load, tmp_path):
    trees.folder(tmp_path / "files")
    trees.write(tmp_path / "files/test/0.jpg", trees.paint(0, 0))
    assert len(load("folder", root=tmp_path / "files").test) == 8
    for part, samples in (("train", SAMPLES), ("validation", OTHERS[:7]), ("test", [(-1, b"")])):
        trees.parquet(tmp_path / f"hub/{part}/0000.parquet", samples, list("abc"))
    assert len(load("folder", root=tmp_path / "hub").test) == 7


@pytest.mark.parametrize("place", ["", "images", "train"])
def test_a_flat_folder_has_no_labels(load, tmp_path, place):
    trees.folder(tmp_path / place, "flat")
    splits = load("folder", root=tmp_path)
    assert splits.describe()["sizes"] == {"train": 18, "probe": None, "test": None}
    assert (splits.train.labels, splits.class_names, splits.class_counts, splits.groups) == (None, [], [], {})
    assert "no labels" in report(splits, 0).text
    assert len(load("folder", root=tmp_path, subsample=0.5).train) == 9
    with pytest.raises(UserError, match="needs classes"):
        load("folder", root=tmp_path, imbalance_ratio=2)
    with pytest.raises(UserError, match="no class histogram"):
        draw_histogram(splits.describe(), tmp_path / "classes.png")


def test_clutter_is_ignored(load, tmp_path):
    clean = load("folder", root=trees.folder(tmp_path).root).describe()
    for folder in ("", "train", "train/class 00", "val/class 01"):
        for name in (".DS_Store", "._x.jpg", "Thumbs.db", "desktop.ini", "LICENSE", "notes.csv"):
            trees.write(tmp_path / folder / name, b"\0\5\x16\7")
        for name in (".ipynb_checkpoints/x.jpg", "__MACOSX/x.jpg"):
            trees.write(tmp_path / folder / name, trees.paint(0, 0))
    (tmp_path / "train/empty").mkdir()
    (tmp_path / "train/class 00/loop").symlink_to(tmp_path / "train")
    assert load("folder", root=tmp_path).describe() == clean


def test_odd_names_and_extensions(load, check_labels, tmp_path):
    names = ["a b.JPG", "ü.jpeg", "really a png.jpg", "no extension", "x.php", "deeper/y.png"]
    for label, owner in enumerate(["café au lait", "thé"]):
        for row, name in enumerate(names):
            trees.write(tmp_path / "Train" / owner / name, trees.paint(label, row, format="PNG"))
        trees.write(tmp_path / "Valid" / unicodedata.normalize("NFD", owner) / "0.jpg", trees.paint(label, 9))
    splits = load("folder", root=tmp_path)
    check_labels(splits)
    assert splits.class_names == ["café au lait", "thé"] and splits.class_counts == [6, 6]


def test_a_test_part_that_lacks_a_class_keeps_its_labels(load, check_labels, tmp_path):
    trees.folder(tmp_path)
    shutil.rmtree(tmp_path / "val/class 00")
    check_labels(load("folder", root=tmp_path))


def test_other_images_under_the_same_names_have_another_fingerprint(load, tmp_path):
    before = load("folder", root=trees.folder(tmp_path, "flat").root).train.fingerprint()
    trees.write(tmp_path / "0000.jpg", trees.paint(1, 1, (90, 90)))
    assert load("folder", root=tmp_path).train.fingerprint() != before


@pytest.mark.parametrize(
    "files, message",
    [
        (
            ["train/a/0.jpg", "train/b/0.jpg", "val/a/0.jpg", "val/c/0.jpg"],
            "test images have classes that the train",
        ),
        (["learn/a/0.jpg", "val/a/0.jpg"], "val could be splits, or classes like learn"),
        (["a/0.jpg", "b/0.jpg"], "Every class has one image"),
        (["train.parquet"], "Cannot read .*train.parquet as parquet"),
        (["test.parquet"], "which parquet files .* are for training"),
        (["a/train.parquet", "b/train.parquet"], "which parquet files .* are for training"),
    ],
)
def test_ambiguous_folders_are_explained(load, tmp_path, files, message):
    for serial, name in enumerate(files):
        trees.write(tmp_path / name, trees.paint(0, serial))
    with pytest.raises(UserError, match=message):
        load("folder", root=tmp_path)


def test_a_dangling_link_is_named_at_once(load, tmp_path):
    (trees.folder(tmp_path, "flat").root / "gone.jpg").symlink_to(tmp_path / "nowhere")
    with pytest.raises(UserError, match="1 of the 19 images .* is missing:\n.*gone.jpg"):
        load("folder", root=tmp_path)


def test_parquet_with_plain_bytes_text_labels_and_shards(load, check_labels, tmp_path):
    for name, samples in (("train-0", SAMPLES[:7]), ("train-1", SAMPLES[7:]), ("test", OTHERS[5:])):
        columns = {"photo": [image for _, image in samples], "kind": ["abc"[label] for label, _ in samples]}
        pq.write_table(pa.table(columns), tmp_path / f"{name}.parquet")
    splits = load("folder", root=tmp_path, label_column="kind")
    check_labels(splits)
    assert splits.class_names == list("abc") and splits.class_counts == [5, 5, 5]
    assert load("folder", root=tmp_path, label_column=False).train.labels is None
    with pytest.raises(UserError, match="Set `data.label_column` to one of: kind"):
        load("folder", root=tmp_path)
    with pytest.raises(UserError, match="Did you mean 'kind'"):
        load("folder", root=tmp_path, label_column="kinds")


def test_parquet_is_unpacked_once_and_again_when_it_changes(load, check_labels, tmp_path, sandbox):
    trees.parquet(tmp_path / "photos.parquet", SAMPLES)
    before = load("folder", root=tmp_path).describe()
    (blob,) = (sandbox / "cache/parquet").glob("*.bin")
    inode = blob.stat().st_ino
    assert load("folder", root=tmp_path).describe() == before and blob.stat().st_ino == inode
    trees.parquet(tmp_path / "photos.parquet", SAMPLES[::-1][1:])
    check_labels(load("folder", root=tmp_path))


def test_bad_parquet_rows_are_named(load, tmp_path):
    trees.parquet(tmp_path / "train-0.parquet", SAMPLES, list("abc"))
    shard = trees.parquet(tmp_path / "train-1.parquet", [SAMPLES[0], (1, b"")], list("abc"))
    assert report(load("folder", root=tmp_path), 0).unreadable == [f"row 1 of {shard}: it is empty"]
    trees.parquet(shard, [SAMPLES[0], (3, b"x")], list("abc"))
    with pytest.raises(UserError, match=f"label in row 1 of {shard} is 3"):
        load("folder", root=tmp_path)
    trees.parquet(shard, [SAMPLES[0], (1, None)], list("abc"))
    with pytest.raises(UserError, match="holds the path '1.jpg' instead of an image"):
        load("folder", root=tmp_path)


def test_report_and_histogram(load, tmp_path):
    splits = load("folder", root=trees.folder(tmp_path / "data", counts=(9, 2)).root)
    assert report(splits, 0).text.splitlines()[1:10] == [
        "Train: 11 images (train/)",
        "Probe: 11 images",
        "Test: 4 images (val/)",
        "Classes: 2, with 9 down to 2 training images",
        "Class names: class 00 (9), class 01 (2)",
        "Imbalance ratio: 4.5",
        "Many: 1 class, 9 images",
        "Medium: 1 class, 2 images",
        "Few: none",
    ]
    draw_histogram(splits.describe(), tmp_path / "new/classes.png")
    drawn = np.asarray(Image.open(tmp_path / "new/classes.png").convert("RGB"))
    many, medium = ((drawn == colour).all(-1).sum() for colour in ((31, 119, 180), (255, 127, 14)))
    assert many / medium == pytest.approx(4.5, rel=0.05)
