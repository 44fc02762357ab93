"""ltssl replaces its own output, and a user's file only with --overwrite."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
from matplotlib.figure import Figure
from PIL import Image
from safetensors.torch import save_file

import ltssl
from ltssl import UserError
from ltssl.config import Overrides
from ltssl.files import atomic, is_foreign, write_text
from ltssl.formats.figures import RASTER, VECTOR, is_figure, save_figure
from ltssl.sweeps import Selection, read_suite

MINE = b"Three months of work\n"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(("leaderboard {run} --out {name}", f"t.{suffix}") for suffix in ("md", "tex", "csv", "html")),
        ("export {run} --out {name}", "model.safetensors"),
        ("plot {run} --only prior --out .", "prior.pdf"),
        ("check-data {run}/config.py --histogram {name}", "classes.png"),
        ("check-data {run}/config.py --views {name}", "views.jpg"),
    ],
)
def test_a_command_replaces_only_its_own_output_and_follows_a_link(cli, finished, command, name):
    words = command.format(run=finished, name=name).split()
    Path("target").write_bytes(MINE)
    Path(name).symlink_to("target")
    refused = cli(*words, status=1)
    assert name in refused.err and "--overwrite" in refused.err and not refused.out
    assert sorted(os.listdir()) == sorted([name, "target"]) and Path("target").read_bytes() == MINE
    cli(*words, "--overwrite")
    assert Path(name).is_symlink() and Path("target").read_bytes() != MINE
    cli(*words)


@pytest.mark.parametrize(
    ("name", "own"),
    [("t.md", "\n## Discussion\n\nOurs.\n"), ("t.tex", "\\section{Discussion}\n"), ("t.csv", "mean,,3\n")],
)
def test_a_document_that_holds_a_table_is_the_users(cli, finished, name, own):
    cli("leaderboard", finished, "--reported", "--out", name)
    cli("leaderboard", finished, "--out", name)
    table = Path(name).read_text()
    for text in (table + own, own + table, table + own + table):
        Path(name).write_text(text)
        cli("leaderboard", finished, "--out", name, status=1)


def test_weights_from_elsewhere_and_a_toy_figure_survive(cli, finished):
    save_file({"weight": torch.ones(3)}, "model.safetensors")
    with pytest.raises(UserError, match="--overwrite"):
        ltssl.export(finished, "model.safetensors")
    Image.new("RGB", (8, 8)).save("toy-linear.png")
    assert "--overwrite" in cli("toy", "linear", "--out", ".", status=1).err


@pytest.mark.parametrize("suffix", RASTER + VECTOR)
def test_a_figure_is_told_from_a_users_in_every_format(tmp_path, suffix):
    path = tmp_path / f"curves{suffix}"
    save_figure(Figure((1, 1)), path)
    assert is_figure(path)
    Figure((1, 1)).savefig(path)
    assert is_foreign(path, is_figure)


@pytest.mark.parametrize(
    ("name", "width", "own"), [("curves", 7.6, True), ("curves", 6.4, False), ("a", 7.6, False)]
)
def test_the_unmarked_plots_of_the_first_releases_are_recognised(tmp_path, name, width, own):
    paths = [tmp_path / f"{name}.png", tmp_path / f"{name}.pdf"]
    for path in paths:
        Figure((width, 1)).savefig(path, dpi=150)
    assert [is_figure(path) for path in paths] == [own, own]


def test_a_run_replaces_a_users_files_only_when_told_to(tmp_path):
    writers = {
        "config.py": lambda path: path.write_text("epochs = 3\n"),
        "history.json": lambda path: path.write_text('{"loss": [1]}'),
        "held_out.json": lambda path: path.write_text("[]"),
        "result.json": lambda path: path.write_text('{"format": "mine"}'),
        "embedding.npz": lambda path: np.savez(path, features=[1]),
        "checkpoint.pth": lambda path: torch.save({"format": "mine"}, path),
    }
    config = tiny.CONFIG | dict(epochs=1)
    for name, write in writers.items():
        (folder := tmp_path / name).mkdir()
        write(folder / name)
        with pytest.raises(UserError, match=f"{name}.*--overwrite"):
            ltssl.train(config, work_dir=folder)
        assert os.listdir(folder) == [name]
        (tmp_path / "all").mkdir(exist_ok=True)
        shutil.move(folder / name, tmp_path / "all")
    record = ltssl.train(config, work_dir=tmp_path / "all", overwrite=True)
    assert ltssl.train(config, work_dir=tmp_path / "all", resume=True) == record
    with pytest.raises(UserError, match="already holds a run"):
        ltssl.train(config, work_dir=tmp_path / "all", overwrite=True)
    for name in ("checkpoint.pth", "result.json"):
        (tmp_path / "all" / name).unlink()
    ltssl.train(config, work_dir=tmp_path / "all")


def test_a_sweep_checks_its_folders_first(tmp_path):
    suite = dict(config=tiny.CONFIG | dict(epochs=1), seeds=[0, 1])
    first, last = (cell.path for cell in read_suite(suite, tmp_path, Overrides(), Selection()))
    write_text(last / "history.json", "mine")
    with pytest.raises(UserError, match="--overwrite"):
        ltssl.sweep(suite, work_dir=tmp_path)
    assert not first.exists()
    assert not ltssl.sweep(suite, work_dir=tmp_path, seeds=[1], overwrite=True)[0].error


def test_the_next_write_removes_what_a_killed_one_left_and_nothing_else(tmp_path):
    kill = (
        "import os, pathlib, ltssl.files\nwith ltssl.files.atomic(pathlib.Path('a')): os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", kill], cwd=tmp_path, check=False)
    (left,) = tmp_path.iterdir()
    (mine := tmp_path / ".notes.partial").write_bytes(MINE)
    with atomic(tmp_path / "b") as under_way:
        under_way.write_text("b")
        write_text(tmp_path / "c", "c")
    assert not left.exists() and mine.exists() and (tmp_path / "b").read_text() == "b"


def test_a_private_file_stays_private_and_a_pipe_a_pipe(tmp_path):
    (private := tmp_path / "private").touch(0o600)
    write_text(private, "new")
    assert private.stat().st_mode & 0o777 == 0o600
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_text(pipe, "through")
        assert reader.read() == "through"
