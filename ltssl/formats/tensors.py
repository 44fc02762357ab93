"""Files of tensors. Reading one runs no code from it."""

import argparse
import pathlib
import zipfile
from contextlib import suppress
from typing import Any

import torch
from safetensors.torch import load_file

from ltssl.errors import UserError, some
from ltssl.files import atomic

# Training scripts save their flags beside the weights. These classes only hold values.
_HARMLESS = [argparse.Namespace, pathlib.PosixPath]


def write_tensors(content: Any, path: pathlib.Path) -> None:
    """A failed write raises an `OSError`, and leaves the earlier file as it was."""
    with atomic(path) as partial, partial.open("wb") as file:
        try:
            torch.save(content, file)
        except RuntimeError as error:  # torch wraps the file's own error
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None


def read_tensors(path: pathlib.Path) -> Any:
    """The content of a torch or safetensors file."""
    if not path.is_file():
        raise UserError(f"There is no checkpoint file at {path}. Check the path.")
    with torch.serialization.safe_globals(list(set(_HARMLESS) - set(torch.serialization.get_safe_globals()))):
        try:
            if path.suffix.lower() == ".safetensors":
                return load_file(path)
            if not (damaged := _damaged_member(path)):
                return torch.load(path, map_location="cpu", weights_only=True)
        except Exception as error:  # a damaged file can fail in any way
            raise _refusal(path, error) from None
    raise UserError(
        f"{path} is damaged: the checksum of {damaged} in it is wrong. Copy the file again, or restore it "
        "from a backup."
    )


def _damaged_member(path: pathlib.Path) -> str | None:
    """Name a tensor that fails its checksum. torch usually writes one for each, but never checks it."""
    with path.open("rb") as file:
        if file.read(2) != b"PK":  # torch's older format has none
            return None
    with zipfile.ZipFile(path) as archive:
        return archive.testzip() if any(member.CRC for member in archive.infolist()) else None


def _refusal(path: pathlib.Path, error: Exception) -> UserError:
    with suppress(Exception):
        if objects := torch.serialization.get_unsafe_globals_in_checkpoint(path):
            return UserError(
                f"Cannot read {path}: it holds more than tensors and plain values ({some(sorted(objects))}), "
                "and loading such objects could run code. Save its state dict alone."
            )
    return UserError(
        f"Cannot read {path} ({type(error).__name__}): it is damaged, or holds more than tensors and "
        "plain values. Copy it again, or save its state dict alone."
    )
