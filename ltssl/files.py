"""Writing files so that a crash leaves no half of one, and so that no file of the user's is replaced."""

import fcntl
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ltssl.errors import UserError

_PARTIAL = ".*." + "[0-9a-f]" * 8 + ".partial"
_ABANDONED = 3600  # seconds without a write, where the file system has no locks to tell by


def is_foreign(path: Path, is_own: Callable[[Path], bool]) -> bool:
    """Whether `path` is a file with content that `is_own` does not recognise, or cannot read."""
    if not os.path.isfile(path) or not path.stat().st_size:
        return False
    try:
        return not is_own(path)
    except Exception:  # a stranger's file can upset a parser in any way
        return True


def check_output(path: Path, is_own: Callable[[Path], bool], overwrite: bool = False) -> None:
    """Stop unless `path` can be written. Only `overwrite` lets it replace a file that ltssl did not write."""
    if os.path.isdir(path):
        raise UserError(f"Cannot write {path}: it is a folder. Name a file.")
    if not overwrite and is_foreign(path, is_own):
        raise UserError(
            f"This would replace your {path}, which ltssl does not recognise as its own output. "
            "Write somewhere else, or pass --overwrite."
        )
    if not _is_stream(path):
        with explaining_write(path):
            check_writable(Path(os.path.realpath(path)).parent)


@contextmanager
def explaining_write(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}. Write somewhere else.") from None


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path`, or what it links to, once the block ends without error."""
    if _is_stream(path):
        yield path
        return
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_leftovers(path.parent)
    partial = path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("xb") as held:
            with suppress(OSError):
                fcntl.flock(held, fcntl.LOCK_EX)  # it dies with this process, which `remove_leftovers` sees
            with suppress(OSError):
                shutil.copymode(path, partial)  # a private file stays private
                partial.chmod(partial.stat().st_mode | 0o600)
            yield partial
            os.fsync(held.fileno())
            os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """Such as /dev/stdout or a named pipe."""
    return os.path.exists(path) and not (path.is_file() or path.is_dir())


def remove_leftovers(folder: Path) -> None:
    """Remove what killed writes left in `folder`. A write that is under way is left alone."""
    for partial in folder.glob(_PARTIAL):
        with suppress(OSError), partial.open("rb+") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            except OSError:
                if time.time() - partial.stat().st_mtime < _ABANDONED:
                    continue
            partial.unlink()


def check_writable(folder: Path) -> None:
    """Raise the `OSError` that writing a small file in `folder` would, without creating the folder."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    with tempfile.TemporaryFile(dir=nearest, prefix=".") as file:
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
