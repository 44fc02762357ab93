"""Taking local paths out of a config, so that a record can be shared."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any

from ltssl.errors import UserError


def scrub(value: Any) -> Any:
    """Remove local paths from `value`, at any depth.

    Locations of data and output are dropped, a checkpoint becomes its digest, and any other
    absolute path keeps only its last part.
    """
    if isinstance(value, dict):
        return {
            key: _checkpoint_digest(item) if key == "checkpoint" and isinstance(item, str) else scrub(item)
            for key, item in value.items()
            if not _is_location(key, item)
        }
    if isinstance(value, list):
        return [scrub(item) for item in value]
    if isinstance(value, str) and (Path(value).is_absolute() or value.startswith("~/")):
        return Path(value).name
    return value


def _is_location(key: str, value: Any) -> bool:
    # Only text is a path: an outside method's `root=2` or `scale_list=[1, 2]` is part of its recipe.
    named_so = key in ("root", "work_dir") or key.endswith("_list")
    return key == "custom_imports" or (named_so and (value is None or isinstance(value, str)))


def file_digest(path: Path) -> str:
    about = path.stat()
    return _digest(path.resolve(), about.st_size, about.st_mtime_ns, about.st_ctime_ns)


@lru_cache
def _digest(path: Path, *state: int) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def _checkpoint_digest(path: str) -> str:
    if not path or path.startswith("sha256:"):
        return path
    try:
        return file_digest(Path(path).expanduser())
    except OSError as error:
        raise UserError(
            f"Cannot read the checkpoint {path} ({error.strerror}). The record holds its digest, "
            "so put the file back there or give its new path."
        ) from None
