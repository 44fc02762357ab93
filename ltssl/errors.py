"""Errors that the command line reports in one message, with no traceback."""

import difflib
import signal
from collections.abc import Iterable, Sequence


class UserError(Exception):
    """Something the user can mend. The message names the cause and the remedy."""


class Interrupted(KeyboardInterrupt):
    """A run stopped cleanly on a signal."""

    def __init__(self, message: str, signal_number: int = signal.SIGINT) -> None:
        super().__init__(message)
        self.signal_number = signal_number


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few of `names`, for a message."""
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")


def unknown(what: str, name: str, valid: Iterable[str]) -> UserError:
    """The error for a mistyped `name`, with the nearest valid ones."""
    choices = sorted(valid)
    near = difflib.get_close_matches(str(name), choices, n=3, cutoff=0.5)
    hint = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
    listing = f" Valid: {', '.join(choices)}." if 0 < len(choices) <= 24 else ""
    return UserError(f"Unknown {what} {name!r}.{hint}{listing}")
