"""Plain nested data: its canonical form, its digest, and how two values differ."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

UNSET = "(unset)"
# Types with one spelling. Passing over them saves most of the calls when a record is named.
_SETTLED = frozenset((str, int, bool, type(None)))
_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False)


def plain(value: Any) -> Any:
    """A deep copy made of JSON types only. Infinities and NaN, which JSON lacks, become text."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value


def _whole(value: Any) -> Any:
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, dict):
        return {key: item if type(item) in _SETTLED else _whole(item) for key, item in value.items()}
    if isinstance(value, list):
        return [item if type(item) in _SETTLED else _whole(item) for item in value]
    return value


def canonical(value: Any) -> str:
    """One spelling for equal plain data: key order is ignored, and 1.0 is 1."""
    return _ENCODER.encode(_whole(value))


def same(first: Any, second: Any) -> bool:
    """Whether two values are equal, however they are spelled."""
    return canonical(plain(first)) == canonical(plain(second))


def digest(value: Any) -> str:
    """The first 16 hex digits of the SHA-256 of the canonical form."""
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:16]


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The leaves of `nested` under dotted keys. Lists are leaves; an empty dict has none."""
    flat = {}
    for key, value in nested.items():
        if isinstance(value, dict):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def differences(a: Mapping[str, Any], b: Mapping[str, Any]) -> list[str]:
    """One line, `dotted.key: a's value != b's value`, for each place where two dicts differ."""
    return list(_differences(plain(a), plain(b), ""))


def _differences(a: dict[str, Any], b: dict[str, Any], prefix: str) -> Iterator[str]:
    for key in sorted(a.keys() | b.keys()):
        if isinstance(a.get(key), dict) and isinstance(b.get(key), dict):
            yield from _differences(a[key], b[key], f"{prefix}{key}.")
        elif key not in a or key not in b or canonical(a[key]) != canonical(b[key]):
            left, right = (repr(side[key]) if key in side else UNSET for side in (a, b))
            yield f"{prefix}{key}: {left} != {right}"
