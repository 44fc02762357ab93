"""Versioned JSON files: written atomically, and read as data only."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from ltssl.errors import UserError
from ltssl.files import without_repeats, write_text


def write_document(document: dict[str, Any], path: str | Path) -> None:
    write_text(Path(path), _layout(document, "") + "\n")


def _layout(value: Any, indent: str) -> str:
    """JSON with one key a line and each list of numbers on one line, which keeps diffs readable."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = (f"{inner}{json.dumps(key)}: {_layout(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        lines = (inner + json.dumps(item, allow_nan=False) for item in value)
        return "[\n" + ",\n".join(lines) + f"\n{indent}]"
    return json.dumps(value, allow_nan=False)


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a JSON number")


def read_json(path: str | Path) -> Any:
    try:
        return json.loads(Path(path).read_bytes(), parse_constant=_refuse, object_pairs_hook=without_repeats)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON ({error}). Restore the file or remove it.") from None


def check_document(
    document: Any, path: str | Path, kind: str, version: int, schema: type[BaseModel]
) -> dict[str, Any]:
    """`document` if it is a valid `ltssl-<kind>`, else a `UserError` that names its `path`."""
    if not isinstance(document, dict) or document.get("format") != f"ltssl-{kind}":
        raise UserError(f"{path} is not an ltssl {kind}. Leave it out, or give a file that ltssl wrote.")
    found = document.get("version")
    if type(found) is not int or found < 1:
        raise UserError(f"{path} is a broken {kind}: its version is {found!r}. Restore it or remove it.")
    if found > version:
        raise UserError(
            f"{path} is a version {found} {kind}; this ltssl reads up to {version}. Upgrade ltssl."
        )
    try:
        schema.model_validate(document)
    except ValidationError as error:
        # A mistyped field is also a missing one, and its own name is the better clue.
        first = max(error.errors(), key=lambda found: found["type"] == "extra_forbidden")
        where = ".".join(str(part) for part in first["loc"] if part != "")
        why = "there is no such field" if first["type"] == "extra_forbidden" else first["msg"]
        if kind == "reported":
            raise UserError(f"{path} has a mistake in its published figures ({where}: {why}).") from None
        raise UserError(f"{path} is a broken {kind} ({where}: {why}). Restore it or remove it.") from None
    return document
