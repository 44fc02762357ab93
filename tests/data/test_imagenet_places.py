import gzip
import json
import os
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import trees

from ltssl.data.readers import image_files, list_downloads
from ltssl.data.readers.split_lists import read_list
from ltssl.errors import UserError

CLEAN = "train/été 1/a b.jpg 4\ntrain/été 1/c.jpg 4\ntrain/dog/d.jpg 9\n"


@pytest.fixture
def tree(tmp_path):
    return trees.imagenet(tmp_path / "imagenet")


@pytest.mark.parametrize(
    "name, build, layouts",
    [
        ("imagenet_lt", trees.imagenet, trees.IMAGENET_LAYOUTS),
        ("places_lt", trees.places, trees.PLACES_LAYOUTS),
    ],
)
def test_every_layout_gives_the_same_samples(load, check_labels, tmp_path, name, build, layouts):
    descriptions = []
    for layout in layouts:
        tree = build(tmp_path / layout, layout, counts=(4, 3, 2, 1, 1))
        splits = load(name, **tree.options)
        check_labels(splits)
        assert splits.class_names == tree.class_names and splits.class_counts == [4, 3, 2, 1, 1]
        assert splits.groups == {"many": [], "medium": [], "few": [0, 1, 2, 3, 4]}
        scanned = load(
            name, root=tree.root, test_list=tree.lists["test"], imbalance_ratio=3, probe_shots="all"
        )
        check_labels(scanned)
        assert scanned.class_counts == [6, 4, 3, 2, 2] and len(scanned.probe) == 21
        described = [splits.describe(), scanned.describe()]
        assert [("full-size" in entry.pop("decode")) for entry in described] == [layout == "data_large"] * 2
        descriptions.append(json.dumps(described))
    assert len(set(descriptions)) == 1 and str(tmp_path) not in descriptions[0]


def test_the_train_folder_may_be_the_root(load, tree):
    assert len(load("imagenet_lt", **tree.options | {"root": tree.root / "train"}).test) == 8


def test_fewer_shots_come_from_the_probe_list(load, tree):
    assert load("imagenet_lt", **tree.options, probe_shots=1).probe.labels.tolist() == [0, 1, 2, 3]


def test_a_test_list_without_class_folders_joins_by_number(load, check_labels, tmp_path):
    tree = trees.imagenet(tmp_path, "flat_val")
    lines = tree.lists["test"].read_text().splitlines()
    tree.lists["test"].write_text("\n".join("val/" + line.split("/")[-1] for line in lines[2:]))
    check_labels(load("imagenet_lt", **tree.options))


def test_a_class_that_training_lacks_is_named(load, tree):
    tree.lists["train"].write_text("".join(tree.lists["train"].read_text().splitlines(True)[8:]))
    with pytest.raises(UserError, match="probe.txt has classes that the training images lack.*n01440764"):
        load("imagenet_lt", **tree.options)


def test_missing_files_are_counted_and_named(load, tree):
    shutil.rmtree(tree.root / "train/n01440764")
    with pytest.raises(UserError, match="8 of the 18 images in .*train.txt are missing") as caught:
        load("imagenet_lt", **tree.options)
    assert str(tree.root / "train/n01440764/n01440764_0.JPEG") in str(caught.value)


def test_the_advice_on_tar_files_works(load, tree):
    expected = load("imagenet_lt", **tree.options).describe()
    for folder in list((tree.root / "train").iterdir()):
        shutil.make_archive(folder, "tar", folder)
        shutil.rmtree(folder)
    with pytest.raises(UserError, match="still holds 4 .tar files") as caught:
        load("imagenet_lt", **tree.options)
    assert os.system(str(caught.value).splitlines()[-1]) == 0
    assert load("imagenet_lt", **tree.options).describe() == expected


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace("g ", "g\t"),
        "\n" + CLEAN.replace("\n", "  \n \n  "),
        CLEAN.replace("\n", ".0\n"),
        CLEAN.replace("train", '"train').replace("jpg ", 'jpg"\t"').replace("\n", '"\n'),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("train", "./train").strip(),
        CLEAN.replace("train", '"train').replace("jpg", 'jpg"'),
    ],
)
def test_lists_as_people_save_them(tmp_path, text):
    for name, content in (("list.txt", text.encode()), ("list.txt.gz", gzip.compress(text.encode()))):
        found = read_list(trees.write(tmp_path / name, content))
        assert [found.names[row] for row in range(3)] == [line[:-2] for line in CLEAN.splitlines()]
        assert found.labels.tolist() == [0, 0, 1] and found.class_names == ["été 1", "dog"]


@pytest.mark.parametrize(
    "content, message",
    [
        (f"{CLEAN}\ntrain/dog/e.jpg\n".encode(), "line 5: cannot read 'train/dog/e.jpg'"),
        (f"path label\n{CLEAN}".encode(), "line 1: cannot read"),
        (f"{CLEAN}Total 17".encode(), "line 4: cannot read 'Total 17'"),
        (b"train/dog/e.jpg 1 364", "line 1: cannot read"),
        (b"train/dog/e.jpg 1.000", "line 1: cannot read"),
        (b"train/dog/e.jpg -1", "line 1: cannot read"),
        (b"train/dog/e.jpg, 1", "line 1: cannot read"),
        (f"{CLEAN}train/dog/e.jpg 8".encode(), "line 4: folder 'dog' has label 8, but on line 3"),
        (f"{CLEAN}train/cat/e.jpg 9".encode(), "line 4: folder 'cat' has label 9, but on line 3"),
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        (b"\n\n", "lists no images"),
    ],
)
def test_a_bad_list_is_explained(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read_list(trees.write(tmp_path / "list.txt", content))


def test_a_missing_list_is_named(load, tree):
    with pytest.raises(UserError, match="Cannot read the list absent.txt: No such file"):
        load("imagenet_lt", **tree.options | {"test_list": "absent.txt"})


@pytest.fixture
def server(tree, monkeypatch):
    """Publishes the tree's lists on a loopback server, in place of ImageNet-LT's."""
    for role, path in tree.lists.items():
        entry = list_downloads.Published(f"lists/{path.name}", list_downloads.blob_id(path.read_bytes()))
        monkeypatch.setitem(list_downloads.IMAGENET, role, entry)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tree.root)) as running:
        monkeypatch.setenv("LTSSL_SPLITS_URL", f"http://127.0.0.1:{running.server_port}")
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield
        running.shutdown()


def test_blob_id_is_gits():
    assert list_downloads.blob_id(b"hello\n") == "ce013625030ba8dba906f756967f9e9ca394464a"


def test_lists_are_downloaded_once_and_a_damaged_copy_is_replaced(load, tree, server, sandbox):
    expected = load("imagenet_lt", **tree.options).describe()
    trees.write(sandbox / "cache/splits/train.txt", b"train/n01440764/n01440764_0.JPEG 0\n")
    assert load("imagenet_lt", root=tree.root).describe() == expected
    shutil.rmtree(tree.root / "lists")
    assert load("imagenet_lt", root=tree.root, probe_shots=100).describe() == expected


def test_a_wrong_download_is_refused_and_not_cached(load, tree, server, sandbox):
    tree.lists["train"].write_text("<html>Sign in to this network</html>")
    with pytest.raises(UserError, match="does not match its checksum"):
        load("imagenet_lt", root=tree.root)
    assert not (sandbox / "cache").exists()


def test_default_lists_narrow_to_a_subset_of_classes(load, tree, server):
    tree.lists["train"].write_text("train/n01440766/n01440766_0.JPEG 0\ntrain/n01440765/n01440765_0.JPEG 1")
    splits = load("imagenet_lt", root=tree.root, train_list=tree.lists["train"])
    assert splits.class_names == ["n01440766", "n01440765"]
    assert splits.probe.labels.tolist() == splits.test.labels.tolist() == [1, 1, 0, 0]


def test_offline_the_error_says_what_to_fetch_and_where_to_put_it(load, tree, sandbox):
    with pytest.raises(UserError, match="data.train_list") as caught:
        load("imagenet_lt", root=tree.root)
    assert f"{list_downloads.URL}/ImageNet_LT/ImageNet_LT_train.txt" in str(caught.value)
    assert str(sandbox / "cache/splits/ImageNet_LT_train.txt") in str(caught.value)


@pytest.fixture
def real_lists(real, sandbox, tmp_path, monkeypatch):
    """The real lists, put in the cache by hand, over a root whose images are taken to be there."""
    for packed in real("splits").glob("*.gz"):
        trees.write(sandbox / "cache/splits" / packed.stem, gzip.decompress(packed.read_bytes()))
    monkeypatch.setattr(image_files.ListedFiles, "missing", lambda *_: [])
    (tmp_path / "train").mkdir()
    return real("splits")


def test_real_places_lt(load, real_lists, tmp_path):
    splits = load("places_lt", root=tmp_path)
    assert [len(part) for part in splits.parts.values()] == [62_500, 36_500, 36_500]
    assert [len(group) for group in splits.groups.values()] == [131, 163, 71]
    assert (max(splits.class_counts), min(splits.class_counts)) == (4980, 5)
    rows = [
        line.split() for line in gzip.decompress((real_lists / "Places_val.txt.gz").read_bytes()).splitlines()
    ]
    assert [splits.class_names[c] for c in splits.test.labels] == [p.decode().split("/")[1] for p, _ in rows]
    assert (splits.test.labels != [int(number) for _, number in rows]).sum() == 500


def test_real_imagenet_100_lt(load, real_lists, tmp_path):
    options = {"root": tmp_path, "train_list": real_lists / "imageNet_100_LT_train.txt.gz"}
    splits = load("imagenet_lt", **options, test_list=real_lists / "ImageNet_100_test.txt.gz")
    assert len(splits.train) == 12_205 and [len(group) for group in splits.groups.values()] == [39, 48, 13]
    assert np.bincount(splits.probe.labels).tolist() == [100] * 100
    assert load("imagenet_lt", **options).test.fingerprint() == splits.test.fingerprint()
