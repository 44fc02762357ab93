"""Where the commands write, and what they make of a real run."""

import shutil
from pathlib import Path

import pytest
import trees

import ltssl
from ltssl.plots import style


@pytest.mark.parametrize(
    ("command", "written"),
    [
        ("leaderboard ~/run --out=~/table.md", "table.md"),
        ("plot ~/run --only curves nmi prior --out=~/plots", "plots/nmi.png"),
        ("share ~/run --to=~/shared", "shared"),
        ("export ~/run --out=~/b.safetensors", "b.safetensors"),
    ],
)
def test_a_tilde_is_the_home_folder(cli, finished, tmp_path, monkeypatch, command, written):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    shutil.copytree(finished, "home/run")
    cli(*command.split())
    assert Path("home", written).exists()
    assert not Path("~").exists()
    assert len(ltssl.load_results("~/run")) == 1


def test_a_table_does_not_replace_a_record(cli, finished):
    assert "names no format" in cli("leaderboard", finished, "--out", "result.json", status=1).err
    assert "BCL" in cli("leaderboard", finished, "--where", "tau=0.05").out


def test_our_own_plots_are_no_class(cli, tmp_path):
    root = trees.folder(tmp_path / "mine", "classes").root
    flags = ["simclr_folder", "--data-root", root, "--cfg-options", "runtime.workers=0"]
    first = cli("check-data", *flags, "--histogram", root / "work_dirs/plots/classes.png").out
    changed = set(cli("check-data", *flags).out.splitlines()) - set(first.splitlines())
    assert len(changed) == 1 and "those of programs (work_dirs;" in changed.pop()


def test_a_list_can_be_turned_off_by_flag(cli, tmp_path):
    root = trees.folder(tmp_path / "mine", "classes").root
    flags = ["simclr_folder", "--data-root", root, "--cfg-options", "runtime.workers=0"]
    assert cli("check-data", *flags, "data.train_list=False").out == cli("check-data", *flags).out


def test_a_label_keeps_its_pen_between_figures():
    with style.applied():
        assert style.pens(["a", "b", "c"])["c"] == style.pens(["c"])["c"]


def test_toy(cli):
    assert "seed" in cli("toy", "linear", "--seeds", 0, "--out", "toys").out.lower()
    assert Path("toys/toy-linear.png").exists()
