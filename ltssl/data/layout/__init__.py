"""How a user's files are laid out. This package proposes what the keys leave open, and asks where in doubt.

Nothing outside it interprets a heading or a name. docs/guides/own-images.md lists the words that it knows.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Key = str | Literal[False] | None  # None: ltssl proposes one. False: there is none


@dataclass(frozen=True)
class Layout:
    """The keys of the `folder` data set that say how to read it. `lists` has a file for some splits."""

    lists: dict[str, Path] = field(default_factory=dict)
    find_lists: bool = True
    path_column: str | None = None
    label_column: Key | list[str] = None
    split_column: Key = None
    group_column: Key = None
    class_level: int | None = None
    train_part: str | None = None
    test_part: Key = None
    exclude: list[str] | None = None
    keep_labels: list[str] | bool = False
    unread: tuple[Path, ...] = ()  # tables that are about to be replaced
