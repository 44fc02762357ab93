"""Reading a folder of class folders, of loose images or of parquet files."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ltssl.data.image_set import Integers
from ltssl.data.readers.image_files import FoundFiles, is_image, require_files, walk
from ltssl.data.readers.parquet import Shards, UnpackedShards, find_parts
from ltssl.data.streaming.streamed_set import Store, StreamedSet
from ltssl.errors import UserError

_TRAIN = ("train", "training")
_HELD_OUT = ("test", "testing", "val", "valid", "validation")


@dataclass(frozen=True)
class Collection:
    """What a folder holds. Unlabelled images have no class names and no test part."""

    train: StreamedSet
    test: StreamedSet | None
    class_names: list[str]


def read_collection(
    root: Path, label_column: str | None = None, open_shards: Callable[[Shards], Store] = UnpackedShards
) -> Collection | None:
    """The images under `root`, or None if it has none."""
    files = list(walk(root))
    images = [name for name in files if is_image(root, name)]
    # A download from the Hub may have a picture for its README, and a folder of images a table about them.
    tables = [name for name in files if name.endswith(".parquet") and Path(name).stem != "metadata"]
    if tables:
        return _from_parquet(root, find_parts(root, tables, label_column), open_shards)
    return _from_images(root, images) if images else None


def renumber(labels: Integers, names: list[str], class_names: list[str], where: str) -> Integers:
    """`labels`, which index `names`, as indices of the same names in `class_names`."""
    numbers = {name: number for number, name in enumerate(class_names)}
    table = np.array([numbers.get(name, -1) for name in names], dtype=np.int64)
    if strangers := [names[label] for label in np.unique(labels) if table[label] < 0]:
        shown = ", ".join(strangers[:5]) + (", ..." if len(strangers) > 5 else "")
        raise UserError(
            f"{where} has classes that the training images lack ({len(strangers):,} in all): {shown}. "
            "Remove them, or name them as in the training part."
        )
    return table[labels]


def _from_parquet(
    root: Path, parts: list[Shards], open_shards: Callable[[Shards], Store]
) -> Collection | None:
    train, test = parts[0], None
    if len(train) == 0:
        return None
    if train.labels is not None and len(parts) > 1 and (labels := parts[1].labels) is not None:
        if parts[1].class_names != train.class_names:
            labels = renumber(labels, parts[1].class_names, train.class_names, str(parts[1].files[0]))
        test = StreamedSet(open_shards(parts[1]), labels)
    return Collection(StreamedSet(open_shards(train), train.labels), test, train.class_names)


def _from_images(root: Path, images: list[str]) -> Collection:
    folders = _by_folder(images)
    if len(folders) == 1 and "" not in folders:  # Such as the folder that an archive unpacks into.
        ((only, inside),) = folders.items()
        return _from_images(root / only, inside)
    parts = {folder.lower(): folder for folder in folders}
    train = next((parts[name] for name in _TRAIN if name in parts), None)
    only_parts = set(parts) <= {"", *_TRAIN, *_HELD_OUT}
    # `train` beside `tram` and `truck`, with images directly in it, is a class.
    if train is None or not (only_parts or any("/" in name for name in folders[train])):
        if held_out := _held_out(folders):
            raise UserError(
                f"{root} has class folders in {held_out}/ and none in train/. Name the training part "
                "train/, or pass the folder that holds the class folders."
            )
        pool, class_names = _read_part(root, images)
        return Collection(pool, None, class_names)
    pool, class_names = _read_part(root / train, folders[train])
    if class_names and (held_out := _held_out(folders)):
        test, _ = _read_part(root / held_out, folders[held_out], class_names)
        return Collection(pool, test, class_names)
    return Collection(pool, None, class_names)


def _held_out(folders: dict[str, list[str]]) -> str | None:
    """The test part, else the validation part, if it has class folders."""
    named = (folder for name in _HELD_OUT for folder in folders if folder.lower() == name)
    return next((folder for folder in named if any("/" in name for name in folders[folder])), None)


def _read_part(
    folder: Path, images: list[str], class_names: list[str] | None = None
) -> tuple[StreamedSet, list[str]]:
    store = FoundFiles(folder, images)
    require_files(store, np.arange(len(store)), f"in {folder}", "Mend or remove these broken links.")
    # macOS and Linux spell accents with different code points.
    owners = [unicodedata.normalize("NFC", name.partition("/")[0]) if "/" in name else "" for name in images]
    names = sorted(set(owners))
    if len(names) == 1 and class_names is None:
        return StreamedSet(store, None), []
    if "" in names:
        raise UserError(
            f"{folder} holds both class folders and loose images, such as {images[owners.index('')]}. "
            "Move those into a class folder or away."
        )
    numbers = {name: number for number, name in enumerate(names)}
    labels = np.array([numbers[owner] for owner in owners], dtype=np.int64)
    class_names = class_names or names
    return StreamedSet(store, renumber(labels, names, class_names, str(folder))), class_names


def _by_folder(names: list[str]) -> dict[str, list[str]]:
    """Paths by their first folder, and relative to it. Loose files go under ''."""
    folders = defaultdict(list)
    for name in names:
        first, _, rest = name.partition("/")
        folders[first if rest else ""].append(rest or first)
    return folders
