"""The command, on a folder whose file names give away each image's class."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ltssl.data.datasets.folder import Folder

COLOURS = {"red": (200, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 200)}
SMALL = [
    *("--data-root", "images", "--cfg-options", "augment.size=16", "runtime.workers=0"),
    *("backbone.type=cifar_resnet", "backbone.channels=(8,8,8,8)"),
]


def paint(folder, sizes=(40, 15, 5), seed=0):
    rng, folder = np.random.default_rng(seed), Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for (name, colour), size in zip(COLOURS.items(), sizes, strict=True):
        for number in range(size):
            pixels = (colour + rng.integers(-30, 30, (16, 16, 3))).astype(np.uint8)
            Image.fromarray(pixels).save(folder / f"{name}_{seed}{number:02}.png")


def read(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def class_of(path):
    return next(name for name in COLOURS if name in path)


def fill(path, delimiter=","):
    rows = [[row["path"], class_of(row["path"]), row["split"]] for row in read(path)]
    with open(path, "w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([["path", "label", "split"], *rows])


@pytest.fixture
def select(cli):
    def run(out="images/round1.csv", count=10, *flags, status=0):
        result = cli("select", "untrained", "--out", out, "--count", count, *flags, *SMALL, status=status)
        return result.err if status else read(out)

    return run


def test_two_rounds_add_up_to_labels_that_evaluate(select, cli):
    paint("images")
    first = select()
    assert [row["split"] for row in first] == ["", "", "", "", "test"] * 2
    assert {row["label"] for row in first} == {""} and {class_of(row["path"]) for row in first} == {*COLOURS}
    assert Path("images/round1.html").read_text().count("data:image/jpeg") == 10
    assert select() == first
    fill("images/round1.csv", ";")
    rows = first + select("images/round2.csv")
    fill("images/round2.csv")
    assert len({row["path"] for row in rows}) == 20
    splits = Folder("images").load()
    assert set(splits.test.names()) == {row["path"] for row in rows if row["split"]}
    assert set(splits.probe.names()) == {row["path"] for row in rows if not row["split"]}
    assert len(splits.train) == 56
    assert "Logistic" in cli("evaluate", "untrained", "--protocol", "logistic", *SMALL).out


def test_no_image_is_in_two_sheets(select):
    paint("images")
    sheets = [select(out) for out in ("images/round1.csv", "a.csv", "b.csv")]
    assert len({row["path"] for rows in sheets for row in rows}) == 30


def test_a_round_keeps_the_test_images_and_only_fair_ones_are_cross_validated(select, cli):
    paint("images")
    for name, sizes in (("red", (10, 0, 0)), ("green", (0, 10, 0))):
        paint(f"images/{name}", sizes, seed=1)
    before = set(Folder("images").load().test.names())
    rows = select("images/round1.csv", 10, "--test-share", 0.2)
    fill("images/round1.csv")
    splits = Folder("images").load()
    assert set(splits.test.names()) == before | {row["path"] for row in rows if row["split"]}
    assert splits.findings.counts["chosen"] == 8 and sum(splits.findings.counts["chance_counts"]) == 22
    cli("evaluate", "untrained", "--protocol", "cross_validation", "--work-dir", "w", *SMALL)
    scored = set(np.load(next(Path("w").rglob("*.predictions.npz")))["names"])
    assert len(scored) == 22 and not scored & {row["path"] for row in rows if not row["split"]}


@pytest.mark.parametrize(
    "text", ["path,label,split\na.png,fox,\n", "path;label;split\na.png;fox;\n", "notes"]
)
def test_a_file_with_work_in_it_is_never_replaced(select, text):
    Path("next.csv").write_text(text)
    assert "never replaced" in select("next.csv", status=1)
    assert Path("next.csv").read_text() == text


def test_odd_names_stay_text_and_are_read_back(select):
    paint("images", (4, 3, 2))
    names = ["=1+1 red.png", '<b>é, "red".png', " red .png", "-red.png"]
    for number, name in enumerate(names):
        Path(f"images/red_0{number:02}.png").rename(f"images/{name}")
    assert not any(row["path"][0] in "=-+@" for row in select(count=9))
    assert "<b>é" not in Path("images/round1.html").read_text(encoding="utf-8")
    fill("images/round1.csv")
    assert (Folder("images").read().labels >= 0).all()


def test_test_images_copies_and_broken_files_are_passed_over(select):
    for name, place in [("red", 0), ("green", 1)]:
        paint(f"images/train/{name}", np.eye(3, dtype=int)[place] * 2, seed=1)
        paint(f"images/test/{name}", np.eye(3, dtype=int)[place] * 2, seed=2)
    paint("images/train", (3, 2, 1))
    for number, path in enumerate(["test/red/red_200.png", "train/red/red_100.png", "train/red_000.png"]):
        shutil.copy(f"images/{path}", f"images/train/red_copy{number}.png")
    Path("images/train/broken.png").write_bytes(b"no image")
    rows = select(count=6)
    assert {row["path"] for row in rows} == {
        f"train/{path.name}" for path in Path("images/train").glob("*_0*")
    }
    assert not any(row["split"] for row in rows)
    assert "only 6 have no label" in select(count=7, status=1)
    assert "split of their own" in select("next.csv", 5, "--test-share", 0.2, status=1)
    fill("images/round1.csv")
    splits = Folder("images").load()
    assert set(splits.class_names) == {*COLOURS}
    assert all(name.startswith("test/") for name in splits.test.names())


@pytest.mark.parametrize("size", [3, 12])
def test_rounds_spread_over_groups_and_keep_them_on_one_side(select, size):
    paint("images")
    groups = {path.name: number // size for number, path in enumerate(sorted(Path("images").iterdir()))}
    Path("images/patients.csv").write_text(
        "path,patient\n" + "".join(f"{a},P{b}\n" for a, b in groups.items())
    )
    rows = []
    for out in ("images/round1.csv", "images/round2.csv"):
        rows += select(out)
        fill(out)
    tested, chosen = ([groups[row["path"]] for row in rows if row["split"] == it] for it in ("test", ""))
    assert len(tested) == 4 and not set(tested) & set(chosen)
    assert np.bincount(chosen).max() == -(-16 // (60 // size - len(set(tested))))
    assert len(Folder("images").load().test) == 4


def test_a_run_on_other_data_chooses_too(cli, finished):
    paint("images", (5, 3, 2))
    cli("select", finished, "--data-root", "images", "--count", 4, "--out", "next.csv", "--test-share", 0)
    assert [row["split"] for row in read("next.csv")] == [""] * 4
    assert "--data-root" in cli("select", finished, "--out", "next.csv", status=1).err
