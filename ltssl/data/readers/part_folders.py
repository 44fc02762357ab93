"""Which folders hold the training images, and which the test images."""

import posixpath
from collections import defaultdict
from pathlib import Path

from ltssl.data.readers.collection import Reading
from ltssl.data.readers.part_words import HELD_OUT, is_plain, other_words, part_of
from ltssl.errors import UserError, some, unknown

_AS_CLASSES = "If they are classes, set data.train_part=. (a dot)."


def part_folders(root: Path, images: list[str], reading: Reading) -> tuple[str, list[list[str]]]:
    """The training folder, and the possible test folders: a list for each rank, the best first.

    Each is relative to `root`, and is empty or ends in a slash.
    """
    base = _wrapper(images)
    inside: dict[str, set[str]] = defaultdict(set)  # each folder's subfolders
    for path in images:
        first, *rest = path[len(base) :].split("/", 2)
        if rest:
            inside[first].update(rest[:-1])
    test = given_folder(images, "test_part", reading.test_part) if reading.test_part else None
    if reading.train_part:
        folder = given_folder(images, "train_part", reading.train_part) or base
        train = folder[len(base) :].rstrip("/")
    else:
        settled = [name for name in inside if f"{base}{name}/" == test]
        train = _training_folder(root / base, inside, settled)
        folder = f"{base}{train}/" if train else base
    if test is not None or reading.test_part is False or train not in inside:
        return folder, [] if test is None else [[test]]
    ranked = []
    for part in HELD_OUT:
        named = [name for name in inside if part_of(name) == part and name != train]
        ranked += [[name] for name in sorted(filter(is_plain, named), key=str.lower)]
        ranked += [[name for name in named if not is_plain(name) and _are_twins(train, name, inside)]]
    return folder, [[f"{base}{name}/" for name in names] for names in ranked if names]


def given_folder(images: list[str], key: str, given: str) -> str:
    """The folder that a config key names, which must hold images."""
    folder = f"{posixpath.normpath(given)}/".removeprefix("./")
    if not any(path.startswith(folder) for path in images):
        depth = folder.count("/")
        present = {"/".join(path.split("/")[:-1][:depth]) for path in images} - {""}
        raise unknown(f"folder of images for `data.{key}`", given, present)
    return folder


def _wrapper(images: list[str]) -> str:
    """The folders that hold everything, such as the one that an archive unpacks into."""
    common = posixpath.commonprefix(images)
    return common[: common.rfind("/") + 1]


def _are_twins(first: str, second: str, inside: dict[str, set[str]]) -> bool:
    """`seg_train` and `seg_test` are parts of one data set. `bullet_train` and `test_tube` are not."""
    return other_words(first) == other_words(second) or bool(inside[first] & inside[second])


def _training_folder(where: Path, inside: dict[str, set[str]], settled: list[str]) -> str:
    """Empty if the folders are no parts. The user has named the `settled` ones as the test part."""
    training = [name for name in inside if part_of(name) == "train" and name not in settled]
    held_out = [name for name in inside if part_of(name) in HELD_OUT or name in settled]
    only_parts = len(training) + len(held_out) == len(inside)
    # `train` beside `tram` and `truck`, with images directly in it, is a class.
    plain = [name for name in training if is_plain(name) and (inside[name] or only_parts)]
    paired = [name for name in training if any(_are_twins(name, other, inside) for other in held_out)]
    if plain:
        return min(plain, key=str.lower)
    if len(paired) == 1:
        return paired[0]
    if paired or (training and held_out and only_parts):
        raise UserError(
            f"The folders {some(training + held_out)} in {where} could be parts of a data set, or classes. "
            f"If they are parts, set `data.train_part` and `data.test_part`. {_AS_CLASSES}"
        )
    if lone := [name for name in held_out if is_plain(name) and inside[name] and name not in settled]:
        raise UserError(
            f"{where} has class folders in {lone[0]}/ and none in train/. Set `data.train_part` to the "
            f"folder of the training images. {_AS_CLASSES}"
        )
    return ""
