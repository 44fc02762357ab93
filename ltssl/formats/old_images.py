"""How releases 1a990d0 and 5e2394c knew a user's images."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

# These releases took files and labels as written. With these keys, that gives what they made of a layout.
_READINGS: tuple[dict[str, Any], ...] = (
    {},
    {"test_part": False},
    {"split_column": False},
    {"split_column": False, "test_part": False},
    {"class_level": 1, "train_list": False},
    {"class_level": 1, "train_list": False, "test_part": False},
    {"class_level": 1, "train_list": False, "train_part": "."},
    {"train_part": "*", "test_part": False, "split_column": False},
    {"label_column": False, "train_list": False, "split_column": False},
)


def readings(section: Mapping[str, Any], stored: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each `data` section that may give a `stored` checkpoint or record its images, when read literally."""
    if "reading" in stored["data"]:
        return []
    given = {key: value for key, value in section.items() if value is not None}
    found = [{**section, **keys, **given} for keys in _READINGS]
    # A test list that had no labels was not used.
    listed = stored.get("config", {"data": section})["data"].get("test_list")
    return found + [
        it | {"test_list": None} for it in found[:2] if listed and listed == section.get("test_list")
    ]


def names_from_root(stored: Sequence[str], names: Sequence[str]) -> list[str]:
    """`stored` names, which may start within the folder that holds all of `names`."""
    common, present = posixpath.commonprefix(list(names)), set(names)
    forms = ([common[:start] + name for name in stored] for start in name_starts(names))
    return max(forms, key=lambda form: len(present.intersection(form)))


def fingerprint_entries(names: Sequence[str], sizes: Sequence[int]) -> Iterator[list[bytes]]:
    """Each way in which files may have entered a fingerprint: by name and size, not by content."""
    for start in name_starts(names):
        yield [
            b"%b %d" % (name[start:].encode("utf-8", "surrogateescape"), size)
            for name, size in zip(names, sizes, strict=True)
        ]


def name_starts(names: Sequence[str]) -> list[int]:
    """A stored name starts at the root, or within any folder that holds the whole split."""
    common = posixpath.commonprefix(list(names))
    return [0, *(place + 1 for place, letter in enumerate(common) if letter == "/")]
