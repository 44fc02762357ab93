"""Finding test images that are also trained on."""

import hashlib
import os
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress

from ltssl.data.image_set import ArraySet, ImageSet
from ltssl.data.readers.image_files import FoundFiles, ListedFiles
from ltssl.data.streaming.streamed_set import StreamedSet

QUICK = 5_000  # about as many files as a quick search reads in full


def overlap(test: ImageSet, train: ImageSet, thorough: bool) -> list[str]:
    """Where the test images are that `train` also has, byte for byte.

    Files are read only if their sizes match. Unless `thorough`, a large set's must also have the same name,
    and those of a published list are only compared by their paths.
    """
    if isinstance(test, ArraySet) and isinstance(train, ArraySet):
        known = set(_pixels(train))
        return [f"test image {row}" for row, key in enumerate(_pixels(test)) if key in known]
    if not (isinstance(test, StreamedSet) and isinstance(train, StreamedSet)):
        return []
    if not isinstance(test.store, ListedFiles):
        known = set(train.store.keys(train.rows))
        keys = zip(test.rows.tolist(), test.store.keys(test.rows), strict=True)
        return [test.store.where(row) for row, key in keys if key in known]
    ours, theirs = ([part.store.where(row) for row in part.rows.tolist()] for part in (test, train))
    same = set(ours) & set(theirs)
    if thorough or isinstance(test.store, FoundFiles):
        left, right = _matching([path for path in ours if path not in same], theirs, os.path.getsize)
        if not thorough and len(left) + len(right) > QUICK:
            left, right = _matching(left, right, _name_and_size)
            left, right = _matching(left[: QUICK // 2], right, _name_and_size)
        same.update(_matching(left, right if thorough else right[:QUICK], _content)[0])
    return [path for path in ours if path in same]


def _pixels(images: ArraySet) -> Iterable[bytes]:
    return (hashlib.sha256(image).digest() for image in images.images.cpu().numpy())


def _name_and_size(path: str) -> tuple[str, int]:
    return os.path.basename(path), os.path.getsize(path)


def _content(path: str) -> bytes:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _matching(
    left: list[str], right: list[str], key: Callable[[str], Hashable]
) -> tuple[list[str], list[str]]:
    """The files of each side whose `key` the other side also has. Unreadable ones are reported elsewhere."""
    keys: dict[str, Hashable] = {}
    for path in (*left, *right):
        with suppress(OSError):
            keys[path] = key(path)
    shared = {keys[path] for path in left if path in keys} & {keys[path] for path in right if path in keys}
    return [path for path in left if keys.get(path) in shared], [p for p in right if keys.get(p) in shared]
