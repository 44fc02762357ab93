"""What the readers of a user's folder are told, and what they find."""

from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np

from ltssl.data.image_set import Integers
from ltssl.data.readers.image_files import FoundFiles, require_files
from ltssl.data.splits import Findings
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.errors import UserError, some


@dataclass(frozen=True)
class Reading:
    """The keys of the `folder` data set that say how to read it. `lists` has a file for some parts."""

    lists: dict[str, Path] = field(default_factory=dict)
    label_column: str | None = None
    path_column: str | None = None
    class_level: int | None = None
    train_part: str | None = None
    test_part: str | Literal[False] | None = None


@dataclass(frozen=True)
class Collection:
    """Without a `probe`, the training images serve as one. Without labels there is only `train`."""

    train: StreamedSet
    test: StreamedSet | None
    class_names: list[str]
    probe: StreamedSet | None = None


@dataclass(frozen=True)
class Part:
    """Image files by their `names` within `folder`, which is empty or ends in a slash.

    `classes` are the distinct `labels`, in order. If those are numbers that each stand for one class folder,
    `folders` gives its name. If `by_folder`, the labels are themselves the names of folders.
    """

    origin: str
    folder: str
    names: list[str]
    labels: list[str] | None = None
    classes: list[str] = field(default_factory=list)
    folders: dict[str, str] = field(default_factory=dict)
    by_folder: bool = False

    def only(self, kept: list[bool]) -> "Part":
        labels = list(compress(self.labels, kept)) if self.labels else None
        present = set(labels or ())
        return replace(
            self,
            names=list(compress(self.names, kept)),
            labels=labels,
            classes=[label for label in self.classes if label in present],
            folders={label: name for label, name in self.folders.items() if label in present},
        )

    @property
    def paths(self) -> list[str]:
        return [self.folder + name for name in self.names]


def renumber(labels: Integers, names: list[str], class_names: list[str], where: str) -> Integers:
    """`labels`, which index `names`, as indices of the same names in `class_names`."""
    numbers = {name: number for number, name in enumerate(class_names)}
    table = np.array([numbers.get(name, -1) for name in names], dtype=np.int64)
    if strangers := [names[label] for label in np.unique(labels) if table[label] < 0]:
        raise UserError(
            f"{where} has classes that the training images lack ({len(strangers):,} in all): "
            f"{some(strangers)}. Remove them, or name them as in the training part, whose classes are "
            f"{some(class_names)}. If those are no classes, set `data.train_part` or `data.class_level`."
        )
    return table[labels]


def collect(root: Path, parts: dict[str, Part], findings: Findings) -> Collection:
    """Join the classes of the parts by name. The first part with labels decides which classes there are."""
    leader = next((parts[role] for role in ("train", "probe") if role in parts and parts[role].labels), None)
    if leader is None:
        leader, parts = parts["train"], {"train": parts["train"]}
    class_names = sorted(leader.folders.values()) or leader.classes
    # A file's 3 is the folder 003.
    padded = {str(int(name)): name for name in class_names if name.isdecimal()}
    padded = {} if len(padded) < len(class_names) else padded
    sets = {}
    for role, part in parts.items():
        store, labels = FoundFiles(root / part.folder, part.names), None
        remedy = "Mend or remove these broken links."
        require_files(store, np.arange(len(store)), f"in {root / part.folder}", remedy)
        if part.labels:
            numbers = {label: number for number, label in enumerate(part.classes)}
            own = part.folders if part.folders and set(part.folders.values()) <= set(class_names) else None
            meanings = {} if part.by_folder else own or leader.folders or padded
            names = [meanings.get(label, label) for label in part.classes]
            given = np.array([numbers[label] for label in part.labels], dtype=np.int64)
            labels = renumber(given, names, class_names, part.origin.rstrip("/"))
        sets[role] = StreamedSet(store, labels)
        findings.origins[role] = part.origin
    return Collection(sets["train"], sets.get("test"), class_names, sets.get("probe"))
