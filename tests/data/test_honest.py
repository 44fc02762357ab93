"""A score on a user's images is honest by default: nothing leaks, and the classes are the right ones."""

import io
import itertools
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import trees
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

from ltssl.cli import main
from ltssl.data import report
from ltssl.data.datasets.folder import Folder
from ltssl.data.loading import load_splits
from ltssl.data.readers.paths import AMBIGUOUS, MISSING, Finder
from ltssl.data.splitter import hold_out
from ltssl.errors import UserError
from ltssl.formats.figures import save_figure

SPECIES = ("boar", "deer", "fox")
LOOSE = [f"{n:02d}.png" for n in range(60)]


def put(root, names):
    """Each image is a single pixel of its own."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (1, 1), next(put.colours)).save(root / name, "PNG")
    return names


put.colours = itertools.count()


def table(root, file="labels.csv", path=LOOSE, **columns):
    """Each column is a list, or a function of the row's number."""
    rows = range(len(path))
    columns = {name: list(map(it, rows)) if callable(it) else it for name, it in columns.items()}
    frame, target = pd.DataFrame({"path": path} | columns), root / file
    target.parent.mkdir(parents=True, exist_ok=True)
    if file.endswith(".jsonl"):
        frame.to_json(target, orient="records", lines=True)
    elif file == "train.parquet":
        frame.assign(path=[(root / name).read_bytes() for name in path]).to_parquet(target)
    elif file.endswith(".json"):
        labels = frame.pop("label")
        images = frame.rename(columns={"path": "file_name"}).assign(id=rows).to_dict("records")
        notes = [dict(image_id=n, category_id=it) for n in rows for it in labels[n].split("|") if it]
        target.write_text(json.dumps(dict(images=images, annotations=notes)))
    else:
        frame.to_parquet(target) if file.endswith(".parquet") else frame.to_csv(target, index=False)
    return target


def species(n):
    return SPECIES[n % 3]


def patient(n):
    return f"p{n % 15}"


def numbers(images):
    return {int(re.findall(r"\d+", name)[-1]) for name in images.names()}


@pytest.fixture
def root(tmp_path):
    put(tmp_path / "set", LOOSE)
    return tmp_path / "set"


def read(root, **keys):
    return load_splits({"type": "folder", "root": str(root), **keys})


FORMATS = ["labels.csv", "metadata.jsonl", "labels.parquet", "coco.json", "train.parquet"]


@pytest.mark.parametrize("file", FORMATS)
def test_groups_stay_whole_and_unlabelled_images_are_used(root, file):
    table(root, file, label=lambda n: species(n) * (n < 30), PatientID=patient, age=lambda n: n % 7)
    splits = read(root, validation=0.25)
    every = Folder(str(root)).read().images.digests()
    sides = [splits.train, splits.validation, splits.test, splits.probe]
    train, validation, test, probe = ({patient(every.index(it)) for it in side.digests()} for side in sides)
    assert len(train) + len(validation) + len(test) == len(train | validation | test) == 15 and probe == train
    assert [len(side) for side in sides] == [36, 6, 6, 18] and splits.train.labels is None
    assert splits.class_counts == [6, 6, 6] and splits.describe()["reading"]["group_column"] == "PatientID"


@pytest.mark.parametrize("listed", [15, 30])
def test_an_image_with_no_row_takes_its_group_from_its_folder(tmp_path, listed):
    names = put(tmp_path, [f"{patient(n)}/{n}.png" for n in range(60)])
    table(tmp_path, path=names[:listed], label=species, patient=lambda n: 100 + n % 15)
    splits = read(tmp_path)
    assert len(splits.train) == 48
    assert not set(map(patient, numbers(splits.train))) & set(map(patient, numbers(splits.test)))


def test_other_tables_give_a_named_one_its_groups_and_its_split(root):
    labels = str(table(root, label=species))
    table(root, "patients.csv", patient=patient)
    assert len(set(map(patient, numbers(read(root, train_list=labels).test)))) == 3
    table(root, "splits.csv", split=lambda n: "test" if n % 15 < 6 else "train")
    assert numbers(read(root, train_list=labels).test) == {n for n in range(60) if n % 15 < 6}


def test_a_row_may_name_a_patients_folder(tmp_path):
    put(tmp_path, [f"{patient(n)}/{n}.png" for n in range(60)])
    pd.DataFrame(dict(patient=map(patient, range(15)), label=map(species, range(15)))).to_csv(
        tmp_path / "a.csv"
    )
    splits = read(tmp_path)
    assert splits.class_counts == [16, 16, 16] and len(set(map(patient, numbers(splits.test)))) == 3


def test_the_pool_has_no_test_image(root):
    table(root, label=species)
    splits = read(root, pool=str(root))
    assert splits.pool().digests() == splits.train.digests()


def test_folders_of_patients_are_groups(tmp_path):
    put(tmp_path, [f"{species(n)}/patient_{n % 15}/{n}.png" for n in range(60)])
    splits = read(tmp_path)
    assert splits.class_names == list(SPECIES) and len(set(map(patient, numbers(splits.test)))) == 3
    assert len(splits.test) == 12


def test_a_class_of_one_group_is_named_as_untested(root):
    table(root, label=lambda n: "lynx" if n % 15 == 0 else species(n), lesion_id=patient)
    splits = read(root)
    assert splits.describe()["reading"]["untested"] == ["lynx"] and splits.class_counts[3] == 4
    assert "Classes with no test image: 1 (lynx)" in report(splits).text


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 6)), min_size=1, max_size=20), st.integers(0, 9))
def test_as_many_classes_are_on_both_sides_as_can_be(rows, seed):
    labels, groups = np.array(rows).T

    def tested(held):
        return len(set(labels[held])) if set(labels[~held]) == set(labels) else -1

    held = hold_out(labels, groups, 0.2, seed)
    best = max(tested(np.array(mask)[groups]) for mask in itertools.product([False, True], repeat=7))
    assert not set(groups[held]) & set(groups[~held]) and tested(held) == best


def test_copies_stay_on_one_side(tmp_path):
    for name in put(tmp_path, [f"{species(n)}/{n}.png" for n in range(30)]):
        shutil.copy(tmp_path / name, tmp_path / name.replace("/", "/again "))
    splits = read(tmp_path)
    assert len(splits.test) == 12 and not set(splits.test.digests()) & set(splits.train.digests())


def test_copies_with_different_labels_are_named(root):
    table(root, label=species)
    assert "different labels" not in report(read(root)).text
    shutil.copy(root / "00.png", root / "59.png")
    assert "different labels: 2 images, such as 00.png and 59.png" in report(read(root)).text


def test_copies_of_one_picture_give_no_score(root):
    table(root, label=species)
    for name in LOOSE[1:]:
        shutil.copy(root / LOOSE[0], root / name)
    splits = read(root)
    assert (len(splits.train), splits.test) == (60, None)
    assert "no class that can be tested" in report(splits).text


def test_a_stated_test_image_with_a_copy_in_training_is_not_scored(root):
    table(root, label=species, split=lambda n: "test" if n >= 40 else "train")
    shutil.copy(root / "00.png", root / "59.png")
    splits = read(root)
    assert numbers(splits.test) == set(range(40, 59)) and len(splits.train) == 40
    assert splits.describe()["reading"]["test_copies"] == 1 and "Not scored" in report(splits).text


STATED = [
    *((file, {"split": ("train", "test")}) for file in FORMATS),
    ("labels.csv", {"split": ("", "test")}),
    ("labels.csv", {"Set": ("Training", "Hold-out")}),
    ("labels.csv", {"whatever": ("train", "valid")}),
    ("labels.csv", {"is_valid": (False, True)}),
    ("labels.csv", {"is_holdout": ("no", "yes")}),
    ("labels.csv", {"is_training_image": (1, 0)}),
]


@pytest.mark.parametrize(("file", "columns"), STATED)
def test_a_split_in_a_column_is_kept(root, file, columns):
    columns = {name: [sides[n >= 40] for n in range(60)] for name, sides in columns.items()}
    path = table(root, file, label=species, **columns)
    for keys in ({}, {"train_list": str(path)})[: 1 if file == "train.parquet" else 2]:
        splits = read(root, **keys)
        assert (splits.class_counts, len(splits.test)) == ([14, 13, 13], 20)


@pytest.mark.parametrize("form", ["{}", "/mnt/old/{}", "stem"])
def test_a_list_of_names_is_the_test_split(root, form):
    labels = str(table(root, label=species))
    names = "\n".join(name[:2] if form == "stem" else form.format(name) for name in LOOSE[40:])
    (root / "test_list.txt").write_text(names)
    for keys in itertools.product((None, labels), (None, str(root / "test_list.txt"))):
        splits = read(root, train_list=keys[0], test_list=keys[1])
        assert numbers(splits.test) == set(range(40, 60)) and numbers(splits.train) == set(range(40))


def test_splits_within_classes_and_in_text_lists(tmp_path):
    put(tmp_path / "a", [f"{species(n)}/{'test' if n >= 40 else 'train'}/{n}.png" for n in range(60)])
    names = put(tmp_path / "b", [f"{species(n)}/{n}.png" for n in range(62)])
    for file, rows in (("train.txt", names[:40]), ("test.txt", names[40:60])):
        (tmp_path / "b" / file).write_text("\n".join(rows))
    put(tmp_path / "c", LOOSE)
    lines = [f"{name} {species(n)} {'test' if n >= 40 else 'train'}\n" for n, name in enumerate(LOOSE)]
    (tmp_path / "c/list.txt").write_text("".join(lines))
    for splits in map(read, tmp_path.iterdir()):
        assert numbers(splits.test) == set(range(40, 60)) and splits.class_counts == [14, 13, 13]


def test_files_of_chosen_images_label_a_folder(root):
    """As a spreadsheet saves them: partly filled in, and with a few rows marked for testing."""
    table(root, "round1.csv", LOOSE[:12], label="", split=lambda n: "test" * (n < 3))
    assert len(read(root).train) == 57 and Folder(str(root)).read().rows["split"].eq("test").sum() == 3
    rows = [
        f"{name};{'lynx' if n == 0 else species(n) * (n < 9)};{'test' * (n < 3)}"
        for n, name in enumerate(LOOSE)
    ]
    (root / "round1.csv").write_text("\r\n".join(["path;label;split", *rows[:12]]), "utf-8-sig")
    table(root, "round2.csv", LOOSE[10:16], label=species)
    splits = read(root)
    assert splits.describe()["sizes"] == dict(train=56, probe=11, test=4)
    assert splits.class_names == [*SPECIES, "lynx"] and splits.class_counts[3] == 0
    assert (
        len(read(root, unlabelled=False).train) == 11
        and read(root, unlabelled=False).train.labels is not None
    )


@pytest.mark.parametrize("place", ["", "unlabeled/"])
def test_images_beside_class_folders_are_unlabelled(tmp_path, place):
    put(tmp_path, [f"{species(n)}/{n}.png" if n < 15 else f"{place}{n}.png" for n in range(60)])
    assert read(tmp_path).describe()["sizes"] == dict(train=57, probe=12, test=3)
    table(tmp_path, path=[f"{place}{n}.png" for n in range(15, 30)], label=species)
    assert read(tmp_path).describe()["sizes"] == dict(train=54, probe=24, test=6)


@pytest.mark.parametrize("file", FORMATS)
def test_spellings_missing_labels_and_several_labels(root, file):
    odd = [
        "Red Fox",
        "red\u00a0fox",
        " RED  FOX",
        "NA",
        "",
        "n/a",
        "deer|red fox",
        "['deer', 'boar']",
        "deer|Deer",
    ]
    table(root, file, label=odd + ["red fox"] * 17 + ["deer"] * 19 + ["boar"] * 15)
    splits = read(root)
    assert splits.class_names == ["boar", "deer", "red fox"] and splits.class_counts == [12, 16, 16]
    assert splits.describe()["reading"] == dict(several_labels=2, unlabelled=5, bit_depth=16)
    for named in ("NA (1)", "deer|red fox (1)", "RED FOX = Red Fox = red fox", "`data.keep_labels`"):
        assert named in report(splits).text
    assert {"NA", "Red Fox"} < set(read(root, keep_labels=["NA", "Red Fox"]).class_names)


@pytest.mark.parametrize(
    "labels",
    [
        ["tiger", "shark", "tiger shark", "tiger_shark", "tiger; shark"],
        ["ka", "na", "-", "+", "n.a."],
        ["None", "crack"],
        ["tench, Tinca", "pine tree", "tree"],
        ["3+3", "3+4"],
        ["Masse", "Maße"],
    ],
)
def test_names_that_only_look_odd_are_classes(root, labels):
    table(root, label=lambda n: labels[n % len(labels)])
    assert read(root).class_names == sorted(labels)


@pytest.mark.parametrize("labels", [["-1", "1"], [*"KQkq"]])
def test_a_table_loses_no_class_unasked(root, labels):
    table(root, label=lambda n: labels[n % len(labels)])
    with pytest.raises(UserError, match="data.keep_labels"):
        read(root)
    assert read(root, keep_labels=True).class_names == labels


def one_hot(*classes):
    return {name: [int(n % 3 == place) for n in range(60)] for place, name in enumerate(classes)}


def test_one_hot_columns_among_others(root):
    table(root, **one_hot("bus", "disease", "train"), sex=lambda n: "mf"[n % 2])
    assert read(root).class_names == ["bus", "disease", "train"]
    table(root, **one_hot(*SPECIES), night=lambda n: n % 2)
    with pytest.raises(UserError, match=r"single-label.*data.label_column=\[a,b,c\]"):
        read(root)
    assert read(root, label_column=list(SPECIES)).class_counts == [16, 16, 16]
    table(root, grade=species, blurry=lambda n: int(n < 5), night=lambda n: int(n > 55))
    with pytest.raises(UserError, match="the one that holds the labels: grade"):
        read(root)
    assert read(root, label_column="grade").class_names == list(SPECIES)


def test_a_table_gives_the_classes_of_camera_folders(tmp_path):
    table(tmp_path, path=put(tmp_path, [f"camera{n % 2}/{n}.png" for n in range(30)]), label=species)
    splits = read(tmp_path)
    assert splits.class_names == list(SPECIES) and "column label of labels.csv" in report(splits).text


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{c}/{c} ({n}).jpg", "{c}/{c} ({n})_mask.png"),
        ("{c}/{n}.jpg", "{c}/{n}_mask_1.png"),
        ("{c}/image_{n}.png", "{c}/mask_{n}.png"),
        ("{c}/images/{n}.png", "{c}/masks/{n}.png"),
        ("Images/{c}/{n}.jpg", "GroundTruth/{c}/{n}.png"),
        ("{c}/{n}.jpg", "{c}/{n}.png"),
    ],
)
def test_the_suggested_pattern_leaves_out_the_masks(tmp_path, image, mask):
    images = put(tmp_path, [image.format(c=species(n), n=n) for n in range(15)])
    for n, name in enumerate(images):
        trees.write(tmp_path / name, trees.paint(n % 3, n))
    put(tmp_path, [mask.format(c=species(n), n=n) for n in range(15)])
    with pytest.raises(UserError, match="15 images look like masks") as error:
        read(tmp_path)
    splits = read(tmp_path, exclude=re.search("data.exclude=([^`]+)`", str(error.value))[1])
    assert splits.class_counts == [4, 4, 4] and set(splits.manifest["path"]) == set(images)


def test_a_folder_of_ltssls_plots_is_no_class(tmp_path):
    put(tmp_path, [f"{species(n)}/{n}.png" for n in range(15)])
    clean = read(tmp_path).describe()["fingerprints"]
    for name in "curves.png", "curves.pdf", "views.jpg":
        save_figure(Figure((1, 1)), tmp_path / "figures" / name)
    splits = read(tmp_path)
    assert splits.class_names == list(SPECIES) and splits.describe()["fingerprints"] == clean
    assert "ltssl's own plots" in report(splits).text
    for n in range(5):  # such as spectrograms
        Figure((1 + n, 1)).savefig(trees.write(tmp_path / "calls" / f"{n}.png", b""))
    assert "calls" in read(tmp_path).class_names


def test_a_mask_may_be_a_class(tmp_path):
    for (label, name), row in itertools.product(enumerate(["face", "face_mask", "mask"]), range(2)):
        trees.write(tmp_path / name / f"{row}.jpg", trees.paint(label, row))
    assert read(tmp_path).class_names == ["face", "face_mask", "mask"]


def test_paths_are_matched_by_their_ends():
    finder = Finder(["x/a/1.jpg", "x/b/1.jpg", "x/b/2.jpg", "y/b/2.jpg"])

    def found(*paths):
        return finder.locate(list(paths), ["."]).tolist()

    assert found("C:\\x\\a\\1.JPG", "/home/x/b/1.jpg", "s3://bucket/y/b/2.jpg?key=1") == [0, 1, 3]
    assert found("a/1", "b/2") == [0, AMBIGUOUS] and found("/old/a/1.jpg", "/old/b/1.jpg") == [0, 1]
    assert found("x/a/1.jpg", "/home/x/b/1.jpg", "x/a/2.jpg") == [0, 1, MISSING]
    assert found("/old/x/a/1.jpg", "/old/z/b/1.jpg") == [0, MISSING]


def test_folders_nested_absurdly_are_refused(tmp_path):
    put(tmp_path, ["a/" * 150 + "0.png"])
    with pytest.raises(UserError, match="nested over 100 deep"):
        read(tmp_path)


def test_an_ascii_terminal_shows_an_accented_class(root, monkeypatch):
    table(root, label=lambda n: ("café", "tea")[n % 2])
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(shown := io.BytesIO(), "ascii"))
    assert (
        main(["check-data", "simclr_folder", "--data-root", str(root), "--cfg-options", "runtime.workers=0"])
        == 0
    )
    assert rb"caf\xe9 (24)" in shown.getvalue()


def cut(root):
    table(root, label=species, patient=patient, split=lambda n: "test" if n >= 45 else "train")


def copied(root):
    for n, name in enumerate(put(root, [f"train/{species(n)}/{n}.png" for n in range(30)])):
        trees.write(root / f"test/{species(n)}/{n}.png", (root / name).read_bytes())


def nested(root):
    put(root, [f"{'ab'[n % 2]}{'xy'[n % 5 < 2]}/{species(n)}/{n}.png" for n in range(60)])


def disagreeing(root):
    table(root, path=put(root, [f"{('north', 'south')[n % 2]}/{n}.png" for n in range(60)]), label=species)


def faulty(root):
    put(root, [f"{species(n)}/{n}.png" for n in range(60)])
    (root / "metadata.csv").write_text('file_name,label\n"boar/0.png,fox\n')


def by_patient(root):
    table(root, path=put(root, [f"{patient(n)}/{n}.png" for n in range(60)]), label=species)


def hot_pixel(root):
    for n, name in enumerate(put(root, [f"{species(n)}/{n}.png" for n in range(30)])):
        Image.fromarray(np.full((1, 1), 4000 + n if n else 65535, np.uint16)).save(root / name)


DOUBTS = {
    by_patient: "whether folder names the patients",
    hot_pixel: "up to 12 bits, and the brightest reaches 65,535",
    cut: "cuts through 15 groups of patient",
    copied: "All 30 test images are copies",
    nested: "could be of the class ax or boar",
    disagreeing: "labels.csv give different classes",
    faulty: "metadata.csv.*quotation mark",
    lambda root: put(root, [f"subject{n % 5}/{n}.png" for n in range(20)]): "could be classes or groups",
}
TABLES = {
    "whether patient or site names": dict(label=species, patient=patient, site=lambda n: n % 4),
    "whether mouse_id names": dict(label=species, mouse_id=patient),
    "not clear which rows are for testing": dict(label=species, fold=lambda n: n % 5),
    "whether valid states": dict(label=species, valid=lambda n: n < 9),
    "whether is_train or is_val": dict(label=species, is_train=lambda n: n > 8, is_val=lambda n: n < 9),
    "It has only 2 values": dict(label=species, location=lambda n: n // 30),
    "holds tset.*test_part=test": dict(label=species, split=["tset"] + ["train"] * 40 + ["test"] * 19),
    "single-label": dict(label=lambda n: "fox|deer" if n < 7 else species(n)),
    "several labels": dict(fox=lambda n: n % 2, deer=lambda n: int(n % 3 > 0)),
    "Every labelled image is of the class fox": dict(label="fox"),
    "Every class has one image": dict(label=lambda n: species(n) * (n < 3)),
    "no column that is known to hold labels": dict(animal=species),
}


@pytest.mark.parametrize("case", [*DOUBTS, *TABLES], ids=[*DOUBTS.values(), *TABLES])
def test_each_remedy_leads_to_success(tmp_path, case):
    if case in TABLES or case is cut:
        put(tmp_path, LOOSE)
    table(tmp_path, **TABLES[case]) if case in TABLES else case(tmp_path)
    with pytest.raises(UserError, match=DOUBTS.get(case, case)) as error:
        read(tmp_path)
    remedies = re.findall(r"(add )?`data\.(\w+)=([^`]+)`", str(error.value))
    assert remedies
    for added, key, value in remedies:
        value = {"False": False}.get(value, int(value) if key in ("class_level", "bit_depth") else value)
        splits = read(tmp_path, **{key: value}, **({"class_level": -1} if added else {}))
        if key != "label_column" and value not in (1, "labels.csv"):
            assert splits.class_names == list(SPECIES) and len(splits.test) > 0


def a_round(root, names, label):
    table(root, "round1.csv", names, label=label, split=[""] * len(names))


@pytest.mark.parametrize("keys", [{}, {"class_level": 1}])
def test_a_round_of_new_classes_adds_to_the_class_folders(tmp_path, keys):
    put(tmp_path, [f"{species(n)}/{n}.png" for n in range(30)])
    a_round(tmp_path, put(tmp_path, [f"unlabelled/{n}.png" for n in range(30, 36)]), ["lynx"] * 6)
    assert read(tmp_path, **keys).class_names == [*SPECIES, "lynx"]


def test_a_sheet_with_a_column_of_notes_is_still_a_sheet(root):
    cells = pd.read_csv(table(root, path=LOOSE[:12], label=species, split=["Test"] * 3 + [""] * 9))
    cells.assign(notes="blurred")[["notes", "label", "path", "split"]].to_csv(
        root / "labels.csv", index=False
    )
    splits = read(root)
    assert len(splits.test) == 3 and splits.chosen(splits.probe).all()


def test_a_round_adds_to_a_table_whose_columns_are_named_by_keys(root):
    pd.DataFrame(dict(photo=LOOSE[:30], animal=map(species, range(30)))).to_csv(root / "a.csv", index=False)
    a_round(root, LOOSE[30:36], ["lynx"] * 6)
    with pytest.raises(UserError, match=r"one of: animal.*label_column=label"):
        read(root)
    assert read(root, label_column="animal", path_column="photo").class_names == [*SPECIES, "lynx"]
    assert read(root, label_column="animal").describe()["sizes"]["probe"] == 30


@pytest.mark.parametrize(
    "rows",
    [
        {f"{species(n)}/{n}.png": species(n + 1) for n in range(30)},
        {"boar/0.png": "lynx"},
        {"30.png": "day", "31.png": "night"},
    ],
    ids=["swapped", "corrected", "unrelated"],
)
def test_neither_folders_nor_a_table_that_differs_win_unasked(tmp_path, rows):
    put(tmp_path, [*(f"{species(n)}/{n}.png" for n in range(30)), "30.png", "31.png"])
    table(tmp_path, path=list(rows), label=list(rows.values()))
    with pytest.raises(UserError, match="give different classes"):
        read(tmp_path)


def test_a_models_guesses_are_no_labels_and_a_persons_confidence_is_no_guess(root):
    table(root, "study.csv", LOOSE[:30], label=species, confidence=[0.8] * 30)
    guesses = table(root, "out.csv", LOOSE[30:], label=["lynx"] * 30, confidence=[0.912345] * 30)
    assert read(root).class_names == list(SPECIES)
    guesses.rename(root / "test.csv")
    assert "test.csv, whose confidences" in report(read(root)).text


def test_a_stray_table_is_no_split(tmp_path):
    names = put(tmp_path, [f"{species(n)}/{n}.png" for n in range(60)])
    clean = read(tmp_path).describe()
    table(tmp_path, "eval_errors.csv", names[:6], pred=species)
    assert read(tmp_path).describe() == clean
    table(tmp_path, "eval.csv", names[:6], true_label=species, pred_label="fox")
    with pytest.raises(UserError, match="eval.csv may list the test images"):
        read(tmp_path)
    (tmp_path / "eval.csv").rename(tmp_path / "mistakes.csv")
    assert read(tmp_path).describe() == clean
    table(tmp_path, "eval_errors.csv", names[:6], label=species)
    with pytest.raises(UserError, match="may list the test images"):
        read(tmp_path)
    assert read(tmp_path, exclude="eval_errors.csv").describe() == clean


def test_a_list_of_errors_with_a_column_of_splits_is_asked_about(tmp_path):
    names = put(tmp_path, [f"{species(n)}/{n}.png" for n in range(60)])
    errors = table(tmp_path, "errors.csv", names[:9], pred=species, split="test")
    with pytest.raises(UserError, match="errors.csv may list the test images"):
        read(tmp_path)
    assert len(read(tmp_path, exclude="errors.csv").test) == 12
    assert len(read(tmp_path, test_list=str(errors)).test) == 9


def test_no_class_folder_is_lost_to_its_name_or_to_the_splits_of_others(tmp_path):
    put(tmp_path / "a", [f"{name}/{n}.png" for name in (".22", "9mm", ".thumbnails") for n in range(5)])
    splits = read(tmp_path / "a")
    assert splits.class_names == [".22", "9mm"] and ".thumbnails" in report(splits).text
    put(tmp_path / "b", ["train/K/0.png", "train/Q/0.png", "test/K/0.png", "test/k/0.png"])
    with pytest.raises(UserError, match="classes that the training images lack .*: k"):
        read(tmp_path / "b")
    put(tmp_path / "c", ["a/train/0.png", "a/test/0.png", "b/train/0.png", "b/test/0.png", "rare/0.png"])
    with pytest.raises(UserError, match="rare have none"):
        read(tmp_path / "c")
    assert read(tmp_path / "c", exclude="rare/*").class_names == ["a", "b"]
    assert read(tmp_path / "c", train_part=".", class_level=1).class_names == ["a", "b", "rare"]


def test_a_listed_label_keeps_its_commas_and_a_text_list_its_last_word(root):
    listed = table(root, label=lambda n: str([("tench, Tinca", "Cooper's hawk")[n % 2]]))
    assert read(root).class_names == ["Cooper's hawk", "tench, Tinca"]
    listed.unlink()
    (root / "a.txt").write_text(
        "".join(f"{it} {('toy', 'steam')[n % 2]} train\n" for n, it in enumerate(LOOSE))
    )
    assert read(root).class_names == ["steam train", "toy train"]


def test_an_exports_copies_of_one_source_are_one_group(tmp_path):
    put(tmp_path, [f"{species(n)}/IMG_{n % 15}_jpg.rf.{n:032x}.jpg" for n in range(60)])
    splits = read(tmp_path)
    train, test = ({name.split(".")[0] for name in side.names()} for side in (splits.train, splits.test))
    assert (len(train), len(test)) == (12, 3)


def test_a_models_guesses_in_a_column_of_statuses_are_refused(root):
    table(root, label=species, annotation_status=lambda n: ("validated", "predicted")[n % 2])
    with pytest.raises(UserError, match="annotation_status .* marks rows as predicted"):
        read(root)


def test_file_names_may_give_the_patients(tmp_path):
    put(tmp_path, [f"{species(n)}/patient_{n % 15}_img{n}.png" for n in range(60)])
    assert len(set(map(patient, numbers(read(tmp_path).test)))) == 3 and len(read(tmp_path).test) == 12


def test_numbered_folders_are_groups_or_are_asked_about(tmp_path):
    for word in ("P0", "case_"):
        root = tmp_path / word
        table(root, path=put(root, [f"{word}{n % 10}/{n}.png" for n in range(60)]), label=species)
    with pytest.raises(UserError, match="group_column=folder"):
        read(tmp_path / "P0")
    for splits in (read(tmp_path / "P0", group_column="folder"), read(tmp_path / "case_")):
        assert len({n % 10 for n in numbers(splits.test)}) == 2
