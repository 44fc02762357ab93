"""What files hold, learnt by reading each once: a digest, and the largest value of a 16-bit image."""

import hashlib
import os
import warnings
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from ltssl.data.decode import peak_of
from ltssl.data.roots import cache_folder
from ltssl.files import atomic

DIGEST_BYTES = 16
_ENTRY = np.dtype([("stamp", f"V{DIGEST_BYTES}"), ("digest", f"V{DIGEST_BYTES}"), ("peak", np.uint16)])
_CHUNK = 256


@dataclass(frozen=True)
class Contents:
    """One entry an image. `peaks` is 0 for an image that is not 16-bit."""

    digests: NDArray[np.void]
    peaks: NDArray[np.uint16]


def digest_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:DIGEST_BYTES]


def contents_of(paths: Sequence[str], key: str) -> Contents:
    """Digest the files, reading only those that have changed since the last call with this `key`."""
    cache = cache_folder("digests") / f"{digest_of(os.fsencode(key)).hex()}.npz"
    known = _load(cache)
    places = {stamp: place for place, stamp in enumerate(known["stamp"].tolist())}
    entries = np.zeros(len(paths), _ENTRY)

    def fill(start: int) -> int:
        for row in (rows := range(start, min(start + _CHUNK, len(paths)))):
            try:
                stamp = _stamp(paths[row])
                entries[row] = known[places[stamp]] if stamp in places else (stamp, *_read(paths[row]))
            except OSError:  # whoever decodes it says what is wrong
                entries["digest"][row] = digest_of(os.fsencode(paths[row]))
        return len(rows)

    with (
        warnings.catch_warnings(action="ignore"),  # Pillow's, about damaged metadata
        ThreadPoolExecutor() as threads,
        tqdm(total=len(paths), desc="Comparing", unit=" images", leave=False, disable=None, delay=1) as bar,
    ):
        for count in threads.map(fill, range(0, len(paths), _CHUNK)):
            bar.update(count)
    if entries.tobytes() != known.tobytes():
        with suppress(OSError), atomic(cache) as partial, partial.open("wb") as file:
            np.savez(file, entries=entries)
    return Contents(entries["digest"].copy(), entries["peak"].copy())


def _stamp(path: str) -> bytes:
    """Identify a file's state. A copy can keep its time of modification, but not its time of change."""
    state = os.stat(path)
    times = state.st_size, state.st_mtime_ns, state.st_ctime_ns
    return digest_of(b"%b %d %d %d" % (os.fsencode(path), *times))


def _read(path: str) -> tuple[bytes, int]:
    with open(path, "rb") as file:
        content = file.read()
    return digest_of(content or os.fsencode(path)), peak_of(content)  # empty files are broken, not copies


def _load(cache: Path) -> NDArray[np.void]:
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), cache.open("rb") as file:
        return np.load(file)["entries"].astype(_ENTRY)
    return np.zeros(0, _ENTRY)
