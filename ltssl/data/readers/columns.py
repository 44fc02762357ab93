"""Which columns of a sheet name the images, their labels, their splits and their groups."""

import re

import numpy as np

from ltssl.data.readers.image_files import has_image_extension
from ltssl.data.readers.sheets import PATH_HEADING, Sheet, Test
from ltssl.data.readers.table import GROUP, Reading
from ltssl.data.readers.words import (
    HELD_OUT,
    MIXED,
    SUBJECTS,
    UNLABELLED,
    alike,
    are_serial,
    heading,
    is_plain,
    meaning,
    number,
    readable,
    split_of,
    words,
)
from ltssl.errors import UserError, some, unknown

_LABELS = (  # the first kind of heading that a sheet has wins
    re.compile(r"(?:fine)?(?:labels?|class|category|target)(?:name|id|index|idx|number)?"),
    re.compile(
        r"(?:.*labels?|classes|categories|species|taxon|breed|diagnosis|dx|disease|findings?|choices?|"
        r"(?:ground)?truth)(?:name|id)?|annotation"
    ),
)
_NEVER_LABELS = re.compile(r"width|height|size|bytes|date|time|datetime|timestamp|license|url")
_SPLIT = re.compile(r"(?:data)?(?:split|partition|k?fold)s?(?:name|id)?|traintest(?:split)?|(?:sub)?set")
_MAYBE_SPLIT = re.compile(r"(?:data)?(?:set|subset|part|usage|phase|stage|mode)s?")
_FLAGS = {"1": True, "true": True, "yes": True, "y": True, "t": True, "x": True}
_FLAGS |= dict.fromkeys(("0", "false", "no", "n", "f", ""), False)
_GROUPS = (
    f"{SUBJECTS}|person|study|exam|series|session|event|site|location|station|camera|deployment|hospital"
)
_ID = "id|uid|uuid|no|nr|num|number|name|code|key"
_PLAIN_GROUP = re.compile(rf"(?:{_GROUPS}|group)(?:{_ID})?|.*(?:{SUBJECTS})(?:{_ID})")
_MAYBE_GROUP = re.compile(
    rf".*(?:{SUBJECTS}|trap)|[psu]id|mrn|subj|wsi|mouse|clinic|center|centre|cluster|plate|well|plot|track"
)
_MANY_CODES = 8  # a column with so many values such as P017 could name groups, whatever its heading
MOST_SEVERAL = 0.1  # of the labelled images may have several labels


def named(sheet: Sheet, given: str, key: str) -> str:
    """The column that the config key `key` names."""
    found = [name for name in sheet.columns if heading(name) == heading(given)]
    if given not in sheet.columns and not found:
        raise unknown(f"column of {sheet.file.name} for `data.{key}`", given, filter(heading, sheet.columns))
    return given if given in sheet.columns else found[0]


def has_column(sheet: Sheet, given: object) -> bool:
    return isinstance(given, str) and heading(given) in map(heading, sheet.columns)


def is_plain_group(name: str) -> bool:
    return bool(_PLAIN_GROUP.fullmatch(heading(name)))


def path_column(sheet: Sheet, given: str | None, is_image: Test) -> str:
    """The column that names the most images. Among equals, the heading decides."""
    if given is not None and len(sheet.columns) > 1:
        return named(sheet, given, "path_column")
    samples = {
        name: cells[:: len(cells) // 200 + 1] for name, cells in sheet.columns.items() if heading(name)
    }
    hits = {name: sum(map(is_image, set(cells))) for name, cells in samples.items()}
    first, most = (
        {name: next(filter(None, it), "") for name, it in samples.items()},
        max(hits.values(), default=0),
    )
    columns = {
        name: sheet.columns[name]
        for name in hits
        if 2 * hits[name] >= most or has_image_extension(first[name])
    }
    files = [name for name in columns if has_image_extension(first[name])]
    usual = [name for name in columns if heading(name) and PATH_HEADING.fullmatch(heading(name))]
    found = [name for name in files if name in usual] or files or usual or (list(columns) if most else [])
    found = (
        found if len(found) < 2 else [name for name in found if heading(name) not in ("id", "name")] or found
    )
    longest = max(found, key=lambda name: len(first[name]), default=None)
    # A path beside its own file name is no choice.
    if longest is not None and all(all(map(str.endswith, columns[longest], columns[name])) for name in found):
        return longest
    raise UserError(
        f"It is not clear which column of {sheet.file} names the images: {some(found or list(columns), 12)}. "
        "Choose with `data.path_column`."
    )


class Columns:
    """What the columns of `sheet` other than `paths` say of each row.

    `labels` and `splits` are None where it has no such column. `maybe_labels` could then hold the labels.
    """

    def __init__(self, sheet: Sheet, reading: Reading, paths: str | None = None) -> None:
        self.sheet, self.reading, self.label_column = sheet, reading, ""
        self._free = {name: cells for name, cells in sheet.columns.items() if heading(name) and name != paths}
        self.groups: dict[str, list[str]] = {}
        if has_column(sheet, given := reading.group_column):
            self.groups[f"{GROUP}{given}"] = sheet.columns[name := named(sheet, str(given), "group_column")]
            self._free.pop(name, None)
        self._marks = {name: it for name in self._free if (it := _flags(self._free[name])) is not None}
        self.labels = self._one_hot() or self._labels()
        self.splits = self._splits()
        self._marks = {name: marks for name, marks in self._marks.items() if name in self._free}
        self.labels = self.labels or self._one_hot(last=True)
        if given is None:
            self.groups = {
                GROUP + name.strip(): it for name, it in self._free.items() if _could_group(name, it)
            }
        self.maybe_labels = [name for name in self._free if self.labels is None and self._could_label(name)]

    def question(self) -> str:
        """What to ask if there are only `maybe_labels`."""
        file, others = self.sheet.file, [name for name in self.maybe_labels if name not in self._marks]
        if len(self._marks) < 2:
            return (
                f"{file} has no column that is known to hold labels. Set `data.label_column` to one of: "
                f"{some(self.maybe_labels, 12)}."
            )
        return (
            f"{file} may have a column for each class ({some(list(self._marks), 12)}), but many rows have no "
            "mark or several labels, and ltssl is single-label. List the columns that are classes, as in "
            "data.label_column=[a,b,c]"
            + (f", or set that key to the one that holds the labels: {some(others, 12)}." if others else ".")
        )

    def __str__(self) -> str:
        which = (
            f"the column {self.label_column}" if self.label_column else "a column for each class (one-hot)"
        )
        return f"{which} in {readable(self.sheet.file.name)}"

    def _could_label(self, name: str) -> bool:
        if is_plain_group(name) or any(map(_NEVER_LABELS.fullmatch, words(name))):
            return False
        values = [value for value in self._free[name] if value]
        return 1 < len(set(values)) <= 0.75 * len(values)

    def _labels(self) -> list[str] | None:
        if isinstance(given := self.reading.label_column, str):
            found = [named(self.sheet, given, "label_column")] if has_column(self.sheet, given) else []
        else:
            kinds = ([name for name in self._free if kind.fullmatch(heading(name))] for kind in _LABELS)
            found = next(filter(None, kinds), [])
        if not found:
            return None
        columns = {name: self._free.pop(name, self.sheet.columns[name]) for name in found}
        found = [name for name in found if any(columns[name])] or found
        if given is None and not all(
            alike(*(map(meaning, columns[n]) for n in (found[0], it))) for it in found
        ):
            raise UserError(
                f"{self.sheet.file} has different labels in {some(found)}. Choose with `data.label_column`."
            )
        name = min(found, key=lambda name: all(number(v or "0") is not None for v in set(columns[name])))
        self.label_column = name.strip()
        return columns[name]

    def _one_hot(self, last: bool = False) -> list[str] | None:
        """A column for each class, which holds 1 in the rows of that class.

        With one mark in every row, even columns called `train` or `disease` are classes. Rows without a mark
        are accepted as a `last` resort, if no other column could hold the labels.
        """
        marks, given = self._marks, self.reading.label_column
        if isinstance(given, list) and any(has_column(self.sheet, name) for name in given):
            names = [named(self.sheet, name, "label_column") for name in given]
            if wrong := [name for name in names if name not in marks]:
                raise UserError(f"The column {wrong[0]} of {self.sheet.file} must hold only 0 and 1.")
            marks = {name: marks[name] for name in names}
        elif given or len(marks) < 2 or not (counts := np.sum(list(marks.values()), 0)).any():
            return None
        elif last:
            rivals = any(self._could_label(name) for name in self._free if name not in marks)
            if np.mean(counts[counts > 0] > 1) > MOST_SEVERAL or (rivals and np.mean(counts > 0) < 0.9):
                return None
        else:
            kinds = {name: _LABELS[: 1 if name in marks else None] for name in self._free}
            rivals = any(kind.fullmatch(heading(name)) for name in kinds for kind in kinds[name])
            if rivals or (counts != 1).any() or all(map(_flagged, marks)):
                return None
        for name in marks:
            del self._free[name]
        labels: list[str] = [""] * len(self.sheet.places)
        for name, flags in marks.items():
            for row in np.flatnonzero(flags).tolist():
                labels[row] += "|" * bool(labels[row]) + name.strip()
        return labels

    def _splits(self) -> list[str] | None:
        if (given := self.reading.split_column) is False:
            return None
        names = list(self._free) if given is None else []
        names += [named(self.sheet, str(given), "split_column")] if has_column(self.sheet, given) else []
        found = {name: splits for name in names if (splits := self._split(name, bool(given))) is not None}
        for name in found:
            self._free.pop(name, None)
        # Flags such as is_train, is_val and is_test each state their own rows.
        stated = [set(row) - {""} for row in zip(*found.values(), strict=True)] if len(found) > 1 else []
        if any(len(row) > 1 for row in stated):
            raise UserError(
                f"{self.sheet.file} has different splits in {some(list(found))}. "
                "Choose with `data.split_column`."
            )
        return [min(row, default="") for row in stated] or next(iter(found.values()), None)

    def _split(self, name: str, given: bool) -> list[str] | None:
        cells, keys = self.sheet.columns[name], self.reading
        values = set(cells)
        if len(values) > 100 and not given:
            return None
        if (flagged := _flagged(name)) and (flags := _flags(cells)) is not None:
            if flagged != "train":
                return [str(flagged) if flag else "" for flag in flags]
            others = any(split_of(other) in HELD_OUT for other in self._free)
            return [
                "train" if flag else "" if others or not it else "test"
                for flag, it in zip(flags, cells, strict=True)
            ]
        splits = {it: split_of(it) if meaning(it) and not UNLABELLED.fullmatch(it) else "" for it in values}
        worded = [value for value in values if splits[value]]
        certain = given or _SPLIT.fullmatch(heading(name))
        plain = worded and all(is_plain(it) or splits[it] == "" for it in values)
        likely = self.labels and len(values) < 6 and "train" in splits.values() and any(map(is_plain, worded))
        if not (certain or plain or likely or (worded and _MAYBE_SPLIT.fullmatch(heading(name)))):
            return None
        for split, key in (("train", keys.train_part), ("test", keys.test_part)):
            if chosen := [value for value in values if key and meaning(value) == meaning(key)]:
                rest = "other" if keys.train_part or "train" in splits.values() else "train"
                splits = {
                    it: {split: "other", None: rest, MIXED: rest}.get(was, was) for it, was in splits.items()
                }
                splits |= dict.fromkeys(chosen, split)
        if strange := sorted(value for value in values if splits[value] in (None, MIXED)):
            if len(values) == 1:
                return None
            tests = [it for split in HELD_OUT for it in sorted(values) if splits[it] == split]
            raise UserError(
                f"The column {name} of {self.sheet.file} holds {some(strange)}, and it is not clear which "
                f"rows are for testing. Name their value, as in `data.test_part={[*tests, strange[-1]][0]}`. "
                "To have ltssl draw the test images, set `data.split_column=False`."
            )
        return [str(splits[value]) for value in cells]


def _flagged(name: str) -> str | None:
    """The split whose rows a column of this name would mark."""
    split = split_of(name) or split_of(heading(name).removeprefix("is"))
    return None if split == MIXED else split


def _could_group(name: str, cells: list[str]) -> bool:
    if _LABELS[0].fullmatch(word := heading(name)) or word in ("id", "licenseid"):
        return False
    if is_plain_group(name) or words(name)[-1:] == ["id"] or _MAYBE_GROUP.fullmatch(word):
        return True
    values = set(cells[:5000]) - {""}
    coded = all(re.fullmatch(r"[A-Za-z]+[_ -]?[0-9]+", value) for value in values)
    return coded and len(values) >= _MANY_CODES and are_serial(values)


def _flags(cells: list[str]) -> list[bool] | None:
    """None unless every cell says yes or no."""
    flags = {}
    for value in set(cells):
        if (flag := _FLAGS.get(meaning(value))) is None:
            return None
        flags[value] = flag
    return [flags[value] for value in cells]
