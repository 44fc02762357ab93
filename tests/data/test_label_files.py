"""One long-tailed set of images, with its labels held in each way that people hold them."""

import gzip
import json
from pathlib import Path

import pytest
import trees

from ltssl.data import report
from ltssl.data.reporting import overview
from ltssl.errors import UserError

COUNTS = {"ant": 25, "bee": 10, "café": 5, "Zed": 2}
NAMES = sorted(COUNTS)
ROWS = [
    (f"{serial:03d}.jpg", name) for serial, name in enumerate(n for n in COUNTS for _ in range(COUNTS[n]))
]


@pytest.fixture
def root(tmp_path):
    for serial, (file, name) in enumerate(ROWS):
        trees.write(tmp_path / "set/images" / file, trees.paint(NAMES.index(name), serial))
    return tmp_path / "set"


def lines(form, head="", rows=ROWS):
    fields = (dict(f=file, stem=file[:-4], name=name, n=NAMES.index(name)) for file, name in rows[::-1])
    return head + "".join(form.format(**entry) + "\n" for entry in fields)


def coco(rows=ROWS):
    return {
        "images": [{"id": f"i{row}", "file_name": file} for row, (file, _) in enumerate(rows)],
        "categories": [{"id": 9 - n, "name": name} for n, name in enumerate([*NAMES, "unused"])],
        "annotations": [
            {"image_id": f"i{row}", "category_id": 9 - NAMES.index(name)}
            for row, (_, name) in [*enumerate(rows), (0, rows[0])]
        ],
    }


FORMS = {
    "names.txt": lines("images/{f} {name}"),
    "numbers.txt": lines("images\\{f}\t{n}"),
    "excel.txt": lines("{f}\t{name}", "File\tClass\n"),
    "plain.csv": lines("images/{f},{name}", "path,label\n"),
    "excel.csv": "\ufeff"
    + lines('"{name}";{f};\r', "sep=;\r\nMy insects;;\r\n;;\r\nCLASS;File Name;\r\n")
    + ";;\r\n",
    "kaggle.csv": lines("{stem},{n}.0", "id,Label\n"),
    "pandas.csv": lines(
        "{stem},{f},./images/{f},{n}, {name} ,640", ",filename,filepath,class_id,class_name,width\n"
    ),
    "bare.csv": lines("{f},{name}"),
    "twice.tsv": lines("{f}\t{name}", "image\tcategory\n") * 2,
    "rows.jsonl": lines('{{"file_name": "{f}", "label": "{name}", "box": [1, 2]}}'),
    "coco.json": json.dumps(coco()),
    "records.json": json.dumps([{"image": file, "choice": [name]} for file, name in ROWS]),
    "map.json": json.dumps(dict(ROWS)),
    "windows.csv": lines("Q:\\my survey\\IMAGES\\{f},{name}", "File,Species\n"),
    "notebook.csv": lines("../input/set/pictures/{f},{name}", "path,label\n"),
    "studio.csv": lines("/data/upload/3/8a3f9c2b-{f},{name}", "image,choice\n"),
    "served.csv": lines("/data/local-files/?d=my%20set/images/{f},['{name}']", "image,labels\n"),
    "long.csv": lines("{f},{name},1 2", "path,label,mask\n").replace("1 2", "1 2 " * 40_000, 1),
    "boxes.csv": lines("{f},{name},1\n{f},{name},2", "filename,class,xmin\n"),
    "zeros.csv": "id,label\n" + "".join(f"{int(file[:3])},{name}\n" for file, name in ROWS),
    "aptos.csv": lines("{stem},{name}", "id_code,diagnosis\n"),
    "stems.csv": lines("{stem},{name}"),
    "labels.txt": lines("{stem} {name}"),
    "dicom.csv": lines("{stem}.dcm,{name}", "scan,label\n"),
    "headed.txt": lines("{f} {name}", "image label\n"),
    "reversed.txt": lines("{name} {f}"),
    "r.txt": lines('"1{stem}" "{f}" "{name}"', '"file" "label"\n'),
    "studio.json": json.dumps(
        [
            dict(data=dict(image=f), annotations=[dict(result=[dict(value=dict(choices=[n]))])])
            for f, n in ROWS
        ]
    ),
    "one-hot.csv": f"image, {', '.join(NAMES)}\n"
    + "".join(f"{file}, {', '.join(str(float(name == it)) for it in NAMES)}\n" for file, name in ROWS),
}


def write(root, name, text):
    return trees.write(root / name, gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())


def figures(splits):
    return splits.class_counts, splits.groups, splits.describe()["sizes"]


def test_every_form_gives_the_counts_and_groups_of_class_folders(load, check_labels, root, tmp_path):
    for file, name in ROWS:
        trees.write(tmp_path / "folders" / name / file, (root / "images" / file).read_bytes())
    samples = [(NAMES.index(name), (root / "images" / file).read_bytes()) for file, name in ROWS]
    trees.parquet(tmp_path / "hub/train.parquet", samples, NAMES)
    expected = [1, 20, 8, 4], {"many": [1, 2], "medium": [3], "few": [0]}, dict(train=33, probe=33, test=9)
    assert figures(load("folder", root=tmp_path / "folders")) == expected
    assert figures(load("folder", root=tmp_path / "hub")) == expected
    prints = set()
    for name, text in (FORMS | {"plain.csv.gz": FORMS["plain.csv"]}).items():
        splits = load("folder", root=root, train_list=write(tmp_path, name, text))
        check_labels(splits)
        assert figures(splits) == expected and overview(splits)[1] == [], name
        assert splits.class_names == (list("0123") if name in ("numbers.txt", "kaggle.csv") else NAMES)
        assert splits.name == f"folder:set/{name.partition('.')[0]}"
        prints.add(splits.test.fingerprint())
    assert len(prints) == 1


@pytest.mark.parametrize("name", FORMS)
def test_every_form_is_found_unasked(load, root, name):
    write(root, name, FORMS[name])
    assert load("folder", root=root).class_counts == [1, 20, 8, 4]


@pytest.mark.parametrize("name", ["metadata.csv", "images/metadata.csv", "images/metadata.jsonl"])
def test_hugging_faces_metadata_needs_no_key(load, check_labels, root, name):
    rows = lines("images/{f},{name}" if name == "metadata.csv" else "{f},{name}", "file_name,label\n")
    write(root, name, FORMS["rows.jsonl"] if name.endswith("l") else rows)
    splits = load("folder", root=root)
    check_labels(splits)
    assert splits.class_counts == [1, 20, 8, 4] and overview(splits)[1] == []
    assert load("folder", root=root, class_level=1).train.labels is None


def test_metadata_that_disagrees_with_the_folders_needs_a_key(load, tmp_path):
    files = [f"{shard}/{n}.jpg" for shard in "ab" for n in range(6)]
    for serial, file in enumerate(files):
        trees.write(tmp_path / file, trees.paint(0, serial))
    write(
        tmp_path, "metadata.csv", "file_name,label\n" + "".join(f"{f},{n % 3}\n" for n, f in enumerate(files))
    )
    with pytest.raises(UserError, match="`data.train_list=.*`data.class_level=1`"):
        load("folder", root=tmp_path)
    assert load("folder", root=tmp_path, label_column="label").class_names == list("012")
    assert load("folder", root=tmp_path, class_level=1).class_names == list("ab")


def test_captions_are_no_labels(load, root):
    write(root, "images/metadata.csv", lines("{f},a photo {stem}", "file_name,text\n"))
    splits = load("folder", root=root)
    assert splits.train.labels is None and "metadata.csv" in splits.findings.ignored[0]


def test_three_lists_are_joined_by_class_name(load, check_labels, root):
    parts = {"train": ROWS[::2], "probe": ROWS[::4], "test": ROWS[27::2]}
    files = {
        "train_list": write(root, "a.json", json.dumps(coco(parts["train"]))),
        "probe_list": write(root, "b.txt", lines("{f} {name}", rows=parts["probe"])),
        "test_list": write(root, "c.csv", lines("{f},{name}", "image,class\n", parts["test"])),
    }
    splits = load("folder", root=root, name="Insects", **files)
    check_labels(splits)
    assert splits.describe()["sizes"] == {role: len(rows) for role, rows in parts.items()}
    assert splits.name == "folder:Insects" and splits.findings.ignored[-1].endswith("; 13 in all)")


def test_an_unlabelled_folder_with_a_few_labelled_images(load, root):
    probe, test = (write(root, f"{n}.txt", lines("{f} {name}", rows=ROWS[n::5])) for n in (0, 1))
    splits = load("folder", root=root, probe_list=probe, test_list=test)
    assert splits.train.labels is None and splits.describe()["sizes"] == dict(train=33, probe=9, test=9)
    assert splits.groups == {"many": [1, 2], "medium": [0], "few": [3]}
    assert "5 down to 1 labelled images" in report(splits).text and overview(splits)[1] == []


def test_a_column_of_parts_keeps_test_rows_out_of_training(load, root):
    parts = ["Train", "train", "valid", "test"]
    text = "".join(f"{file},{name},{parts[row % 4]}\n" for row, (file, name) in enumerate(ROWS))
    table = write(root, "all.csv", "file,label,split\n" + text)
    for options in ({}, {"test_list": table}):
        splits = load("folder", root=root, train_list=table, **options)
        assert [splits.test.store.name(row) for row in splits.test.rows] == [
            f"images/{f}" for f, _ in ROWS[3::4]
        ]
        assert len(splits.train) == 22


def test_numbers_take_the_names_of_their_class_folders(load, check_labels, tmp_path):
    trees.folder(tmp_path)

    def listing(part, numbers):
        paths = sorted(path.relative_to(tmp_path) for path in tmp_path.glob(f"{part}/*/*"))
        return write(
            tmp_path, f"{part}.txt", "".join(f"{p} {numbers[int(p.parent.name[-1])]}\n" for p in paths)
        )

    train = listing("train", [7, 5, 3, 1])
    for test in ({"test_list": listing("val", [0, 1, 2, 3])}, {"test_part": "val"}):
        splits = load("folder", root=tmp_path, train_list=train, **test)
        check_labels(splits)
        assert splits.class_names[0] == "class 00" and len(splits.test) == 8


def test_kaggles_layout_with_equal_names_in_train_and_test(load, check_labels, root):
    (root / "images").rename(root / "train")
    trees.write(root / "test/000.jpg", trees.paint(3, 999))
    unlabelled = write(root, "test.csv", "id\n000\n")
    table = write(root, "train.csv", FORMS["kaggle.csv"])
    for keys in ({}, {"train_list": table}):
        check_labels(splits := load("folder", root=root, **keys))
        assert (len(splits.train), len(splits.test)) == (33, 9)
    with pytest.raises(UserError, match="No image of .*test.csv has a label"):
        load("folder", root=root, train_list=table, test_list=unlabelled)
    with pytest.raises(UserError, match="000 could be several images.*`data.train_part`"):
        load("folder", root=root, train_list=write(root, "labels.csv", FORMS["kaggle.csv"]))
    check_labels(load("folder", root=root, train_list=root / "labels.csv", train_part="train"))


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.csv", "id,coat\n000,x\n001,x\n002,y\n", "Set `data.label_column` to one of: coat"),
        ("a.csv", "file,label,class\n000.jpg,a,x\n001.jpg,a,y\n", "different labels in label, class"),
        ("a.csv", "left,right,label\n000.jpg,001.jpg,a\n", "left, right. Choose with `data.path_column`"),
        ("a.csv", "file,label\n000.jpg,a\n001.jpg,\n", "Every labelled image is of the class a"),
        ("a.csv", "file,label\n000.jpg,a\n,2\n", "line 3: no path"),
        ("a.csv", "file,label\n000.jpg,a\n001.jpg,b,c\n", "line 3: it has more cells"),
        ("a.csv", 'file,label\n000.jpg,"a\n001.jpg,b\n', "quotation mark that is not closed"),
        ("a.csv", "file,label\n000.jpg,a\n000.jpg,b\n", "single-label"),
        (
            "a.csv",
            "file,label\n000.jpg,a\ngone.jpg,b\n",
            "1 of the 2 images .* is missing .*\n  line 3: gone.jpg",
        ),
        ("a.csv", "file,label\n", "lists no images"),
        ("a.csv", "", "lists no images"),
        ("a.txt", "000.jpg 1\n001.jpg 1 5 9\n", "line 2: cannot read"),
        ("a.xlsx", "PK", "Save its table as CSV"),
        ("a.json", '{"images": [{"id": 1}]}', "'file_name' is missing"),
        ("a.json", '{"items": [{"image": "000.jpg"}]}', "Put its labels in a CSV file"),
        ("a.json", '{"file": {"0": "000.jpg"}, "label": {"0": "a"}}', "Put its labels in a CSV file"),
        ("a.json", "[1,\n", "line 2: not JSON"),
        ("a.json", "[" * 200_000, "a.json is nested too deeply"),
        ("a.jsonl", '{"a": ' * 200_000, "a.jsonl is nested too deeply"),
    ],
)
def test_a_doubtful_file_names_its_cause(load, root, name, text, said):
    with pytest.raises(UserError, match=said):
        load("folder", root=root, train_list=write(root, name, text))


def test_other_encodings_are_refused(load, root):
    Path(root / "a.csv").write_text(FORMS["plain.csv"], encoding="cp1252")
    with pytest.raises(UserError, match="Save it as UTF-8"):
        load("folder", root=root, train_list=root / "a.csv")
