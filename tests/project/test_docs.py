"""The manual's code runs, its links lead somewhere, and its tables are current."""

import ast
import dataclasses
import re
import shlex
import sys
from pathlib import Path

import pytest

import ltssl
from ltssl.cli import parser
from ltssl.config import built_in
from ltssl.leaderboard import sharing

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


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


def test_the_protocol_of_the_api_page(cli, register, finished):
    exec(
        re.search(r"# centroids.py\n(.*?)```", (ROOT / "docs/guides/python.md").read_text(), re.S)[1],
        {"__name__": "x"},
    )
    cli("evaluate", finished, "--protocol", "centroids", "--work-dir", "out")
    assert "centroid accuracy (%)" in cli("leaderboard", "out", "--metric", "centroid", "variance").out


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


def test_the_contracts_signatures_are_those_of_the_code():
    def signatures(code):
        found = {}
        for node in ast.parse(code).body:
            owner, members = (f"{node.name}.", node.body) if isinstance(node, ast.ClassDef) else ("", [node])
            functions = [member for member in members if isinstance(member, ast.FunctionDef)]
            found |= {owner + f.name: (ast.unparse(f.args), ast.unparse(f.returns)) for f in functions}
        return found

    text = (ROOT / "docs/guides/extending.md").read_text()
    shown = signatures("\n".join(re.findall(r"```python\n(.*?)```", text, re.S)))
    actual = signatures((ROOT / "ltssl/contract.py").read_text())
    assert shown.items() <= actual.items()
    assert {name for name in actual if name.startswith(("Method.", "Plugin.", "Component."))} <= shown.keys()
    for kind in (ltssl.Batch, ltssl.Output, ltssl.MethodSetup, ltssl.Epoch):
        assert [field.name for field in dataclasses.fields(kind) if f"`{field.name}`" not in text] == []


def test_every_suite_is_documented():
    text = (ROOT / "docs/guides/sweeps.md").read_text()
    assert [name for name in built_in("suite") if f"`{name}`" not in text] == []


def test_shared_records_are_valid_and_their_tables_current():
    assert sharing.check(ROOT / sharing.FOLDER) > 0
