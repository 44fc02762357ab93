from pathlib import Path

import pytest
from results.made_up import command, paper_record, record, save, save_run

from ltssl.errors import UserError
from ltssl.formats import read_record, record_name, write_record
from ltssl.leaderboard import sharing

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("docs/benchmarks").mkdir(parents=True)
    Path("docs/benchmarks/results.md").write_text(f"Before.\n\n{sharing.BEGIN}\n{sharing.END}\n\nAfter.\n")
    save_run(paper_record(avg=51.25), Path("sweep/a/seed0"))
    save([record(avg=33.5)], Path("sweep/b"))
    command("share", "sweep")
    return sorted(sharing.FOLDER.iterdir())


def test_the_repositorys_records_and_table_are_in_order():
    folder = REPOSITORY / sharing.FOLDER
    assert sharing.page_of(folder) is not None
    assert sharing.check(folder) == len(list(folder.glob("*.json")))


def test_sharing_adds_files_and_writes_the_tables(checkout, capsys):
    assert [path.name for path in checkout] == [record_name(read_record(path)) for path in checkout]
    page = Path("docs/benchmarks/results.md").read_text()
    assert page.startswith("Before.\n") and page.endswith("\nAfter.\n")
    assert all(number in page for number in ("51.25", "33.50", "*50.72*"))
    command("share", "sweep/a/seed0")
    command("share", "--check")
    out = capsys.readouterr().out
    assert "already has" in out and "All 2 records" in out
    assert (
        sorted(sharing.FOLDER.iterdir()) == checkout
        and Path("docs/benchmarks/results.md").read_text() == page
    )


def test_one_bad_record_stops_all(checkout):
    save([record(seed=5)], Path("more"))
    Path("more/z.json").write_text("{")
    with pytest.raises(UserError, match="z.json.*Nothing was shared"):
        command("share", "more")
    assert sorted(sharing.FOLDER.iterdir()) == checkout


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
    assert sharing.check() == 1
    Path("docs/benchmarks/results.md").write_text("No markers.")
    with pytest.raises(UserError, match="markers"):
        command("share")


def test_another_folder_leaves_the_docs_alone(checkout):
    page = Path("docs/benchmarks/results.md").read_text()
    command("share", "sweep/b", "--to", "mine")
    assert sharing.check(Path("mine")) == 1 and Path("docs/benchmarks/results.md").read_text() == page
    for words, message in ((["docs"], "No records"), (["--check", "--to", "absent"], "no folder absent")):
        with pytest.raises(UserError, match=message):
            command("share", *words)
