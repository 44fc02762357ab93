"""The checkpoint file: tensors and plain values only. Unlike its neighbours, it imports torch."""

from pathlib import Path
from typing import Any

from ltssl.errors import UserError
from ltssl.formats.tensors import read_tensors, write_tensors
from ltssl.formats.upgrade import header, upgraded

Checkpoint = dict[str, Any]


def write_checkpoint(content: Checkpoint, path: Path) -> None:
    """A failed write leaves the earlier file as it was."""
    write_tensors(header("checkpoint") | content | header("checkpoint"), path)  # it is known by its start


def read_checkpoint(path: Path) -> Checkpoint:
    content = read_tensors(path)
    if not isinstance(content, dict) or content.get("format") != header("checkpoint")["format"]:
        raise UserError(
            f"{path} is not a checkpoint of ltssl. To evaluate it, name the file and pass --config."
        )
    return upgraded(content, "checkpoint", path)
