"""What the folders above an image say of its split, its class and its group."""

import posixpath
import re
from collections import defaultdict
from os.path import commonprefix
from pathlib import Path

import numpy as np
import pandas as pd

from ltssl.data.readers.group_columns import is_plain_group, numbered_word
from ltssl.data.readers.table import GROUP, Reading
from ltssl.data.readers.words import (
    HELD_OUT,
    SUBJECTS,
    UNLABELLED,
    alike,
    is_plain,
    meaning,
    other_words,
    readable,
    split_of,
)
from ltssl.errors import UserError, some, unknown

Folder = tuple[str, ...]
Place = tuple[str, str, Folder]  # a folder's split, the split's own folder, and the folders within that
BY_FOLDER = "folder"  # the value of `data.group_column` for folders that are groups
MAYBE_FOLDER = "folder?"
_AS_CLASSES = "If they are classes, set `data.train_part=.` (a dot)."
_SUBJECT = re.compile(rf"(?i)({SUBJECTS})[\W_]*(?:id[\W_]*)?[a-z]?[0-9].*")


class Folders:
    """`rows` has the `split`, `origin` and `label` of each of the `images`.

    A folder in no split has `other` if it is named like one, and else `extra`. `doubts` holds the errors
    that stand unless a file gives the labels.
    """

    def __init__(self, root: Path, images: list[str], reading: Reading) -> None:
        self.root, self.reading = root, reading
        self.doubts: list[UserError] = []
        numbers: dict[str, int] = {}
        at = np.array([numbers.setdefault(path.rpartition("/")[0], len(numbers)) for path in images], int)
        self._folders = [tuple(readable(path).split("/")) if path else () for path in numbers]
        self._sizes = np.bincount(at).tolist()
        self._places = self._splits()
        self._at, self._class_folders = at, self._labels()
        columns = {
            "split": [split for split, _, _ in self._places],
            "origin": [origin or f"{readable(root.name)}/" for _, origin, _ in self._places],
            "label": self._class_folders,
        }
        self.rows = pd.DataFrame(columns).take(at).reset_index(drop=True)

    def _splits(self) -> list[Place]:
        base = tuple(commonprefix(self._folders))  # such as the folder that an archive unpacks into
        keys, level = self.reading, len(base)
        inside: dict[str, set[str]] = defaultdict(set)  # each folder's subfolders
        for folder in (folder for folder in self._folders if len(folder) > level):
            inside[folder[level]].update(folder[level + 1 : level + 2])
        test = self._given("test_part", keys.test_part) if keys.test_part else None
        if keys.train_part:
            train = self._given("train_part", keys.train_part) or base
        else:
            settled = [name for name in inside if (*base, name) == test]
            train = base + self._training_folder(self.root.joinpath(*base), inside, settled)
        homes = {train: "train" if train != base else ""}
        if train[:-1] == base and train != base:
            for split in HELD_OUT:
                named = [name for name in inside if split_of(name) == split and name != train[-1]]
                plain = sorted(filter(is_plain, named), key=str.lower)[:1]
                twins = plain or [name for name in named if _are_twins(train[-1], name, inside)]
                homes |= {(*base, name): "other" if test else split for name in twins}
        homes |= {} if test is None else {test: "test"}

        def place(folder: Folder) -> Place:
            for depth in range(len(folder), -1, -1):
                if (split := homes.get(folder[:depth])) is not None:
                    return split, "".join(f"{name}/" for name in folder[:depth]), folder[depth:]
            if any(map(UNLABELLED.fullmatch, folder[level:])):
                return "", f"{folder[level]}/", folder[level:]
            return "other" if keys.train_part or any(map(split_of, folder[level:])) else "extra", "", ()

        places = list(map(place, self._folders))
        return (
            places if len(homes) > 1 or train != base or keys.train_part or keys.literal else _within(places)
        )

    def _given(self, key: str, given: str) -> Folder:
        """The folder that a config key names, which must hold images."""
        folder = tuple(name for name in readable(posixpath.normpath(given)).split("/") if name != ".")
        if not any(path[: len(folder)] == folder for path in self._folders):
            present = {"/".join(path[: len(folder)]) for path in self._folders} - {""}
            raise unknown(f"folder of images or split for `data.{key}`", given, present)
        return folder

    def _training_folder(self, where: Path, inside: dict[str, set[str]], settled: list[str]) -> Folder:
        """Empty if the folders are no splits. The user has named the `settled` ones as the test split."""
        training = [name for name in inside if split_of(name) == "train" and name not in settled]
        held_out = [name for name in inside if split_of(name) in HELD_OUT or name in settled]
        only_splits = len(training) + len(held_out) == len(inside)
        # `train` beside `tram` and `truck`, with images directly in it, is a class.
        plain = [name for name in training if is_plain(name) and (inside[name] or only_splits)]
        paired = [name for name in training if any(_are_twins(name, other, inside) for other in held_out)]
        if plain or len(paired) == 1:
            return (min(plain or paired, key=str.lower),)
        if paired or (training and held_out and only_splits):
            self._doubt(
                f"The folders {some(training + held_out)} in {where} could be splits of a data set, or "
                f"classes. If they are splits, set `data.train_part` and `data.test_part`. {_AS_CLASSES}"
            )
        elif lone := [name for name in held_out if is_plain(name) and inside[name] and name not in settled]:
            self._doubt(
                f"{where} has class folders in {lone[0]}/ and none in train/. If all other images are for "
                f"training, set `data.test_part={lone[0]}`. If one folder is, name it as `data.train_part`. "
                f"{_AS_CLASSES}"
            )
        return ()

    def _doubt(self, message: str) -> None:
        self.doubts.append(UserError(message))

    def _labels(self) -> list[str]:
        parts: dict[str, dict[int, Folder]] = defaultdict(dict)
        for at, (split, origin, inner) in enumerate(self._places):
            if self.reading.literal or not any(map(UNLABELLED.fullmatch, inner)):
                parts[origin if split in HELD_OUT else split and split.replace("train", "")][at] = inner
        labels = self._classes(parts.pop("", {}), None)
        known = set(map(meaning, labels.values()))
        for part in parts.values():
            labels |= self._classes(part, known)
        return [labels.get(at, "") for at in range(len(self._places))]

    def _classes(self, part: dict[int, Folder], known: set[str] | None) -> dict[int, str]:
        """The class of each folder of one split. A held-out split is given the `known` training classes."""
        if level := self.reading.class_level:
            labels = {
                at: inner[level - (level > 0)] for at, inner in part.items() if len(inner) >= abs(level)
            }
            if part and not labels and known is None and abs(level) > 1:
                raise UserError(
                    f"`data.class_level` is {level}, and no image in {self.root} lies that deep. Count the "
                    "folders within a split from 1, or backwards from -1."
                )
        else:
            labels = self._outermost(part, known)
        names = set(map(meaning, labels.values()))
        return labels if len(names) > 1 or names & (known or set()) else {}

    def _outermost(self, part: dict[int, Folder], known: set[str] | None) -> dict[int, str]:
        """Folders that hold everything are passed over, and so are those of patients and the like."""
        paths = {at: inner for at, inner in part.items() if inner}
        if not self.reading.literal:
            paths = {
                at: tuple(name for name in it if not _SUBJECT.fullmatch(name)) for at, it in paths.items()
            }
            if known is None and len(paths) > 1 and not any(paths.values()):
                self._doubt(
                    f"The folders in {self.root}, such as {part[min(paths)][0]}, could be classes or groups. "
                    "If they are classes, set `data.class_level=1`. If the images have no labels, set "
                    "`data.label_column=False`."
                )
        common = tuple(commonprefix(list(paths.values())))
        first = next((at for at, name in enumerate(common) if meaning(name) in (known or ())), len(common))
        labels = {at: inner[first] for at, inner in paths.items() if len(inner) > first}
        deeper = [at for at, inner in paths.items() if len(inner) > first + 1]
        mostly = 2 * sum(self._sizes[at] for at in deeper) > sum(self._sizes[at] for at in labels)
        inner_names = {paths[at][first + 1 :] for at in deeper}
        varied = len({paths[at] for at in deeper}) > len(set(labels.values())) and len(inner_names) > 1
        if known is None and mostly and varied and not self.reading.literal:
            example, outer = part[deeper[0]], labels[deeper[0]]
            self._doubt(
                f"The images in {'/'.join(example)}/ could be of the class {outer} or {example[-1]}. Set "
                f"`data.class_level={example.index(outer) + 1}` for the first, or `data.class_level=-1` for "
                f"the second. If the other is a patient or a site, add `data.group_column={BY_FOLDER}`."
            )
        return labels

    def groups(self, labels: pd.Series) -> pd.DataFrame:
        """Each image's outermost folder that is no class, if that could be its group, given these `labels`.

        Folders such as patient_07 or site_3 are groups. Others could be, if named like P017, or if each has
        several images of one class.
        """
        labels = labels.map(meaning)
        given = labels != ""
        classes = alike(self.rows["label"][given].map(meaning), labels[given]) and given.any()
        common = commonprefix([inner for _, _, inner in self._places])
        others = [
            [name for name in inner[len(common) :] if not (classes and name == label)]
            for (_, _, inner), label in zip(self._places, self._class_folders, strict=True)
        ]
        asked, column = self.reading.group_column, BY_FOLDER
        groups = pd.Series([next(filter(_SUBJECT.fullmatch, it), "") for it in others], dtype=str).take(
            self._at
        )
        if asked == BY_FOLDER or not groups.any():
            groups = pd.Series(["".join(names[:1]) for names in others], dtype=str).take(self._at)
            own = groups[given.to_numpy()]
            pure = (
                labels.nunique()
                < own.nunique()
                == len(set(zip(own, labels[given], strict=True)))
                <= len(own) / 2
            )
            word = numbered_word(set(groups) - {""})
            maybe = MAYBE_FOLDER if word or (pure and not classes) else ""
            column = BY_FOLDER if asked or is_plain_group(word) else maybe
        wanted = column and asked in (None, BY_FOLDER)
        return pd.DataFrame({GROUP + column: groups.to_numpy()} if wanted else {}, self.rows.index)


def _are_twins(first: str, second: str, inside: dict[str, set[str]]) -> bool:
    """`seg_train` and `seg_test` are splits of one data set. `bullet_train` and `test_tube` are not."""
    return other_words(first) == other_words(second) or bool(inside[first] & inside[second])


def _within(places: list[Place]) -> list[Place]:
    """The splits may lie further in, as in fox/train/ and fox/test/."""
    for depth in range(1, max((len(inner) for _, _, inner in places), default=0)):
        names = {inner[depth] for _, _, inner in places if len(inner) > depth}
        splits = {name: str(split_of(name)) for name in names if split_of(name) and is_plain(name)}
        if "train" in splits.values() and len(set(splits.values())) > 1:
            return [
                (splits[inner[depth]], f"*/{inner[depth]}/", inner[:depth] + inner[depth + 1 :])
                if len(inner) > depth and inner[depth] in splits
                else (split, origin, inner)
                for split, origin, inner in places
            ]
    return places
