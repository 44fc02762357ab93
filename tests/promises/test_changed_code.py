"""An edit of a user's component never passes for the code that made the stored results."""

import importlib
import re
import sys
from pathlib import Path

import pytest
import tiny

import ltssl
from ltssl.source import code_digest

METHOD = '''
import torch
import helpers
import ltssl
from helpers import halved
from ltssl.methods.simclr import SimCLR

SCALE = 0.5
UNUSED = 1
CALLS = []
TABLE = {}
TABLE.update(first=4)
for step in range(5):
    TABLE[step] = step

def listed(function):
    TABLE[function.__name__] = function

@listed
def hidden():
    return 6

def flipped(views):
    return views.flip(-1)

class Parent(SimCLR):
    def gain(self):
        return 1

@ltssl.METHODS.register_module("mine")
class Mine(Parent):
    """Mine."""

    def embed(self, views):
        from lazy import shift
        CALLS.append(TABLE)
        return super().embed(halved(flipped(views)) * SCALE * self.gain() + helpers.offset() + shift)

class Other(SimCLR):
    size = 3

@ltssl.EVALUATORS.register_module("spread")
def spread(subject):
    return {"spread": subject.features("test")[0].std()}

@ltssl.BACKBONES.register_module("flat")
def flat():
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(768, 8))
'''
FILES = {
    "mine.py": METHOD,
    "helpers.py": "def halved(x):\n    return x / 2\ndef offset(): return 0\ndef spare(): return 7\n",
    "lazy.py": "shift = 0.0\n",
}
CONFIG = tiny.CONFIG | dict(epochs=1, plugins=[], method="mine", custom_imports=["mine"])


@pytest.fixture
def edit(cli, register, monkeypatch):
    """Changes the user's files, and imports them as a new process would."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    sys.path.append(str(Path.cwd()))
    files = dict(FILES)

    def forget():
        for name in files:
            sys.modules.pop(name.removesuffix(".py"), None)

    def change(old="", new=""):
        assert any(old in text for text in files.values())
        for name in files:
            files[name] = files[name].replace(old, new)
            Path(name).write_text(files[name])
        forget()
        importlib.invalidate_caches()
        return importlib.import_module("mine")

    change()
    yield change
    forget()


@pytest.mark.parametrize(
    ("old", "new", "noticed"),
    [
        ("* SCALE", "/ SCALE", True),
        ("SCALE = 0.5", "SCALE = 0.6", True),
        ("flip(-1)", "flip(-2)", True),
        ("return 1", "return 2", True),
        ("x / 2", "x / 3", True),
        ("return 0", "return 0.1", True),
        ("shift = 0.0", "shift = 0.1", True),
        ("first=4", "first=5", True),
        ("range(5)", "range(6)", True),
        ("return 6", "return 5", True),
        ("import halved", "import spare as halved", True),
        ('"""Mine."""', "'''Other words.'''  # and a comment\n\n", False),
        ("views.flip(-1)", "(\n        views.flip( -1, )\n    )", False),
        ("UNUSED = 1", "UNUSED = 2", False),
        ("size = 3", "size = 4", False),
        ("return 7", "return 8", False),
        (".std()", ".var()", False),
    ],
)
def test_what_counts_as_a_change(edit, old, new, noticed):
    before = code_digest(edit().Mine)
    assert (code_digest(edit(old, new).Mine) != before) == noticed


def test_the_code_that_runs_counts_and_not_its_state_or_a_later_edit(edit):
    module = edit()
    before = code_digest(module.Mine)
    module.CALLS.append(1)
    Path("mine.py").write_text(METHOD.replace("0.5", "0.75"))
    assert code_digest(module.Mine) == before


def test_a_notebook_and_a_prompt(monkeypatch):
    import linecache

    def run(*cells, known=True):
        scope = {"__name__": "__main__"}
        for cell in cells:
            name = f"<cell {hash(cell)} {known}>"
            if known:
                monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(True), name))
            exec(compile(cell, name, "exec"), scope)
        return code_digest(scope["A"])

    helper, kind = "def f(x):\n    return x * SCALE\n", "class A:\n    def g(self):\n        return f(1)\n"
    first = run("SCALE = 2\n", helper, kind)
    assert first == run("SCALE = 2\n", helper, "# note\n" + kind)
    assert first not in (run("SCALE = 3\n", helper, kind), run("SCALE = 2\n", helper.replace("*", "+"), kind))
    assert run(kind, known=False) == run("\n" + kind, known=False) != run(kind.replace("1", "2"), known=False)


def offered(message, attribute):
    return re.search(rf"{attribute} = .*", message)[0]


def test_a_sweep_stops_and_both_ways_on_work(cli, edit):
    tiny.write("suite.py", dict(config=CONFIG))
    cli("sweep", "suite.py")
    stored = tiny.contents("work_dirs")
    edit("* SCALE", "* (SCALE + 0)")
    said = cli("sweep", "suite.py", "--seeds", 1, status=1).err
    assert "code of your method mine has changed" in said and tiny.contents("work_dirs") == stored
    (folder,) = Path().glob("work_dirs/suite/*/seed0")
    assert "has changed" in cli("train", folder / "config.py", "--work-dir", folder, "--resume", status=1).err

    edit('"""Mine."""', offered(said, "same_results"))
    assert "already finished" in cli("sweep", "suite.py", "--seeds", 0, 1).err
    assert ltssl.load_results("work_dirs")["hashes.recipe"].value_counts().tolist() == [2]

    edit("(SCALE + 0)", "(SCALE + 1)")
    said = cli("sweep", "suite.py", status=1).err
    ltssl.train(CONFIG, work_dir="work_dirs/alone", seed=2)
    assert ltssl.load_results("work_dirs")["hashes.recipe"].value_counts().tolist() == [2, 1]
    assert cli("leaderboard", "work_dirs").out.count("mine.code=") == 2

    edit("    def embed", f"    {offered(said, 'revision')}\n    def embed")
    assert "already finished" not in cli("sweep", "suite.py").err
    assert stored.items() <= tiny.contents("work_dirs").items()


@pytest.mark.parametrize(
    ("name", "old", "new"), [("spread", ".std()", ".var()"), ("flat", "768, 8", "768, 9")]
)
def test_a_protocol_and_a_backbone_are_watched_too(cli, edit, name, old, new):
    config = CONFIG | dict(backbone=dict(type="flat"))
    tiny.write("suite.py", dict(config=config, methods=["untrained"], protocols=["spread"]))
    cli("sweep", "suite.py")
    before = ltssl.load_results("work_dirs")["metrics.own.spread"].count()
    edit(old, new)
    said = cli("sweep", "suite.py", status=1).err
    assert f" {name} has changed" in said
    edit(
        "(768, 8))\n" if name == "spread" else "(768, 9))\n",
        f"(768, 8))\n{name}.{offered(said, 'revision')}\n",
    )
    cli("sweep", "suite.py")
    assert (before, ltssl.load_results("work_dirs")["metrics.own.spread"].count()) == (1, 2)


def test_a_run_is_not_evaluated_with_an_edited_backbone(cli, edit):
    ltssl.train(CONFIG | dict(backbone=dict(type="flat")), work_dir="run")
    edit("Flatten(), ", "Flatten(1, -1), ")
    assert "backbone flat has changed" in cli("evaluate", "run", "--protocol", "knn", status=1).err
