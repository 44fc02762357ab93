"""The words by which a folder, a file or a table's cell names a part of a data set."""

import re

_WORDS = {
    "train": "train|training|trainval",
    "test": "test|testing",
    "val": "val|valid|validation",
    "eval": "eval|evaluation|dev",
}
HELD_OUT = ("test", "val", "eval")  # the first of these that has labels is the test part
MIXED = "mixed"


def words(name: str) -> list[str]:
    """In lower case: `seg_train`, `segTrain` and `seg-train-01` all have `seg` and `train`."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def _named_by(word: str) -> str | None:
    endings = "(?:set|data|images)?"
    return next((part for part, forms in _WORDS.items() if re.fullmatch(f"(?:{forms}){endings}", word)), None)


def part_of(name: str) -> str | None:
    """The one part that a name stands for. `train_val` is training, and `train_test` is `MIXED`."""
    named = set(map(_named_by, words(name)))
    if {"train", "test"} <= named:
        return MIXED
    return next((part for part in _WORDS if part in named), None)


def part_of_path(path: str) -> str | None:
    """The innermost name decides, so `train_test_split/test-0.parquet` is a test file."""
    return next(filter(None, map(part_of, reversed(path.split("/")))), None)


def is_plain(name: str) -> bool:
    """Whether `name` is a part's word and nothing else."""
    return any(re.fullmatch(forms, name.lower()) for forms in _WORDS.values())


def other_words(name: str) -> list[str]:
    """What is left of `name` without its part: `seg` of both `seg_train` and `seg_test`."""
    return [word for word in words(name) if _named_by(word) is None]
