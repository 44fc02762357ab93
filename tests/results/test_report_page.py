"""The page of one run, in a real browser."""

import base64
import io
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from results.made_up import HOSTILE, command, save_tested

import ltssl
from ltssl.data import ArraySet, Splits
from ltssl.formats import read_record
from ltssl.formats.loading import find
from ltssl.leaderboard.frame import Arrangement, frame_of
from ltssl.plots.labels import labels as plot_labels
from ltssl.runs import summary

CSS = "css selector"
COLOURS = {"<img src=x onerror=alert(1)>": (220, 30, 30), "é & 中": (30, 220, 30), "a_b*c": (30, 30, 220)}
RED, GREEN, BLUE = COLOURS
WRONG = f'test/{BLUE}/"wrong".png'
QUICK = {
    "augment.size": 16,
    "backbone": {"type": "cifar_resnet", "layers": (1, 1, 1, 1), "channels": (8, 8, 8, 8)},
    "evaluation.probe.epochs": 2,
    "evaluation.logistic.strengths": [1, 1000],
    "runtime.workers": 0,
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A folder with `images` of three colours and a `run` from weights. One red image is labelled blue."""
    home, rng = tmp_path_factory.mktemp("study"), np.random.default_rng(0)
    files = {WRONG: RED}
    for name, count in zip(COLOURS, (12, 6, 4), strict=True):
        files |= {f"train/{name}/{number}.png": name for number in range(count)}
        files |= {f"test/{name}/{number}.png": name for number in range(3)}
    for file, name in files.items():
        (path := home / "images" / file).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((COLOURS[name] + rng.integers(-9, 9, (16, 16, 3))).astype(np.uint8)).save(path)
    start = ltssl.evaluate("untrained", data_root=home / "images", work_dir=home / "start", cfg_options=QUICK)
    options = QUICK | {"backbone.checkpoint": str(ltssl.export(start.file, home / "start.safetensors"))}
    given = dict(data_root=home / "images", epochs=2, batch_size=8, cfg_options=options)
    ltssl.train("simclr_folder", work_dir=home / "run", **given)
    return home


def colour(image):
    """Which of red, green and blue a picture of the page is."""
    content = base64.b64decode(image.get_attribute("src").partition(",")[2])
    return list(COLOURS)[np.asarray(Image.open(io.BytesIO(content))).mean((0, 1)).argmax()]


def test_the_page_shows_the_run_and_its_wrong_label_and_sorts_its_classes(study, browser, tmp_path):
    command("report", study / "run", "--out", file := tmp_path / "report.html")
    assert str(study) not in file.read_text()
    browser.get(file.as_uri())
    text = browser.find_element(CSS, "body").text
    assert re.search(r"90.0% \(95% interval .* the score is 91.7%", text, re.DOTALL)
    for said in ("2 epochs on 22 images", "Against the starting weights", f"{BLUE} taken for {RED}: 1 of 4"):
        assert said in text
    assert len(browser.find_elements(CSS, "img.sheet")) == 2  # the curves and the views
    assert browser.execute_script("return [...document.images].every(image => image.naturalWidth)")
    (mistake,) = browser.find_elements(CSS, ".mistakes figure")
    assert WRONG in mistake.text and "%)" in mistake.text and colour(mistake.find_element(CSS, "img")) == RED

    def classes():
        rows = browser.find_elements(CSS, "#classes tbody")
        return [(it.find_element(CSS, "th").text, colour(it.find_element(CSS, "img"))) for it in rows]

    assert classes() == [(name, name) for name in COLOURS]
    recall = browser.find_element("xpath", "//button[text()='Recall']")
    recall.click(), recall.click()
    assert classes()[0] == (BLUE, BLUE) and browser.get_log("browser") == []


def test_a_figure_names_a_run_beside_its_start_without_the_settings_of_training(study):
    names = plot_labels(frame_of(find(study / "run"), Arrangement(), print))
    assert len(names) == 2 and not any("=" in name for name in names)


def test_it_works_without_the_images_and_finds_those_that_have_moved(cli, study):
    shutil.copytree(study / "images", "images")
    ltssl.evaluate("untrained", data_root="images", work_dir="w", cfg_options=QUICK)

    def page(*flags):
        cli("report", "w", "--out", "page.html", *flags)
        return Path("page.html").read_text()

    assert "data:image" not in (bare := page("--no-images")) and ".png" not in bare and "taken for" in bare
    Path("images").rename("moved")
    assert "data:image" not in (lost := page()) and "wrong" in lost and "without the images" in lost
    assert "data:image" in (found := page("--data-root", "moved")) and "have changed" not in found
    Path("moved", WRONG).unlink()
    Path("moved/train", BLUE, "0.png").write_bytes(b"\x89PNG broken")
    assert "have changed" in page("--data-root", "moved")
    assert "does not exist" in cli("report", "w", "--out", "page.html", "--data-root", "typo", status=1).err
    Path("page.html").write_text("<!doctype html>\nMy notes\n")
    assert "--overwrite" in cli("report", "w", "--out", "page.html", status=1).err


def test_a_run_on_images_in_memory_has_pictures(finished, tmp_path):
    command("report", finished, "--out", tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text().count("<figure><img") == 24


def test_names_stay_text_and_untested_classes_are_counted(browser, tmp_path):
    labels = np.array([0, 1, 2, 3, 3, 6])
    run = save_tested(tmp_path, HOSTILE[5], labels[::-1], labels, edits={"data.class_names": HOSTILE})
    command("report", run, "--out", tmp_path / "page.html", tmp_path / "classes.md")
    browser.get((tmp_path / "page.html").as_uri())
    names = [it.get_attribute("textContent") for it in browser.find_elements(CSS, "#classes tbody th")]
    assert sorted(names) == sorted(HOSTILE) and not browser.find_elements(CSS, "img")
    assert "over 5 of 7 classes" in browser.find_element(CSS, ".answer").text
    assert "over 5 of 7 classes" in (tmp_path / "classes.md").read_text()


def test_a_thousand_classes_of_noise_stay_under_10_mb(tmp_path, register):
    rng, labels = np.random.default_rng(0), np.arange(1000)
    images = ArraySet(rng.integers(0, 256, (1000, 3, 128, 128), np.uint8), labels)

    names = list(map(str, labels))

    class Noise:
        def load(self):
            return Splits("noise", images, images, images, names, {})

    section = {"type": register(ltssl.DATASETS, "noise", Noise)}
    edits = {
        "data.class_names": names,
        "data.fingerprints.test": images.fingerprint(),
        "config.data": section,
    }
    run = save_tested(tmp_path, "simclr", labels[::-1], labels, config={"epochs": 0}, edits=edits)
    command("report", run, "--out", file := tmp_path / "page.html")
    assert (
        file.read_text().count("data:image") > 1000 and file.stat().st_size < 7e6
    )  # mistakes add under 2 MB


def test_the_share_of_classes_without_a_training_label_is_given_everywhere(tmp_path, capsys):
    labels, reading = np.arange(8) % 4, {"chosen": 30, "test_of_unseen_classes": 2}
    run = save_tested(tmp_path, "simclr", labels, labels, edits={"data.reading": reading})
    command("report", run, "--no-images", "--out", tmp_path / "page.html")
    command("report", run), command("leaderboard", run)
    texts = (tmp_path / "page.html").read_text(), capsys.readouterr().out, summary(read_record(run))
    assert [text.count("2 of 8 test images (25.0%), the class has no training") for text in texts] == [
        1,
        2,
        1,
    ]


@pytest.mark.parametrize("epochs", [0, 2])
def test_only_a_run_that_trained_saw_test_images(tmp_path, capsys, epochs):
    labels, edits = np.arange(8) % 4, {"data.reading": {"pretraining_saw": 3}}
    run = save_tested(tmp_path, "simclr", labels, labels, config={"epochs": epochs}, edits=edits)
    command("report", run, "--no-images", "--out", tmp_path / "page.html"), command("leaderboard", run)
    for text in ((tmp_path / "page.html").read_text(), capsys.readouterr().out):
        assert ("Pre-training saw 3 test images" in text) == bool(epochs)
