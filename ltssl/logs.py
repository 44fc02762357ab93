"""The package's log: lines on standard error that leave progress bars whole, and a copy in a file."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from tqdm import tqdm


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if getattr(record, "console", True):
            prefix = "Warning: " if record.levelno >= logging.WARNING else ""
            tqdm.write(prefix + record.getMessage(), file=sys.stderr)


log = logging.getLogger("ltssl")
log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
console = _Console()
log.addHandler(console)
log.propagate = False


@cache
def warn_once(message: str) -> None:
    log.warning(message)


@cache
def say_once(message: str) -> None:
    log.info(message)


class _File(logging.Handler):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.failed = path.absolute(), False

    def emit(self, record: logging.LogRecord) -> None:
        try:
            with self.path.open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(self.format(record) + "\n")
        except OSError as error:
            if not self.failed:
                self.failed = True
                log.warning(f"Cannot write to {self.path}: {error.strerror}. The run goes on while it can.")


@contextmanager
def log_to(path: Path) -> Iterator[None]:
    """Append the log to `path` too. A line that cannot be written is lost, and stops nothing."""
    handler = _File(path)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        handler.close()


def progress_bar(total: int, name: str, initial: int = 0) -> tqdm:
    """A bar with the time left. It shows on a terminal only, and on the first rank."""
    hidden = None if log.isEnabledFor(logging.INFO) and console.level <= logging.INFO else True
    return tqdm(total=total, desc=name, initial=initial, disable=hidden, leave=False, dynamic_ncols=True)


def duration(seconds: float) -> str:
    """Write `seconds` in a unit that suits an estimate."""
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.{1 if seconds < 100 * length else 0}f} {unit}"
    return f"{seconds:.0f} s"


@contextmanager
def quiet(level: int = logging.WARNING) -> Iterator[None]:
    """Show no progress, and nothing below `level`. Log files still get everything."""
    before = console.level
    console.setLevel(level)
    try:
        yield
    finally:
        console.setLevel(before)
