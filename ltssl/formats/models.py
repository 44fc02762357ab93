"""Safetensors files that describe themselves: an exported network, and the classifiers of a record."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ltssl.errors import UserError
from ltssl.files import atomic
from ltssl.formats.upgrade import header, upgraded

SUFFIX = ".safetensors"
_WRITERS = {"backbone": "ltssl export", "classifiers": "ltssl evaluate"}


def classifiers_path(record_path: Path) -> Path:
    return record_path.with_suffix(f".classifiers{SUFFIX}")


def write_model(path: Path, kind: str, tensors: Mapping[str, Tensor], about: Mapping[str, Any]) -> None:
    start = header(kind)
    apart = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    content = save(
        apart, {start["format"]: json.dumps({**about, **start}, sort_keys=True)}
    )  # one key, as their order is random
    with atomic(path) as partial:
        partial.write_bytes(content)


def read_about(path: Path, kind: str) -> dict[str, Any]:
    """What the file says of itself, in the newest version."""
    name = header(kind)["format"]
    try:
        with safe_open(path, "pt") as file:
            about = dict(json.loads((file.metadata() or {})[name]))
    except (OSError, SafetensorError, KeyError, ValueError, TypeError):
        raise UserError(f"{path} is missing, damaged, or was not written by `{_WRITERS[kind]}`.") from None
    return upgraded(about | {"format": name}, kind, path)
