"""Classes that are folders."""

import unicodedata
from collections import defaultdict
from collections.abc import Container

from ltssl.data.readers.collection import Part
from ltssl.errors import UserError, some


def by_folders(part: Part, level: int | None, known: Container[str] | None = None) -> Part:
    """`part`, labelled by its folders at `level` if it has such. A test part is given the `known` classes.

    Without a level, a folder that holds the whole part is passed over.
    """
    first = level or 1
    owners = _owners(part.names, tried := first)
    while level is None and len(set(owners)) == 1 and owners[0] and owners[0] not in (known or ()):
        owners = _owners(part.names, tried := tried + 1)
    classes = sorted(set(owners))
    if classes == [""] and known is None and level not in (None, 1, -1):
        raise UserError(
            f"`data.class_level` is {level}, and no image in {part.origin} lies that deep. One of them is "
            f"{part.names[0]}. Count its folders from 1, or backwards from -1."
        )
    if (len(classes) == 1 and classes[0] not in (known or ())) or ("" in classes and tried > first):
        return part
    if "" in classes:
        raise UserError(
            f"{part.origin} holds both class folders and loose images, such as "
            f"{part.names[owners.index('')]}. Move those into a class folder or away."
        )
    return Part(part.origin, part.folder, part.names, owners, classes, by_folder=True)


def _owners(names: list[str], level: int) -> list[str]:
    def owner(name: str) -> str:
        folders = name.split("/")[:-1]
        return folders[level - (level > 0)] if len(folders) >= abs(level) else ""

    # macOS and Linux spell accents with different code points.
    return [unicodedata.normalize("NFC", owner(name)) for name in names]


def merged_folders(part: Part) -> str | None:
    """A warning, if some classes of `part` join the images of several folders."""
    folders = defaultdict(set)
    for name, label in zip(part.names, part.labels or (), strict=False):
        folders[label].add(name.rpartition("/")[0])
    if not (merged := [label for label in part.classes if len(folders[label]) > 1]):
        return None
    return (
        f"Subfolders were merged into {len(merged):,} of the {len(part.classes):,} classes: "
        f"{merged[0]} holds {some(sorted(folders[merged[0]]), 3)}. Set `data.class_level` to say which "
        "folder is the class: 1 is the outermost, and -1 the one that holds the image."
    )
