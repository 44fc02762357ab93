"""What ships with ltssl, found by reading files. Importing torch or mmengine would take seconds."""

import ast
from functools import cache
from importlib import resources
from itertools import product
from pathlib import Path
from typing import Any

from ltssl.errors import UserError, unknown

_FOLDERS = {"config": ("configs", ""), "recipe": ("configs", "recipes"), "suite": ("suites", "")}
# The package that holds each registry's built-in entries.
PACKAGES = {
    "methods": "methods",
    "plugins": "plugins",
    "datasets": "data",
    "backbones": "nets",
    "protocols": "evaluation",
    "rules": "selection",
}


def built_in(kind: str) -> dict[str, Path]:
    """The shipped files of a `kind` (config, recipe or suite), by name."""
    package, inside = _FOLDERS[kind]
    folder = Path(str(resources.files(f"ltssl.{package}"))) / inside
    return {path.stem: path for path in sorted(folder.glob("[!_]*.py"))}


def shared_records() -> Path:
    """Return the folder of the records that ship with the package."""
    return Path(str(resources.files("ltssl.records")))


def locate(given: str | Path, kind: str) -> Path | dict[str, Any]:
    """Find the user's file `given`, a built-in or shared record of that name, or the config it spells."""
    path, files = Path(given).expanduser(), built_in(kind)
    if path.is_file():
        return path
    if kind == "config" and str(given) == f"{path.stem}.json" and (shared_records() / path).is_file():
        return shared_records() / path
    known = (_spelled() if kind == "config" else {}) | files
    if (name := str(given).removesuffix(".py")) in known:
        return known[name]
    if path.suffix or len(path.parts) > 1:
        hint = f" The built-in one is called {path.stem}." if path.stem in known else ""
        raise UserError(
            f"There is no {kind} file at {given}.{hint or ' `ltssl list` shows the built-in ones.'}"
        )
    raise unknown(kind, str(given), known)


def _spelled() -> dict[str, Any]:
    """Every RECIPE and METHOD[_PLUGIN]_RECIPE of built-in parts."""
    plugins = [[], *([name] for name in docstrings("plugins"))]
    return {recipe: {"recipe": recipe} for recipe in built_in("recipe")} | {
        "_".join([method, *added, recipe]): {"recipe": recipe, "method": {"type": method}}
        | ({"plugins": {name: {} for name in added}} if added else {})
        for method, added, recipe in product(docstrings("methods"), plugins, built_in("recipe"))
    }


@cache
def docstrings(kind: str) -> dict[str, str]:
    """Return the docstrings of the built-in components of one `kind`, by registered name."""
    found = {}
    for path in (Path(__file__).parent / PACKAGES[kind]).rglob("*.py"):
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.ClassDef | ast.FunctionDef):
                for call in node.decorator_list:
                    if isinstance(call, ast.Call) and ast.unparse(call.func).endswith(".register_module"):
                        given = [*call.args, *(item.value for item in call.keywords if item.arg == "name")]
                        name = given[0].value if given and isinstance(given[0], ast.Constant) else None
                        found[str(name or node.name)] = ast.get_docstring(node) or ""
    return dict(sorted(found.items()))
