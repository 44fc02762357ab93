"""What the words in a heading, a cell or a folder's name stand for."""

import os
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_SPLITS = {
    "train": "train|training|trainval",
    "test": "test|testing",
    "holdout": "holdout|heldout",
    "val": "val|valid|validate|validation",
    "eval": "eval|evaluation|dev",
}
HELD_OUT = ("test", "holdout", "val", "eval")  # the first of these that has labels is the test split
MIXED = "mixed"
UNLABELLED = re.compile(
    r"(?i)(?:unlabell?ed|unsupervised|unannotated|unsorted)(?:[\W_]?(?:set|data|images))?"
)
SUBJECTS = "patient|subject|participant|donor|individual|case|lesion|specimen|slide|burst|seq|sequence|video"
MEASURE = re.compile(r"width|height|size|bytes|date|time|datetime|timestamp|license|url")
_MISSING = re.compile(r"|n[./]?a|<na>|nan|null|-1|unlabell?ed|#(?:n/a|value!|ref!|name|div/0!|num!)")
_NUMBER = re.compile(r"\+?(-?[0-9]{1,18})(?:[.,]0+)?")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff"))


def readable(name: str) -> str:
    """A file's name as a table would spell it, under any locale. macOS spells accents in its own way."""
    return (
        name if name.isascii() else unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace"))
    )


def tidy(text: str) -> str:
    """With plain single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def number(text: str) -> int | None:
    """03 and 3.0 are 3."""
    return int(found[1]) if (found := _NUMBER.fullmatch(text)) else None


@lru_cache(1 << 16)
def meaning(text: str) -> str:
    """Equal for all spellings of a name or a number. Empty for all ways to say that there is none."""
    text = tidy(text.replace("_", " ")).casefold()
    text = text if (value := number(text)) is None else str(value)
    return "" if _MISSING.fullmatch(text.strip("?.–—")) or not text.strip("-") else text


def alike(first: Iterable[object], second: Iterable[object]) -> bool:
    """Whether two ways to label the same images differ only in the names of the classes."""
    pairs = set(zip(first, second, strict=True))
    return len({pair[0] for pair in pairs}) == len({pair[1] for pair in pairs}) == len(pairs)


def are_serial(names: Iterable[str]) -> bool:
    """Whether `names` differ only in their numbers, as do camera1 and camera2."""
    return len({re.sub(r"[0-9]+", "", name) for name in names}) == 1


def heading(text: str) -> str:
    """`File Name`, `file_name` and `FILENAME` are one heading."""
    return re.sub(r"[\W_]+", "", text.casefold())


def words(name: str) -> list[str]:
    """In lower case: `seg_train`, `segTrain` and `seg-train-01` all have `seg` and `train`."""
    found = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
    return re.sub(r"\b(hold|held) out\b", r"\1out", found).split()


@lru_cache(1 << 12)
def _named_by(word: str) -> str | None:
    forms = _SPLITS.items()
    return next((split for split, it in forms if re.fullmatch(f"(?:{it})(?:set|data|images)?", word)), None)


@lru_cache(1 << 12)
def split_of(name: str) -> str | None:
    """The one split that a name stands for. `train_val` is training, and `train_test` is `MIXED`."""
    named = set(map(_named_by, words(name)))
    if {"train", "test"} <= named:
        return MIXED
    return next((split for split in _SPLITS if split in named), None)


def split_of_path(path: str) -> str | None:
    """The innermost name decides, so `train_test_split/test-0.parquet` is a test file."""
    return next(filter(None, map(split_of, reversed(path.split("/")))), None)


def is_plain(name: str) -> bool:
    """Whether `name` is a split's word and nothing else."""
    return bool(re.fullmatch("|".join(_SPLITS.values()), heading(name)))


def other_words(name: str) -> list[str]:
    """What is left of `name` without its split: `seg` of both `seg_train` and `seg_test`."""
    return [word for word in words(name) if _named_by(word) is None]
