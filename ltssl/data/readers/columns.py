"""Which columns of a sheet name the images, their labels, their splits and their groups."""

import re

import numpy as np

from ltssl.data.readers.group_columns import group_columns, is_key, is_plain_group
from ltssl.data.readers.image_files import has_image_extension
from ltssl.data.readers.sheets import PATH_HEADING, Sheet, Test, flags_of, has_column, named
from ltssl.data.readers.split_columns import flagged, stated_splits
from ltssl.data.readers.table import GROUP, Reading
from ltssl.data.readers.words import MEASURE, alike, heading, meaning, number, readable, words
from ltssl.errors import UserError, some

_LABELS = (  # the first kind of heading that a sheet has wins
    re.compile(r"(?:fine)?(?:labels?|class|category|target)(?:name|id|index|idx|number)?"),
    re.compile(
        r"(?:.*labels?|classes|categories|species|taxon|breed|diagnosis|dx|disease|findings?|choices?|"
        r"(?:ground)?truth)(?:name|id)?|annotation|scientificname"
    ),
)
MOST_SEVERAL = 0.1  # of the labelled images may have several labels
ROUND = ["path", "label", "split"]


def is_round(sheet: Sheet) -> bool:
    """A file of `ltssl select`. It adds labels to any others, and keys about those do not concern it."""
    return list(sheet.columns)[:3] == ROUND and set(sheet.columns["split"]) <= {"", "test"}


def path_column(sheet: Sheet, given: str | None, is_image: Test) -> str:
    """The column that names the most images. Among equals, the heading decides."""
    if is_round(sheet) and not has_column(sheet, given):
        return "path"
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
    Other tables may refer to its `keys`.
    """

    def __init__(self, sheet: Sheet, reading: Reading, paths: str | None = None) -> None:
        self.sheet, self.reading, self.label_column = sheet, reading, ""
        self._free = {name: cells for name, cells in sheet.columns.items() if heading(name) and name != paths}
        self.keys = list(filter(is_key, self._free))
        self.groups: dict[str, list[str]] = {}
        if has_column(sheet, given := reading.group_column):
            self.groups[f"{GROUP}{given}"] = sheet.columns[name := named(sheet, str(given), "group_column")]
            self._free.pop(name, None)
        self._marks = {name: it for name in self._free if (it := flags_of(self._free[name])) is not None}
        self.labels = self._one_hot() or self._labels()
        self.splits, taken = stated_splits(sheet, list(self._free), reading, self.labels is not None)
        self._free = {name: cells for name, cells in self._free.items() if name not in taken}
        self._marks = {name: marks for name, marks in self._marks.items() if name in self._free}
        self.labels = self.labels or self._one_hot(last=True)
        if given is None:
            rest = {name: it for name, it in self._free.items() if not _LABELS[0].fullmatch(heading(name))}
            self.groups = {GROUP + name.strip(): rest[name] for name in group_columns(rest, self.labels)}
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
        if is_plain_group(name) or any(map(MEASURE.fullmatch, words(name))):
            return False
        values = [value for value in self._free[name] if value]
        return 1 < len(set(values)) <= 0.75 * len(values)

    def _labels(self) -> list[str] | None:
        if isinstance(given := self.reading.label_column, str):
            found = [named(self.sheet, given, "label_column")] if has_column(self.sheet, given) else []
            found = found or ["label"] * is_round(self.sheet)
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
        if "+" in columns[name] and not self.reading.literal:  # a grade, where a hyphen would mean no label
            return ["\N{MINUS SIGN}" if cell == "-" else cell for cell in columns[name]]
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
            if rivals or (counts != 1).any() or all(map(flagged, marks)):
                return None
        for name in marks:
            del self._free[name]
        labels: list[str] = [""] * len(self.sheet.places)
        for name, flags in marks.items():
            for row in np.flatnonzero(flags).tolist():
                labels[row] += "|" * bool(labels[row]) + name.strip()
        return labels
