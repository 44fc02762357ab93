"""Versioned JSON files: written atomically, and read as data only."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from ltssl.errors import UserError
from ltssl.files import without_repeats, write_text
from ltssl.formats.upgrade import upgraded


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


def check_document(document: Any, path: str | Path, kind: str, schema: type[BaseModel]) -> dict[str, Any]:
    """Upgrade and validate an `ltssl-<kind>` document. A fault is a `UserError` that names its `path`."""
    document = upgraded(document, kind, path)
    try:
        schema.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part) for part in first["loc"] if part != "")
        why = first["msg"]
        if kind == "reported":
            raise UserError(f"{path} has a mistake in its published figures ({where}: {why}).") from None
        raise UserError(f"{path} is a broken {kind} ({where}: {why}). Restore it or remove it.") from None
    return document
