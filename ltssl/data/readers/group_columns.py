"""The columns of a sheet that could name patients, sites or other groups."""

import re
from collections.abc import Iterable

from ltssl.data.readers.words import MEASURE, SUBJECTS, are_serial, heading, meaning, words

_GROUPS = (
    f"{SUBJECTS}|person|study|exam|series|session|event|site|location|station|camera|deployment|hospital"
)
_ID = "id|uid|uuid|no|nr|num|number|name|code|key"
_PLAIN = re.compile(rf"(?:{_GROUPS}|group)(?:{_ID})?|.*(?:{SUBJECTS})(?:{_ID})")
_MAYBE = re.compile(
    rf".*(?:{SUBJECTS}|trap)|[psu]id|mrn|(?:pat|pt|subj|wsi|mouse|biopsy|sample|scan|visit|encounter|"
    rf"accession|clinic|center|centre|cluster|plate|well|plot|farm|transect|track|clip|recording)(?:{_ID})?"
)
_NUMBERED = re.compile(r"(?i)([a-z]+)[_ -]?[0-9]+")
_IN_NAME = re.compile(rf"(?i)(?<![a-z])({SUBJECTS})[_ -]?(?:id[_ -]?)?[0-9]+")
_MANY = 8  # a column with so many values could name groups, whatever its heading


def is_plain_group(name: str) -> bool:
    return bool(_PLAIN.fullmatch(heading(name)))


def numbered_word(folders: Iterable[str]) -> str:
    """The word of folders such as site_3 or P017, if all have the same one and it could mean a group."""
    found = {it[1].lower() if (it := _NUMBERED.fullmatch(name)) else "" for name in folders}
    word = found.pop() if len(found) == 1 else ""
    return word if word in ("p", "s", "id") or is_plain_group(word) or _MAYBE.fullmatch(word) else ""


def groups_in_names(paths: list[str]) -> dict[str, list[str]]:
    """A column of groups, if most files are named like patient_07_left.png."""
    found = [_IN_NAME.search(path.rpartition("/")[2]) for path in paths]
    kinds = [it[1].lower() for it in found if it]
    if 2 * len(kinds) <= len(paths):
        return {}
    return {kinds[0]: [it[0] if it else "" for it in found]}


def is_key(name: str) -> bool:
    """Whether another table may refer to this column."""
    return is_plain_group(name) or (words(name)[-1:] == ["id"] and heading(name) != "licenseid")


def group_columns(columns: dict[str, list[str]], labels: list[str] | None) -> list[str]:
    """By their headings, or by values such as P017. Failing that, those that give the `labels` away."""
    found = [
        name
        for name, cells in columns.items()
        if heading(name) != "id" and (is_key(name) or _MAYBE.fullmatch(heading(name)) or _are_codes(cells))
    ]
    if labels is None or any(map(is_plain_group, found)):
        return found
    return [name for name, cells in columns.items() if name in found or _tells_labels(name, cells, labels)]


def _are_codes(cells: list[str]) -> bool:
    values = set(cells[:5000]) - {""}
    coded = all(re.fullmatch(r"[A-Za-z]+[_ -]?[0-9]+", value) for value in values)
    return coded and len(values) >= _MANY and are_serial(values)


def _tells_labels(name: str, cells: list[str], labels: list[str]) -> bool:
    """Whether the column has many values that repeat, and each comes with one label only."""
    if any(map(MEASURE.fullmatch, words(name))) or "age" in words(name):
        return False
    owners, rows = dict[str, str](), 0
    for cell, label in zip(cells, labels, strict=True):
        if cell and (label := meaning(label)):
            if owners.setdefault(cell, label) != label:
                return False
            rows += 1
    many = len(owners) >= max(_MANY, 2 * len(set(owners.values())))
    return many and rows - len(owners) >= max(_MANY, rows / 5)
