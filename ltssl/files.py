"""Writing files so that a crash never leaves half of one, and reading them so that nothing is lost."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block ends without error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def check_writable(folder: Path) -> None:
    """Raise the `OSError` that writing a small file in `folder` would, without creating the folder."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    with tempfile.NamedTemporaryFile(dir=nearest, prefix=".", suffix=".test") as file:
        file.write(bytes(1 << 14))
        file.flush()
        os.fsync(file.fileno())


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` for JSON."""
    if len(found := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {max(keys, key=keys.count)!r} is repeated")
    return found


def write_text(path: Path, text: str) -> None:
    """Replace `path` with UTF-8 `text`, atomically."""
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")
