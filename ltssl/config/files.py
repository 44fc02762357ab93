"""Finding, reading and writing mmengine config files."""

import ast
import importlib
import importlib.util
import pprint
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mmengine

from ltssl.catalog import locate
from ltssl.config.repeats import refuse_repeated_keys
from ltssl.errors import UserError, unknown

_SUFFIXES = (".py", ".yaml", ".yml", ".json")


def read_config(given: str | Path, kind: str = "config") -> tuple[dict[str, Any], Path]:
    """Read a file or a built-in, merged over its `_base_`. Return its content and its path."""
    path = locate(given, kind)
    if isinstance(path, dict):
        return path, Path(given)
    try:
        if path.suffix == ".py":  # mmengine parses a temporary copy, and its error loses the line
            ast.parse(path.read_text(encoding="utf-8"))
        content = mmengine.Config.fromfile(path, import_custom_modules=False, lazy_import=False).to_dict()
    except FileNotFoundError as error:
        raise UserError(
            f"{path} needs a file that is missing: {error}. `_base_` takes paths from the file's own "
            "folder. `ltssl train NAME --print-config` gives a built-in config as a file."
        ) from None
    except Exception as error:  # a config is Python, and can fail in any way
        line = f", line {error.lineno}" if isinstance(error, SyntaxError) and error.lineno else ""
        reason = error.msg if isinstance(error, SyntaxError) else error
        raise UserError(
            f"Cannot read the {kind} {path}{line}: {type(error).__name__}: {reason}\n"
            "It should be a .py, .yaml or .json file of plain settings, in UTF-8 without a byte-order mark."
        ) from None
    for file in _files(path):
        refuse_repeated_keys(file)
    content = {key: value for key, value in content.items() if not key.startswith("_")}
    if content.get("custom_imports"):
        import_custom(content["custom_imports"], path.parent)
    if "recipe" in content:
        content["recipe"] = recipe_from([file.parent for file in _files(path)], content["recipe"])
    return content, path


def is_recipe_file(recipe: Any) -> bool:
    """Whether a value of `recipe` is a user's file, and not the name of a built-in."""
    return isinstance(recipe, Path) or (isinstance(recipe, str) and recipe.endswith(_SUFFIXES))


def recipe_from(folders: list[Path], recipe: Any) -> Any:
    """Make the path of a recipe file absolute, from the first of `folders` that holds it."""
    if not is_recipe_file(recipe):
        return recipe
    paths = [folder.absolute() / Path(recipe).expanduser() for folder in folders]
    return str(next((path for path in paths if path.is_file()), paths[0]))


def _files(path: Path) -> list[Path]:
    """List a file, and then those that it inherits from."""
    bases = [path.parent / base for base in reversed(mmengine.Config._get_base_files(str(path)))]
    return [path, *(file for base in bases if base.is_file() for file in _files(base))]


def module_names(section: Any) -> list[str]:
    """List the modules of `custom_imports`: mmengine's dict, a list of names, or one name."""
    if isinstance(section, Mapping):
        for key in section.keys() - {"imports", "allow_failed_imports"}:
            raise unknown("config key", f"custom_imports.{key}", ["custom_imports.imports"])
        section = section.get("imports")
    names = [section] if isinstance(section, str) else section or []
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise UserError("`custom_imports` must name modules, as in dict(imports=['my_method']).")
    return list(names)


def import_custom(section: Any, beside: Path | None = None) -> None:
    """Import the user's modules, which may lie `beside` their config or in the current folder."""
    optional = isinstance(section, Mapping) and section.get("allow_failed_imports")
    for name in module_names(section):
        folders = [beside or Path.cwd(), Path.cwd()]
        if name.endswith(".py"):
            folders, name = [(folder / name).parent for folder in folders], Path(name).stem
        sys.path += [
            path for path in dict.fromkeys(str(f.absolute()) for f in folders) if path not in sys.path
        ]
        importlib.invalidate_caches()
        _refuse_namesake(name, folders)
        try:
            importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not optional:
                raise UserError(
                    f"Cannot import {name!r} of `custom_imports`: {error}. Put the file beside the config or "
                    "in the current folder, or install what is missing."
                ) from None
        except KeyError as error:
            if "already registered" not in str(error):
                raise
            raise UserError(f"{name} reuses a name: {error.args[0]}. Register it under another.") from None


def _refuse_namesake(name: str, folders: list[Path]) -> None:
    """Stop if Python would import another module that has the name of the user's file."""
    meant = next((file for folder in folders if (file := folder / f"{name}.py").is_file()), None)
    found = importlib.util.find_spec(name) if meant and "." not in name else None
    if meant and found and Path(found.origin or "").resolve() != meant.resolve():
        raise UserError(f"{meant} cannot be imported, because {found.origin} has its name. Rename the file.")


def dump(config: Mapping[str, Any]) -> str:
    """Return `config` as the text of a config file."""
    return "".join(f"{key} = {pprint.pformat(value, sort_dicts=False)}\n" for key, value in config.items())
