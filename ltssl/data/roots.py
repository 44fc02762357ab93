"""Where data sets and cached files are."""

import os
from pathlib import Path

from platformdirs.unix import Unix

from ltssl.errors import UserError


def default_root(name: str) -> Path:
    """Return `$LTSSL_DATA/<name>`, else `data/<name>`."""
    return (Path(os.environ.get("LTSSL_DATA") or "data").expanduser() / name).absolute()


def find_root(given: str | None, name: str, expected: str) -> Path:
    """Return the folder `given`, else the default one. It must exist; `expected` says what it should hold."""
    root = default_root(name) if given is None else Path(given).expanduser().absolute()
    if not root.is_dir():
        problem = "is a file, not a folder" if root.exists() else "does not exist"
        raise UserError(f"{root} {problem}. Pass --data-root with a folder that holds {expected}.")
    return root


def nothing_usable(root: Path, expected: str) -> UserError:
    """Return the error for a folder that exists and does not hold what is `expected`."""
    names = sorted(name for name in os.listdir(root) if not name.startswith("."))
    held = ", ".join(names[:6]) + (", ..." if len(names) > 6 else "") or "nothing"
    return UserError(f"{root} holds {held}. Pass --data-root with a folder that holds {expected}.")


def cache_folder(name: str) -> Path:
    """Return a folder in `$LTSSL_CACHE`, else in `~/.cache/ltssl`. It may not exist yet."""
    return Path(os.environ.get("LTSSL_CACHE") or Unix("ltssl").user_cache_dir).expanduser().absolute() / name
