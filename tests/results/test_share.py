from pathlib import Path

import numpy as np
import pytest
from results.made_up import command, entered, save_tested

from ltssl.errors import UserError
from ltssl.formats import read_record, record_name, write_record
from ltssl.formats.predictions import predictions_path
from ltssl.leaderboard import sharing

REPOSITORY = Path(__file__).parents[2]
PAGE = Path("docs/benchmarks/results.md")
LABELS = np.repeat(np.arange(6), 10)


def part(kind, flags):
    return f"<!-- {kind}: {flags} -->\n<!-- end -->\n"


def scored(folder, method="simclr", **more):
    return save_tested(Path(folder), method, np.where(np.arange(60) % 4, LABELS, 0), LABELS, **more)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PAGE.parent.mkdir(parents=True)
    PAGE.write_text(f"Before.\n\n{part('table', '--data folder')}\nAfter.\n")
    scored("sweep/a/seed0")
    scored("sweep/b", "bcl")
    command("share", "sweep")
    return sorted(sharing.FOLDER.glob("*.json"))


def shared():
    return sorted(sharing.FOLDER.glob("*.json"))


def test_the_repositorys_records_and_pages_are_in_order():
    command("share", "--check", "--to", REPOSITORY / sharing.FOLDER)
    assert 4 <= (REPOSITORY / PAGE).read_text().replace("| :-", "|--").count("\n|--") <= 8


def test_sharing_adds_files_and_writes_the_tables(checkout, capsys):
    assert [path.name for path in checkout] == [record_name(read_record(path)) for path in checkout]
    page = PAGE.read_text()
    assert (
        page.startswith("Before.\n") and page.endswith("\nAfter.\n") and "| BCL" in page and "80.00" in page
    )
    command("share", "sweep/a/seed0")
    command("share", "--check")
    out = capsys.readouterr().out
    assert "already has" in out and "All 2 records" in out
    assert shared() == checkout and PAGE.read_text() == page


def test_the_readme_gets_a_benchmarks_best_result_and_figure(checkout):
    Path("README.md").write_text(
        part("answer", "--benchmark adapt-v1") + part("figure", "--benchmark adapt-v1")
    )
    entered("new", "adapt-v1", "plankton", "bcl", 0.6)
    command("share", "new")
    text = Path("README.md").read_text()
    assert "BCL scores highest, with 60.0%" in text and "of Plankton alone" in text
    assert "(docs/figures/adapt-v1.png)" in text and Path("docs/figures/adapt-v1.png").stat().st_size > 5000


def test_one_bad_record_stops_all(checkout):
    scored("more/a", seed=5)
    Path("more/z.json").write_text("{")
    with pytest.raises(UserError, match="z.json.*Nothing was shared"):
        command("share", "more")
    assert shared() == checkout


@pytest.mark.parametrize(
    "key, value, predictions",
    [("few", 99, True), ("avg", 99, True), ("per_class", [99.0] * 6, True), ("few", 99, False)],
)
def test_an_edited_figure_is_refused(checkout, key, value, predictions):
    edited = read_record(file := scored("more", seed=5))
    edited["metrics"]["linear"][key] = value
    write_record(edited, file)
    if not predictions:
        predictions_path(file).unlink()
    with pytest.raises(UserError, match="disagrees with.*Nothing was shared"):
        command("share", "more")
    assert shared() == checkout


def test_an_entry_must_fit_its_benchmark_and_keep_its_predictions(checkout):
    entered("short", "adapt-v1", "plankton", "bcl", 0.6, epochs=1)
    with pytest.raises(UserError, match="does not fit adapt-v1: epochs is 1, not 2"):
        command("share", "short")
    predictions_path(entered("bare", "adapt-v1", "plankton", "bcl", 0.6)).unlink()
    with pytest.raises(UserError, match="would enter adapt-v1, and has no predictions"):
        command("share", "bare")


def test_check_finds_edits_and_broken_files(checkout):
    edited = read_record(checkout[0])
    edited["metrics"]["linear"]["avg"] = 99
    write_record(edited, checkout[0])
    checkout[1].write_text("{")
    with pytest.raises(UserError) as error:
        command("share", "--check")
    assert f"{checkout[0]} was edited" in str(error.value)
    assert f"{checkout[1]} is not valid JSON" in str(error.value)


def test_a_stale_table_is_found_and_mended(checkout):
    checkout[0].unlink()
    with pytest.raises(UserError, match="out of date"):
        command("share", "--check")
    command("share")
    command("share", "--check")
    PAGE.write_text(text := "<!-- table: --data folder -->\nMy words.\n")
    with pytest.raises(UserError, match="lost its line"):
        command("share")
    assert PAGE.read_text() == text


def test_another_folder_leaves_the_docs_alone(checkout):
    page = PAGE.read_text()
    scored("more", "focal")
    command("share", "more", "--to", "mine")
    assert len(list(Path("mine").glob("*.json"))) == 1 and PAGE.read_text() == page
    for words, message in ((["docs"], "No records"), (["--check", "--to", "absent"], "no folder absent")):
        with pytest.raises(UserError, match=message):
            command("share", *words)
