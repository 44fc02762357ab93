"""How releases 1a990d0 and 5e2394c knew a user's images."""

import posixpath
from collections.abc import Iterator, Sequence


def fingerprint_entries(names: Sequence[str], sizes: Sequence[int]) -> Iterator[list[bytes]]:
    """Each way in which files may have entered a fingerprint: by name and size, not by content."""
    for start in name_starts(names):
        yield [
            b"%b %d" % (name[start:].encode("utf-8", "surrogateescape"), size)
            for name, size in zip(names, sizes, strict=True)
        ]


def name_starts(names: Sequence[str]) -> list[int]:
    """A stored name starts at the root, or within any folder that holds the whole split."""
    common = posixpath.commonprefix(list(names))
    return [0, *(place + 1 for place, letter in enumerate(common) if letter == "/")]
