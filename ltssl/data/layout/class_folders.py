"""What the folders above an image say of its split and its class."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from os.path import commonprefix

import numpy as np
import pandas as pd

from ltssl.data.layout import Layout
from ltssl.data.layout.words import HELD_OUT, NAMED, SUBJECTS, UNLABELLED, is_plain, other_words, split_of
from ltssl.errors import UserError, some, unknown

Folder = tuple[str, ...]
EXTRA = "extra"  # the split of a folder beside the splits' own. Only a table of labels brings it into use
_AS_CLASSES = "If they are classes, set `data.train_part=.` (a dot)."
_SUBJECT = re.compile(rf"(?i)({SUBJECTS})[\W_]*(?:id[\W_]*)?[a-z]?[0-9].*")


@dataclass(frozen=True)
class Folders:
    """`rows` has each image's `split`, the `origin` of that, and its `label`.

    `outermost` is its first folder that does not hold all images, and `other` the first that is no class
    either. The `questions` stand unless a table gives the labels.
    """

    rows: pd.DataFrame
    questions: list[str]


def read_folders(paths: list[str], layout: Layout) -> Folders:
    """Propose each image's split and class from its path."""
    places, names = pd.factorize(np.array([path.rpartition("/")[0] for path in paths], object))
    folders, questions = [tuple(name.split("/")) if name else () for name in names], list[str]()
    homes, top = _split_folders(folders, layout, questions), len(commonprefix(folders))
    stated = [_place(folder, homes, top, layout) for folder in folders]

    parts: dict[str, dict[int, Folder]] = defaultdict(dict)  # the training folders, and each other split's
    for at, (split, origin, inner) in enumerate(stated):
        if inner and not any(map(UNLABELLED.fullmatch, inner)):
            parts["" if split in ("", "train") else origin][at] = inner
    training = parts.pop("", {})
    labels = _classes(training, layout.class_level, {})
    if not layout.class_level:
        questions += _doubts(training, labels, np.bincount(places).tolist())
    elif training and not labels and abs(layout.class_level) > 1:
        raise UserError(
            f"`data.class_level` is {layout.class_level}, and no image lies that deep in several folders. "
            "Count the folders within a split from 1, or backwards from -1."
        )
    known = set(labels.values())
    for part in parts.values():
        labels |= _classes(part, layout.class_level, known)

    common, rows = len(commonprefix([inner for _, _, inner in stated])), []
    for at, (split, origin, inner) in enumerate(stated):
        label, varied = labels.get(at, ""), [it for it in inner[common:] if not UNLABELLED.fullmatch(it)]
        other = next((name for name in varied if name != label), "")
        rows.append((split, origin, label, "".join(varied[:1]), other))
    frame = pd.DataFrame(rows, columns=["split", "origin", "label", "outermost", "other"], dtype=str)
    return Folders(frame.take(places).reset_index(drop=True), questions)


def _place(folder: Folder, homes: dict[Folder, str], top: int, layout: Layout) -> tuple[str, str, Folder]:
    """Return a folder's split, the name of that split's own folder, and the folders that may be its class."""
    for depth in range(len(folder), 0, -1):
        if split := homes.get(folder[:depth]):
            above = () if layout.train_part or split == NAMED else folder[top : depth - 1]
            origin = f"*/{folder[depth - 1]}/" if above else "/".join(folder[:depth]) + "/"
            return split, origin, above + folder[depth:]
    beside = layout.train_part not in (None, ".") or "train" in homes.values()
    if not beside or any(map(UNLABELLED.fullmatch, folder)):
        return "", "", folder[top:]
    return "unused" if layout.train_part or any(map(split_of, folder[top:])) else EXTRA, "", ()


def _split_folders(folders: list[Folder], layout: Layout, questions: list[str]) -> dict[Folder, str]:
    """Return the split of each folder that holds one."""
    if layout.train_part == ".":
        homes = {}
    else:
        homes = _proposed_splits(folders, [] if layout.train_part or layout.test_part else questions)
    if layout.train_part and layout.train_part != ".":
        homes = {home: "unused" if split == "train" else split for home, split in homes.items()}
        homes[_named_folder(folders, "train_part", layout.train_part)] = "train"
    if layout.test_part:
        homes[_named_folder(folders, "test_part", layout.test_part)] = NAMED
    return homes


def _named_folder(folders: list[Folder], key: str, given: str) -> Folder:
    named = tuple(posixpath.normpath(given).split("/"))
    if named not in (present := {folder[: len(named)] for folder in folders} - {()}):
        raise unknown(f"folder of images or split for `data.{key}`", given, map("/".join, present))
    return named


def _proposed_splits(folders: list[Folder], questions: list[str]) -> dict[Folder, str]:
    """Look for folders such as train/ and test/, from the outermost level inwards."""
    top = len(commonprefix(folders))
    for depth in range(top, max(map(len, folders), default=0)):
        inside: dict[str, set[str]] = defaultdict(set)  # the subfolders of each name at this depth
        for folder in folders:
            if len(folder) > depth and not UNLABELLED.fullmatch(folder[depth]):
                inside[folder[depth]].update(folder[depth + 1 : depth + 2])
        splits = _paired(inside)
        if depth == top:
            splits = splits or {name: split_of(name) for name in inside if is_plain(name) and inside[name]}
            paired = len(set(splits.values())) > 1
            nested = any(inside[name] for name in splits)
            if splits and len(splits) < len(inside) and not (paired and nested):
                others = sorted(inside.keys() - splits.keys())
                key = "train_part" if "train" in splits.values() else "test_part"
                path = "/".join([*folders[0][:depth], min(splits, key=lambda name: splits[name] != "train")])
                questions.append(
                    f"The folders {some(list(splits))} could be splits, or classes like {some(others)}. If "
                    f"they are splits, set `data.{key}={path}`. {_AS_CLASSES}"
                )
        homes = {it[: depth + 1]: splits[it[depth]] for it in folders if it[depth:] and it[depth] in splits}
        if homes:
            outside = {it[top] for it in folders if it[top:]} - {home[top] for home in homes}
            if depth > top and (others := sorted(it for it in outside if not UNLABELLED.fullmatch(it))):
                questions.append(
                    f"The folders {some(list(splits))} could be splits, but {some(others)} have none. Move "
                    f"those into a split, or name them in `data.exclude`, as {others[0]}/*. {_AS_CLASSES}"
                )
            return homes
    return {}


def _paired(inside: dict[str, set[str]]) -> dict[str, str]:
    """Find a training folder and its twins, such as seg_train and seg_test."""
    named = {name: split for name in inside if (split := split_of(name)) in ("train", *HELD_OUT)}
    for train in sorted((name for name in named if named[name] == "train"), key=lambda it: not is_plain(it)):
        twins = {
            name: split
            for name, split in named.items()
            if other_words(name) == other_words(train) or (split != "train" and inside[name] & inside[train])
        }
        if len(set(twins.values())) > 1:
            return twins
    return {}


def _classes(part: dict[int, Folder], level: int | None, known: Collection[str]) -> dict[int, str]:
    """Return the class of each folder of one split. A held-out split is given the `known` classes."""
    if level:
        index = level - 1 if level > 0 else level
        labels = {at: inner[index] for at, inner in part.items() if len(inner) >= abs(level)}
    else:  # folders that hold everything are passed over, and so are those of patients and the like
        paths = {at: tuple(name for name in it if not _SUBJECT.fullmatch(name)) for at, it in part.items()}
        common = commonprefix([path for path in paths.values() if path])
        first = next((at for at, name in enumerate(common) if name in known), len(common))
        labels = {at: path[first] for at, path in paths.items() if len(path) > first}
    names = set(labels.values())
    return labels if len(names) > 1 or names.intersection(known) else {}


def _doubts(part: dict[int, Folder], labels: dict[int, str], sizes: list[int]) -> list[str]:
    """Ask if the training folders could be read in another way than `labels`."""
    unsure = [inner for at, inner in part.items() if at not in labels and _SUBJECT.fullmatch(inner[-1])]
    if len(unsure) > (0 if labels else 1):
        return [
            f"Folders such as {'/'.join(unsure[0])} could be classes or groups. If they are classes, set "
            f"`data.class_level={len(unsure[0])}`. If the images have no labels, set "
            "`data.label_column=False`."
        ]
    below = {
        at: tuple(name for name in part[at][part[at].index(label) + 1 :] if not _SUBJECT.fullmatch(name))
        for at, label in labels.items()
    }
    deeper = [at for at in below if below[at]]
    mostly = 2 * sum(sizes[at] for at in deeper) > sum(sizes[at] for at in labels)
    divided = len({(labels[at], below[at]) for at in deeper}) > len(set(labels.values()))
    if not (mostly and divided and len({below[at] for at in deeper}) > 1):
        return []
    example, outer = part[deeper[0]], labels[deeper[0]]
    return [
        f"The images in {'/'.join(example)}/ could be of the class {outer} or {example[-1]}. Set "
        f"`data.class_level={example.index(outer) + 1}` for the first, or `data.class_level=-1` for the "
        "second. If the other is a patient or a site, add `data.group_column=folder`."
    ]
