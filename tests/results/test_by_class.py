"""The report by class, the confusion matrix, and what a command prints of a small test set."""

import csv
import io

import numpy as np
import pytest
from matplotlib.text import Text
from results.made_up import HOSTILE, command, record, save, save_tested
from scipy import stats
from sklearn import metrics

import ltssl
from ltssl.errors import UserError
from ltssl.formats import read_record
from ltssl.leaderboard.by_class import scored_in
from ltssl.logs import warn_once
from ltssl.plots import style
from ltssl.plots.confusion import confusion
from ltssl.runs import summary

RNG = np.random.default_rng(0)
LABELS = np.repeat(np.arange(7), [60, 40, 20, 10, 6, 3, 1])
PREDICTED = np.where(RNG.random(len(LABELS)) < 0.6, LABELS, RNG.integers(6, size=len(LABELS)))


@pytest.fixture
def run(tmp_path):
    save_tested(tmp_path / "run", "simclr", PREDICTED, LABELS, edits={"data.class_names": HOSTILE})
    return tmp_path / "run"


def test_the_report_agrees_with_scikit_learn(run):
    found = ltssl.report(run)
    precision, recall, _, sizes = metrics.precision_recall_fscore_support(
        LABELS, PREDICTED, zero_division=np.nan
    )
    assert found["class"].tolist() == HOSTILE and found["test"].tolist() == sizes.tolist()
    assert found["train"].tolist() == read_record(run / "result.json")["data"]["class_counts"]
    np.testing.assert_allclose(found[["precision", "recall"]].T, [100 * precision, 100 * recall])
    matrix = metrics.confusion_matrix(LABELS, PREDICTED)
    exact = stats.binomtest(matrix[5, 5], 3).proportion_ci()
    assert found.loc[5, ["recall_low", "recall_high"]].tolist() == pytest.approx([100 * end for end in exact])
    np.fill_diagonal(matrix, 0)
    assert found["mistakes"].fillna(0).tolist() == matrix.max(1).tolist()
    assert found["mistaken_for"][0] == HOSTILE[matrix[0].argmax()]


def test_files_keep_names_as_text_and_replace_only_their_own(run, tmp_path):
    files = [tmp_path / name for name in ("report.csv", "report.md", "matrix.png")]
    command("report", run, "--out", *files)
    command("report", run, "--out", *files[:2])
    lines = list(csv.DictReader(io.StringIO(files[0].read_text(encoding="utf-8-sig"))))
    assert lines[1]["class"] == "'=1+1" and files[2].read_bytes().startswith(b"\x89PNG")
    files[1].write_text("My notes")
    with pytest.raises(UserError, match="--overwrite"):
        command("report", run, "--out", files[1])


def test_an_old_record_gives_recall_and_several_runs_are_not_guessed(tmp_path, capsys):
    save([record(), record(seed=1)], tmp_path)
    command("report", tmp_path / "run0", "--metric", "knn")
    assert "45.0" in (out := capsys.readouterr().out) and "no predictions" in out
    with pytest.raises(UserError, match="holds 2 evaluations"):
        command("report", tmp_path)
    with pytest.raises(UserError, match="Valid: knn, linear"):
        command("report", tmp_path / "run0", "--metric", "nmi")
    with pytest.raises(UserError, match="needs the record's predictions"):
        command("report", tmp_path / "run0", "--out", tmp_path / "matrix.png")


def test_the_matrix_of_few_classes_is_whole(run):
    with style.applied():
        shown = confusion(scored_in(run)).axes[0].images[0].get_array()
    np.testing.assert_allclose(shown, 100 * metrics.confusion_matrix(LABELS, PREDICTED, normalize="true"))


@pytest.mark.filterwarnings("error")
def test_plot_draws_the_matrix_of_a_run_beside_its_start_and_says_once_what_the_font_lacks(tmp_path, capsys):
    names = {"data.class_names": list("魚鳥虫犬猫馬牛")}
    save_tested(tmp_path, "simclr", PREDICTED, LABELS, edits=names)
    save_tested(tmp_path / "evaluations", "external", LABELS, LABELS, config={"epochs": 0}, edits=names)
    (tmp_path / "evaluations/result.json").rename(tmp_path / "evaluations/start.json")
    warn_once.cache_clear()
    command("plot", tmp_path, "--only", "confusion")
    assert (tmp_path / "plots/confusion.png").is_file() and capsys.readouterr().err.count("font lacks") == 1


@pytest.mark.parametrize("classes", [3, 40])
def test_a_long_title_stays_inside_the_figure(tmp_path, classes):
    labels = np.repeat(np.arange(classes), 2)
    start = {"backbone.name": "W" * 30 + "vit_small_patch14_dinov2.lvd142m" * 3, "backbone.pretrained": True}
    with style.applied():
        figure = confusion(scored_in(save_tested(tmp_path, "simclr", labels[::-1], labels, config=start)))
        figure.draw_without_rendering()
        for title in [*figure.texts, *(axes.title for axes in figure.axes)]:
            box = title.get_window_extent()
            assert box.x0 >= 0 and box.x1 <= figure.bbox.x1 and box.y1 <= figure.bbox.y1


def test_the_pages_bars_are_the_intervals_and_it_says_so(run, capsys):
    command("leaderboard", run, "--format", "html")
    page = capsys.readouterr().out
    exact = stats.binomtest((PREDICTED == LABELS).sum(), len(LABELS)).proportion_ci()
    assert f", {100 * exact.low:.3f}"[:-1] in page and "with any 95% intervals" in page


def test_a_thousand_classes_give_bins_and_named_pairs(tmp_path):
    labels = np.repeat(np.arange(1000), 5)
    predicted = np.where(labels == 999, 3, labels)
    with style.applied():
        figure = confusion(scored_in(save_tested(tmp_path, "simclr", predicted, labels, ratio=10)))
    expected = np.zeros((10, 10))
    expected[9, 0] = 1
    np.testing.assert_allclose(figure.axes[0].images[0].get_array(), expected)
    texts = [text.get_text() for text in figure.findobj(Text)]
    assert "class 999 → class 3" in texts and len(texts) < 200


def printed(file):
    return summary(read_record(file))


def test_the_summary_gives_counts_intervals_and_advice(run, tmp_path):
    lines = printed(run / "result.json").splitlines()
    assert lines[3].split()[:2] == ["95%", "CI"] and lines[4].split()[2:] == [
        "140",
        "120",
        "16",
        "4",
        "140",
    ]
    assert "3 of 7 classes have fewer than 10 test images" in lines[-2] and "cross_validation" in lines[-2]
    labels = np.repeat(np.arange(3), 30)
    assert "fewer than" not in printed(save_tested(tmp_path / "a", "simclr", labels, labels))
    grouped = printed(save_tested(tmp_path / "b", "simclr", labels, labels, np.arange(90) // 10))
    assert "fewer than 10 groups" in grouped and "[29.24, 100.00]" in grouped  # three of three
    done = {"evaluator.name": "cross_validation"}
    assert "--protocol" not in printed(save_tested(tmp_path / "c", "simclr", PREDICTED, LABELS, edits=done))
