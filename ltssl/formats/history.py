"""The history: what a run logged at the end of each epoch."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ltssl.formats import schema
from ltssl.formats.documents import check_document, read_json, write_document
from ltssl.formats.upgrade import header


def write_history(path: str | Path, label: str, epochs: Sequence[Mapping[str, Any]]) -> None:
    """Write one dict of numbers, or lists of numbers, per epoch. Non-finite numbers become null."""
    rows = [{key: _finite(value) for key, value in epoch.items()} for epoch in epochs]
    write_document(header("history") | {"label": label, "epochs": rows}, path)


def _finite(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def read_history(path: str | Path) -> dict[str, Any]:
    """A dict with `label` and `epochs`. A broken, foreign or newer file raises a `UserError`."""
    return check_document(read_json(path), path, "history", schema.History)
