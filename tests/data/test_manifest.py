"""The manifest accounts for every image and label, and keeps each test image a test image."""

import csv
import re
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st
from PIL import Image

from ltssl.data.loading import load_splits
from ltssl.data.reporting import overview
from ltssl.errors import UserError
from ltssl.formats.manifest import read_manifest, write_manifest

FOLDERS = ["tiger", "shark", "tiger shark", "K", "k", "na", "NA", "-", "+", "-1", "=1+1", "'=a", "a|b", "007"]
FOLDERS += ["7", "mustang_gt", "face_mask", "red fox", "Red_Fox", "é, ü", "None", "bullet_train"]
CELLS = ["fox", "Fox", " fox ", "red fox", "red_fox", "na", "-", "a;b", "é", "", "NA", "?", "-1", "fox|na"]


def put(root, name, content):
    """Images with the same `content` are copies."""
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    Image.frombytes("L", (4, 4), bytes(range(0, 140, 10)) + content.to_bytes(2)).save(root / name, "PNG")


def read(root, **keys):
    return load_splits({"type": "folder", "root": str(root), **keys})


def sides(splits):
    parts = {"train": splits.train, "validation": splits.validation, "test": splits.test}
    return {role: set(images.names()) if images else set() for role, images in parts.items()}


def check_accounts(splits, contents, groups):
    """Each image is in one split or is counted as left out, and no copy or group is on two sides."""
    parts, told = sides(splits), overview(splits)[0]
    used = [name for names in parts.values() for name in names]
    assert len(used) == len(set(used)) and set(used) <= set(contents)
    left_out = sum(int(found[1]) for line in told if (found := re.search(r"images.*; (\d+) in all", line)))
    assert len(used) + left_out == len(contents)
    assert sorted(splits.manifest["path"]) == sorted(contents)
    for owner in (contents, groups):
        owners = [own for names in parts.values() for own in {owner[it] for it in names if it in owner}]
        assert len(owners) == len(set(owners))
    return "\n".join(told)


def check_read_back(root, splits, **keys):
    write_manifest(splits.manifest, root / "manifest.csv")
    assert read_manifest(root / "manifest.csv").astype(str).equals(splits.manifest.astype(str))
    again = read(root, split_seed=7, **keys)
    assert sides(again) == sides(splits) and again.class_names == splits.class_names
    assert again.manifest["label"].equals(splits.manifest["label"])


generated = settings(
    max_examples=25,
    phases=[Phase.generate],
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)


@generated
@given(
    st.dictionaries(st.sampled_from(FOLDERS), st.integers(2, 6), min_size=2, max_size=6), st.integers(0, 3)
)
def test_every_folder_is_a_class_under_its_own_name(sizes, loose):
    names = [f"{folder}/{n}.png" for folder, size in sizes.items() for n in range(size)]
    contents = {name: place for place, name in enumerate(names + [f"{n}.png" for n in range(loose)])}
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in contents.items():
            put(root := Path(scratch), name, content)
        splits = read(root)
        check_accounts(splits, contents, {})
        assert sorted(splits.class_names) == sorted(sizes)
        assert splits.manifest["label"].equals(splits.manifest["path"].str.rpartition("/")[0])
        assert {name.partition("/")[0] for name in splits.test.names()} == set(sizes)
        check_read_back(root, splits)


ROW = st.tuples(st.sampled_from(CELLS), st.integers(0, 14), st.integers(0, 200))


@generated
@given(st.lists(ROW, min_size=25, max_size=40), st.booleans(), st.sampled_from(",;\t"), st.booleans())
def test_every_cell_is_a_class_or_is_named_and_no_group_is_cut(rows, grouped, separator, validation):
    assume(sum("|" in label for label, _, _ in rows) < 2)
    rows = [*rows, *(("deer" if n % 2 else "owl", 20 + n, 300 + n) for n in range(10))]
    contents = {f"scans/{n}.png": content for n, (_, _, content) in enumerate(rows)}
    groups = {name: f"p{row[1]}" for name, row in zip(contents, rows, strict=True) if grouped}
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in contents.items():
            put(root := Path(scratch), name, content)
        with (root / "labels.csv").open("w", encoding="utf-8", newline="") as file:
            lines = ([name, row[0], groups.get(name)] for name, row in zip(contents, rows, strict=True))
            csv.writer(file, delimiter=separator).writerows([["path", "label", "patient"], *lines])
        splits = read(root, validation=0.25 if validation else None)
        told = check_accounts(splits, contents, groups)
        labels = splits.manifest.set_index("path")["label"]
        for name, (cell, _, _) in zip(contents, rows, strict=True):
            if (cell := cell.strip()) != labels[name]:
                assert labels[name].lower() in ("", cell.lower())
                assert re.search(rf"{re.escape(cell)}.*`data.keep_labels`", told)
        if not validation:
            check_read_back(root, splits)


@pytest.fixture
def root(tmp_path):
    for n in range(120):
        put(tmp_path / "set", f"{'abcd'[n % 4]}/{n}.png", n)
    return tmp_path / "set"


def grow(root):
    for n in range(120, 132):
        put(root, f"{'abcd'[n % 4]}/0{n}.png", n)


def test_more_images_move_few_test_images_and_a_manifest_none(root):
    first = read(root)
    grow(root)
    assert len(sides(first)["test"] - sides(read(root))["test"]) <= 3
    write_manifest(first.manifest, root / "manifest.csv")
    grown = sides(read(root))
    assert all(names <= grown[role] for role, names in sides(first).items()) and len(grown["test"]) > 24


def test_a_manifest_can_be_corrected_and_a_moved_file_keeps_its_split(root, cli):
    flags = ["--data-root", root, "--manifest", root / "manifest.csv", "--cfg-options", "runtime.workers=0"]
    cli("check-data", "simclr_folder", *flags)
    assert "--overwrite" in cli("check-data", "simclr_folder", *flags, status=1).err
    cells = pd.read_csv(root / "manifest.csv", dtype=str, na_filter=False)
    moved, freed = cells[cells["split"] == "test"].index[:2]
    cells.loc[freed, ["label", "split"]] = "lynx", "train"
    cells.to_csv(root / "manifest.csv", sep=";", index=False, encoding="utf-8-sig")
    (root / cells["path"][moved]).rename(root / "d/moved.png")
    rows = read(root).manifest.set_index("path")
    assert rows.loc["d/moved.png", ["label", "split"]].tolist() == ["d", "test"]
    assert rows.loc[cells["path"][freed], ["label", "split"]].tolist() == ["lynx", "train"]
    cells.replace("test", "tset").to_csv(root / "manifest.csv", index=False)
    with pytest.raises(UserError, match=f"line {moved + 2}: `split` is 'tset'"):
        read(root)


def test_a_manifest_labels_the_same_images_in_another_layout(root, tmp_path):
    first = read(root)
    write_manifest(first.manifest, tmp_path / "kept.csv")
    for n in range(120):
        put(tmp_path / "flat", f"x{n}.png", n)
    again = read(tmp_path / "flat", train_list=str(tmp_path / "kept.csv"))
    assert again.describe()["fingerprints"] == first.describe()["fingerprints"]


def test_the_first_version_opens_and_a_later_one_is_refused(tmp_path):
    stored = Path(__file__).parents[1] / "promises/stored/manifest-1.csv"
    rows = read_manifest(stored)
    assert rows["label"].tolist() == ["-", "fox", ""] and rows["trained"].tolist() == [0, 2, 1]
    (tmp_path / "later.csv").write_text(stored.read_text().replace("manifest-1", "manifest-2"))
    with pytest.raises(UserError, match="version 2 manifest"):
        read_manifest(tmp_path / "later.csv")
