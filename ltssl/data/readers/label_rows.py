"""The rows of a file of labels, whatever its format."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ltssl.errors import UserError

_NUMBER = re.compile(r"\+?([0-9]{1,18})(?:[.,]0+)?")
WITHHELD = ("", "-1", "-1.0")


class Row(NamedTuple):
    """`where` is its place in the file, such as `line 3`. `part` is set if the file says so."""

    where: str
    path: str
    label: str
    part: str | None = None


@dataclass(frozen=True)
class LabelFile:
    """`other_columns` are those of a table in which no labels were found."""

    path: Path
    rows: list[Row]
    other_columns: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def clean_path(text: str) -> str:
    return posixpath.normpath(text.strip().replace("\\", "/"))


def clean_labels(rows: list[Row], file: Path) -> list[str] | None:
    """The label of each row, or None if no row has one. Numbers are written one way: 03 and 3.0 are 3."""
    labels = [unicodedata.normalize("NFC", row.label.strip()) for row in rows]
    blank = [row for row, label in zip(rows, labels, strict=True) if label in WITHHELD]
    if len(blank) == len(rows):
        return None
    if blank:
        raise UserError(
            f"{file}, {blank[0].where}: {blank[0].path} has no label ({len(blank):,} of {len(rows):,} rows "
            "have none). Give every image one class, or remove such rows."
        )
    numbers = {label: _NUMBER.fullmatch(label) for label in set(labels)}
    plain = {label: str(int(number[1])) for label, number in numbers.items() if number}
    return [plain[label] for label in labels] if len(plain) == len(numbers) else labels


def are_numbers(labels: Iterable[str]) -> bool:
    return all(map(_NUMBER.fullmatch, labels))


def group_alike(first: list[str], second: list[str]) -> bool:
    """Whether two ways to label the same images differ only in the names of the classes."""
    return len(set(first)) == len(set(second)) == len(set(zip(first, second, strict=True)))
