"""Components of installed packages, which need no flag."""

import sys

import pytest
import tiny

from ltssl import installed, registry
from ltssl.formats import read_record

METHOD = """
from ltssl import METHODS
from ltssl.registry import lookup

@METHODS.register_module("{name}")
class Mine(lookup(METHODS, "simclr")):
    "From a package."
    paper = "https://example.org/paper"
"""
SHORT = ["--epochs", 1]


@pytest.fixture
def install(tmp_path, monkeypatch, register):
    """Lays a package out as pip does."""

    def add(package, source):
        (about := tmp_path / f"site/{package}-1.2.dist-info").mkdir(parents=True)
        (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.2\n")
        (about / "entry_points.txt").write_text(f"[ltssl]\n{package} = {package}\n")
        (about.parent / f"{package}.py").write_text(source)
        monkeypatch.syspath_prepend(about.parent)
        installed.entry_points.cache_clear()
        added.append(package)

    added = []
    monkeypatch.setattr(registry, "_problems", {})
    monkeypatch.setattr(registry.METHODS, "installed", {})
    yield add
    installed.entry_points.cache_clear()
    for package in added:
        sys.modules.pop(package, None)


def test_a_package_needs_no_flag_and_its_records_name_it(cli, install):
    install("good_package", METHOD.format(name="mine"))
    assert "From a package." in cli("list", "methods").out
    cli("train", tiny.write("tiny.py"), "--method", "mine", *SHORT, "--work-dir", "run")
    assert read_record("run/result.json")["environment"]["components"] == {
        "method.mine": {"package": "good_package", "version": "1.2", "paper": "https://example.org/paper"}
    }
    page = cli("leaderboard", "run", "--format", "html").out
    assert "Needs good_package 1.2" in page and "--custom-imports" not in page


def test_a_broken_package_stops_only_what_uses_it(cli, install):
    install("broken_package", METHOD.format(name="half") + "import not_there")
    install("leaving_package", "raise SystemExit(3)")
    install("taking_package", METHOD.format(name="bcl"))
    install("working_package", METHOD.format(name="mine"))
    listed = cli("list", "methods")
    assert "mine" in listed.out and "half" not in listed.out and listed.err.count("did not load") == 3
    assert not registry.METHODS.is_own("bcl") and "'bcl' is taken" in listed.err
    assert "did not load" not in cli("train", tiny.write("tiny.py"), "--print-config").err
    said = cli("train", "tiny.py", "--method", "half", status=1).err
    assert "broken_package 1.2 did not load" in said and "not_there" in said


def test_the_command_of_a_users_own_file_imports_it(cli, register, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/own_file.py").write_text(METHOD.format(name="mine"))
    flags = ["--method", "mine", *SHORT, "--custom-imports", "code/own_file.py"]
    cli("train", tiny.write("tiny.py"), *flags, "--work-dir", "run")
    del sys.modules["own_file"]
    assert "--custom-imports code/own_file.py</code>" in cli("leaderboard", "run", "--format", "html").out
