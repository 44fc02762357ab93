"""A part of the package imports only from the layers before its own."""

import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
LAYERS = [
    ["errors"],
    ["files", "logs", "source", "installed"],
    ["arguments", "registry", "catalog"],
    ["schedules", "formats", "ops"],
    ["leaderboard", "results"],
    ["plots", "augment", "data", "optim", "device"],
    ["contract", "nets", "selection"],
    ["methods", "plugins", "evaluation"],
    ["toys", "config"],
    ["engine"],
    ["runs"],
    ["sweeps", "exporting", "predicting", "reporting", "checks"],
    ["api"],
    ["cli"],
    ["__init__", "__main__"],
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_follow_the_layers():
    for path in (ROOT / "ltssl").rglob("*.py"):
        part = path.relative_to(ROOT / "ltssl").parts[0].removesuffix(".py")
        for name in imports(path):
            package, other = [*name.split("."), ""][:2]
            assert package != "ltssl" or other == part or LEVEL[other] < LEVEL[part], f"{path} imports {name}"
            assert package != "faiss" or part in ("evaluation", "ops"), path


def test_tables_need_no_torch(finished):
    code = (
        "import sys, ltssl, ltssl.cli\n"
        f"assert ltssl.cli.main(['leaderboard', {str(finished)!r}]) == 0\n"
        f"assert len(ltssl.load_results({str(finished)!r})) == 1\n"
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
