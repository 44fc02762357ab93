"""Which columns of a sheet name the images, their labels, their splits and their groups."""

import re
from itertools import islice

import numpy as np

from ltssl.data.readers.image_files import has_image_extension
from ltssl.data.readers.sheets import PATH_HEADING, Sheet
from ltssl.data.readers.table import GROUP, Reading
from ltssl.data.readers.words import (
    HELD_OUT,
    MIXED,
    SUBJECTS,
    UNLABELLED,
    alike,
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
        r"(?:.*labels?|classes|categories|species|taxon|breed|diagnosis|dx|disease|findings?|choice|"
        r"annotation|(?:ground)?truth)(?:name|id)?"
    ),
)
_NEVER_LABELS = {
    "width",
    "height",
    "size",
    "bytes",
    "date",
    "time",
    "datetime",
    "timestamp",
    "license",
    "url",
}
_SPLIT = re.compile(r"(?:data)?(?:split|partition|k?fold)s?(?:name|id)?|traintest(?:split)?")
_MAYBE_SPLIT = re.compile(r"(?:data)?(?:set|subset|part|usage|phase|stage|mode)s?")
_FLAGS = {"1": True, "true": True, "yes": True, "y": True, "t": True, "x": True}
_FLAGS |= dict.fromkeys(("0", "false", "no", "n", "f", ""), False)
_GROUPS = (
    f"{SUBJECTS}|person|study|exam|series|session|event|site|location|station|camera|deployment|hospital"
)
_ID = "id|uid|uuid|no|nr|num|number|name|code|key"
_PLAIN_GROUP = re.compile(rf"(?:{_GROUPS}|group)(?:{_ID})?|.*(?:{SUBJECTS})(?:{_ID})")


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


def path_column(sheet: Sheet, given: str | None) -> str:
    columns = sheet.columns
    if given is not None and len(columns) > 1:
        return named(sheet, given, "path_column")
    first = {name: next(filter(None, islice(cells, 100)), "") for name, cells in columns.items()}
    files = [name for name in columns if has_image_extension(first[name])]
    usual = [name for name in columns if heading(name) and PATH_HEADING.fullmatch(heading(name))]
    found = [name for name in files if name in usual] or files or usual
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
        self.labels = self._labels()
        self.splits = self._splits()
        self.labels = self._one_hot() if self.labels is None else self.labels
        for name in [name for name in self._free if is_plain_group(name) or words(name)[-1:] == ["id"]]:
            if not (_LABELS[0].fullmatch(heading(name)) or heading(name) in ("id", "licenseid")):
                self.groups |= {GROUP + name.strip(): self._free[name]} if given is None else {}
        self.maybe_labels = [name for name in self._free if self.labels is None and self._could_label(name)]

    def __str__(self) -> str:
        which = (
            f"the column {self.label_column}" if self.label_column else "a column for each class (one-hot)"
        )
        return f"{which} in {readable(self.sheet.file.name)}"

    def _could_label(self, name: str) -> bool:
        if is_plain_group(name) or _NEVER_LABELS & set(words(name)):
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

    def _one_hot(self) -> list[str] | None:
        """A column for each class, which holds 1 in the rows of that class."""
        marks = {name: flags for name in self._free if (flags := _flags(self._free[name])) is not None}
        if len(marks) < 2 or self.reading.label_column or not any(map(any, marks.values())):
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
        flagged = split_of(name) or split_of(heading(name).removeprefix("is"))
        if flagged not in (None, MIXED) and (flags := _flags(cells)) is not None:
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
        if not (certain or plain or (worded and _MAYBE_SPLIT.fullmatch(heading(name)))):
            return None
        for split, key in (("train", keys.train_part), ("test", keys.test_part)):
            if chosen := [value for value in values if key and meaning(value) == meaning(key)]:
                rest = "other" if keys.train_part else "train"
                splits = {
                    it: {split: "other", None: rest, MIXED: rest}.get(was, was) for it, was in splits.items()
                }
                splits |= dict.fromkeys(chosen, split)
        if strange := sorted(value for value in values if splits[value] in (None, MIXED)):
            if len(values) == 1:
                return None
            raise UserError(
                f"The column {name} of {self.sheet.file} holds {some(strange)}, and it is not clear which "
                f"rows are for testing. Name their value, as in `data.test_part={strange[-1]}`. To have "
                "ltssl draw the test images, set `data.split_column=False`."
            )
        return [str(splits[value]) for value in cells]


def _flags(cells: list[str]) -> list[bool] | None:
    """None unless every cell says yes or no."""
    flags = {}
    for value in set(cells):
        if (flag := _FLAGS.get(meaning(value))) is None:
            return None
        flags[value] = flag
    return [flags[value] for value in cells]
