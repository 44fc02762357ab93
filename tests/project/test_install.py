"""The package as pip installs it, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCRIPT = """
import ltssl.cli, ltssl.configs, ltssl.suites, ltssl.reported
for module in (ltssl, ltssl.configs, ltssl.suites, ltssl.reported):
    assert "installed" in module.__file__, module
small = ["--epochs", "1", "--cfg-options", "evaluation.probe.epochs=2", "backbone.channels=[8,8,8,8]"]
assert ltssl.cli.main(["train", "bcl_s2la_digits_lt", *small]) == 0
one = ["--methods", "moco", "--plugins", "none", "--seeds", "0"]
assert ltssl.cli.main(["sweep", "digits", *one, *small]) == 0
assert ltssl.cli.main(["leaderboard", "work_dirs", "--reported", "--out", "page.html"]) == 0
assert ltssl.cli.main(["leaderboard", "--benchmark", "adapt-v1", "--out", "adapt.md"]) == 0
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_built_in_names_work(source, tmp_path):
    copy, target = tmp_path / "copy", tmp_path / "installed"
    for name in ("ltssl", "configs", "benchmarks"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    if source == "wheel":  # from the sdist, so that it is tested too
        run(sys.executable, "-m", "build", "--no-isolation", copy)
        (package,) = copy.glob("dist/*.whl")
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "copy"],
        ):
            run("git", "-C", copy, *step)
        package = f"git+{copy.as_uri()}"
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--target",
        target,
        package,
    )
    assert (target / "bin/ltssl").exists()
    # -S leaves out the checkout's editable install.
    path = os.pathsep.join([str(target), sysconfig.get_path("purelib")])
    run(sys.executable, "-S", "-c", SCRIPT, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path})
    page = (tmp_path / "page.html").read_text()
    assert "MoCo v2" in page
    assert "53.96" in page
    assert "[BCL + S²LA](https://" in (tmp_path / "adapt.md").read_text()


def test_each_tool_is_a_verb():
    tools = list((ROOT / "tools").glob("*.py"))
    assert ROOT / "tools/train.py" in tools
    for path in tools:
        shown = subprocess.run([sys.executable, path, "--help"], capture_output=True, text=True).stdout
        assert shown.startswith(f"usage: ltssl {path.stem.replace('_', '-')} ")
