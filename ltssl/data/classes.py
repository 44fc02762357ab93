"""From the cells of a table to the names of classes."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

import pandas as pd

from ltssl.data.layout.words import NO_LABEL, UNLABELLED, folded, tidy
from ltssl.data.splits import Findings
from ltssl.errors import some
from ltssl.formats.manifest import unescaped

_MOST_SEVERAL = 0.1  # of the labelled images may have several labels
_ITEM = re.compile(r"'([^']*)'|\"([^\"]*)\"|([0-9]++)")
_LIST = re.compile(rf"\[\s*(?:(?:{_ITEM.pattern})[\s,]*)*\]")  # as pandas saves one
_KEEP = "`data.keep_labels` keeps them"


def classes_of(
    cells: pd.Series, known: Collection[str], keep: list[str] | bool, findings: Findings
) -> pd.Series:
    """Return the class of each cell, or nothing. The `known` classes and those to `keep` stay as written."""
    sizes = cells[cells != ""].value_counts()
    written = dict(zip(sizes.index, unescaped(sizes.index.to_series()), strict=True))
    written |= {name: name for name in known if name in written}
    fixed = {*known, *(written.values() if keep is True else keep or ())}
    parts = {cell: [text] if text in fixed else _labels_in(cell, text) for cell, text in written.items()}

    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for cell, labels in parts.items():
        if len(set(map(folded, labels))) == 1 and labels[0] not in fixed:
            spellings[folded(labels[0])][labels[0]] += sizes[cell]
    # A spelling joins the known class that it fits, if just one does, and else the commonest spelling.
    uses, names = Counter(map(folded, known)), {}
    for key, counts in spellings.items():
        names[key] = max(sorted(counts), key=counts.__getitem__)
    names |= {folded(name): name for name in known if uses[folded(name)] == 1}
    _tell_of_spellings([sorted({names[key], *counts}) for key, counts in spellings.items()], findings)

    found, several = {"": ""}, []
    for cell, labels in parts.items():
        own = {label if label in fixed else names.get(folded(label), folded(label)) for label in labels}
        if len(own) > 1:
            several.append(cell)
        found[cell] = own.pop() if len(own) == 1 else ""
    if dropped := [cell for cell, labels in parts.items() if not labels]:
        findings.notes.append(f"Taken for no label: {_counted(sizes[dropped])}. {_KEEP}")
    if several:
        _tell_of_several(sizes[several], sizes.drop(dropped).sum(), findings)
    return cells.map(found).astype(str)


def _labels_in(cell: str, text: str) -> list[str]:
    """Return the labels in one `cell`, whose `text` is without a spreadsheet's escape."""
    if tidy(cell) in NO_LABEL:
        return []
    parts = list(map("".join, _ITEM.findall(text))) if _LIST.fullmatch(text) else text.split("|")
    labels = [tidy(part) for part in parts if tidy(part) and not UNLABELLED.fullmatch(tidy(part))]
    return labels if len(parts) == 1 else [label for label in labels if label not in NO_LABEL]


def _counted(sizes: pd.Series) -> str:
    return some([f"{cell[:120]} ({count:,})" for cell, count in sizes.items()], 50)


def _tell_of_spellings(spellings: list[list[str]], findings: Findings) -> None:
    merged = [own for own in spellings if len(own) > 1]
    if letters := [" and ".join(own) for own in merged if len(own[0]) == 1]:
        findings.questions.append(
            f"The labels {some(letters)} differ only in case. If they are different classes, set "
            "`data.keep_labels=True`. If not, spell each in one way."
        )
    if merged:
        findings.notes.append(f"Spellings of one class: {some(list(map(' = '.join, merged)), 50)}. {_KEEP}")


def _tell_of_several(sizes: pd.Series, labelled: int, findings: Findings) -> None:
    if (count := int(sizes.sum())) > _MOST_SEVERAL * labelled:
        findings.questions.append(
            f"{count:,} of the {labelled:,} labelled images have several labels, such as "
            f"{sizes.index[0][:120]!r}, and ltssl is single-label. Give each image one class or none. To "
            "train without labels, set `data.label_column=False`."
        )
    findings.counts["several_labels"] = count
    findings.notes.append(f"Several labels, and so taken for none: {_counted(sizes)}. {_KEEP}")


def in_order(labels: Iterable[str]) -> list[str]:
    """Return the distinct `labels`: the numbers by value, and then the others by name."""
    distinct = sorted(set(labels) - {""})
    numbers = {label: int(label) for label in distinct if re.fullmatch(r"[-+]?[0-9]{1,18}", label)}
    return sorted(numbers, key=numbers.__getitem__) + [label for label in distinct if label not in numbers]
