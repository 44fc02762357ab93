"""One writer for each folder, on any file system."""

import errno
import fcntl
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from filelock import FileLock, SoftFileLock, Timeout

from ltssl.errors import UserError
from ltssl.logs import log


class Busy(UserError):
    """Another process is writing to the folder."""


def lock(folder: Path, wait: bool) -> AbstractContextManager[Any]:
    """A lock that is held, and may be taken again within this process. With `flock` it dies with it."""
    path, native = folder.absolute() / ".lock", _has_flock(folder)
    held = (FileLock if native else SoftFileLock)(path, is_singleton=True)
    try:
        return held.acquire(blocking=False)
    except Timeout:
        problem = f"Another process is training in {folder}. Wait for it, or stop it."
        if not native:
            problem = (
                f"Another process is training in {folder}, or was killed there: this file system cannot tell "
                f"which. If no job is using the folder, delete {path}."
            )
        if not wait:
            raise Busy(problem) from None
    if not native:
        log.warning(f"{problem} Waiting until then.")
    return held.acquire()


def _has_flock(folder: Path) -> bool:
    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return error.errno == errno.EWOULDBLOCK
    return True
