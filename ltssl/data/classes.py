"""From the labels that people wrote to classes."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from ltssl.data.image_set import Integers
from ltssl.data.readers.columns import MOST_SEVERAL
from ltssl.data.readers.table import Table
from ltssl.data.readers.words import meaning, number, tidy
from ltssl.data.splits import Findings
from ltssl.errors import UserError, some

_ALPHABET = 10  # with so many pairs such as `a` and `A`, the case is the class


def classes_of(
    table: Table, rows: pd.DataFrame, literal: bool, findings: Findings
) -> tuple[Integers, list[str]]:
    """The class of each of the `rows`, or -1, and the names of the classes."""
    sizes = Counter(rows.drop_duplicates("image")["label"].tolist())
    written = list(dict.fromkeys(it for it in [*table.classes, *sizes] if it in sizes or table.declared))
    keys = _keys(written, literal)
    known = set(keys.values()) - {""}
    parts = {label: [label] if literal else _parts(label, known) for label in written}
    own = {label: {keys.get(part, meaning(part)): part for part in parts[label]} for label in written}
    own = {label: {key: part for key, part in found.items() if key} for label, found in own.items()}
    several = [label for label in sizes if len(own[label]) > 1]
    count, labelled = sum(map(sizes.__getitem__, several)), sum(sizes[it] for it in sizes if own[it])
    if count > MOST_SEVERAL * labelled:
        raise UserError(
            f"{count:,} of the {labelled:,} labelled images have several labels, such as "
            f"{several[0][:120]!r}, and ltssl is single-label. Give each image one class or none. To train "
            "without labels, set `data.label_column=False`."
        )
    if count:
        findings.counts["several_labels"] = count
        findings.notes.append(f"Several labels, and so taken as unlabelled: {count:,} images")
    spellings: dict[str, Counter[str]] = {}
    for label in written:
        if len(own[label]) == 1:
            ((key, part),) = own[label].items()
            spellings.setdefault(key, Counter())[part if literal else tidy(part)] += sizes[label]
    names = {key: max(sorted(counts), key=counts.__getitem__) for key, counts in spellings.items()}
    if merged := [" = ".join(counts) for counts in spellings.values() if len(counts) > 1]:
        findings.notes.append(f"Spellings of one class: {some(merged)}")
    # A stray spelling must not move its class.
    places = {tidy(label): place for place, label in reversed(list(enumerate(written)))}
    order = sorted(names, key=lambda key: places.get(tidy(names[key]), len(places)))
    numbers = {key: place for place, key in enumerate(order)}
    found = {label: numbers[next(iter(its))] if len(its) == 1 else -1 for label, its in own.items()}
    return rows["label"].map(found).to_numpy(np.int64, copy=True), [names[key] for key in order]


def _keys(labels: list[str], literal: bool) -> dict[str, str]:
    """Equal for the labels of one class, and empty for those that mean no label."""
    if literal:
        return {label: "" if number(label) == -1 else label for label in labels}
    keys = {label: meaning(label) for label in labels}
    letters = {label for label in labels if len(label) == 1}
    if len(letters) - len({keys[letter] for letter in letters}) >= _ALPHABET:
        keys |= {letter: letter for letter in letters}
    if {number(label) for label in labels if keys[label] or number(label)} == {-1, 1}:
        keys |= {label: "-1" for label in labels if number(label) == -1}
    return keys


def _parts(label: str, known: set[str]) -> list[str]:
    """A bar always separates labels. Other marks may be part of a name, so its pieces must be `known`."""
    if re.fullmatch(r"\[.*\]|\{.*\}", label):  # a list, as pandas saves it
        return re.findall(r"[^,'\"\s][^,'\"]*", label[1:-1])
    if "|" in label or not meaning(label) or number(label) is not None:
        return label.split("|")
    if re.fullmatch(r"[0-9]+(?:[;, ]+[0-9]+)+", label):
        return re.findall("[0-9]+", label)
    for marks, enough in (("[;,]", any), (r"[+&/]| and ", all), (r"\s+", all)):
        pieces = [piece.strip() for piece in re.split(marks, label) if piece.strip()]
        if len(pieces) > 1 and enough(meaning(piece) in known for piece in pieces):
            return pieces
    return [label]
