"""The manual's code runs, its links lead somewhere, and its generated pages are current."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import ltssl
from ltssl.cli import parser

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("C*.md"), *sorted((ROOT / "docs").rglob("*.md"))]


def commands(text):
    lines = re.findall(
        r"^(?:\.venv/bin/)?ltssl ([a-z].*)$", "\n".join(re.findall(r"```.*?```", text, re.S)), re.M
    )
    return [shlex.split(re.sub(r"\$\w+", "0", line), comments=True) for line in lines]


@pytest.mark.slow
def test_tutorial(cli):
    text = (ROOT / "docs/start/tutorial.md").read_text()
    for name, code in re.findall(r"```python\n# (\S+\.py)\n(.*?)```", text, re.S):
        Path(name).write_text(code)
    assert len(Path("dcl.py").read_text().splitlines()) <= 32
    short = ["--epochs", 2, "--cfg-options", "backbone.channels=[8,8,8,8]", "evaluation.probe.epochs=5"]
    try:
        for command in commands(text):
            cli(*command, *{"train": short, "sweep": ["--jobs", 2, *short]}.get(command[0], []))
    finally:
        for name in ("dcl", "mean_teacher"):
            ltssl.METHODS.module_dict.pop(name, None)
            sys.modules.pop(name, None)
    assert r"\toprule" in Path("table.tex").read_text()
    frame = ltssl.load_results("work_dirs/my_suite")
    assert frame.groupby("config.method.type").size().to_dict() == {"dcl": 12, "simclr": 12}


def run_example(name, page="extending"):
    text = (ROOT / f"docs/guides/{page}.md").read_text()
    exec(re.search(rf"# {name}.py\n(.*?)```", text, re.S)[1], {"__name__": name})


def test_the_example_data_set(register, tmp_path):
    run_example("cells")
    images, labels = np.zeros((3, 3, 8, 8), np.uint8), np.arange(3)
    np.savez(tmp_path / "cells.npz", train_x=images, train_y=labels, test_x=images, test_y=labels)
    assert list(ltssl.DATASETS.get("cells")(tmp_path).load().class_counts) == [1, 1, 1]


def test_the_example_protocol(cli, register, finished):
    run_example("centroids")
    cli("evaluate", finished, "--protocol", "centroids", "--work-dir", "out")
    assert "Centroid accuracy (%)" in cli("leaderboard", "out", "--metric", "centroid", "variance").out


def test_the_example_rule(register):
    run_example("unusual", "labelling")
    assert list(ltssl.select([[1, 0], [1, 0.1], [0, 1], [1, 0.2]], 1, rule="unusual")) == [2]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_commands(page):
    text = page.read_text()
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)$", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
    for command in commands(text):
        parser().parse_args(command)


def test_the_reference_is_current():
    pages = runpy.run_path(str(ROOT / "docs/reference/generate.py"))["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text("utf-8") != text]
    assert not stale, "Run python docs/reference/generate.py"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
