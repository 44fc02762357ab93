"""Features on disk, so that a network embeds each image once.

A folder stands for one set of weights and one preprocessing. Each file in it holds some images' features,
is named by its content and never changes, so processes share the cache without locks.
"""

import glob
import hashlib
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ltssl.data.roots import cache_folder
from ltssl.errors import UserError
from ltssl.files import atomic
from ltssl.logs import warn_once

VERSION = 1  # part of each folder's name, so another version's files are never read
_NAME = "[0-9a-f]" * 32
_GIGABYTES = 10
_SECONDS, _BYTES = 10, 2**26  # new features are written once they are this old, or this many


def weights_digest(network: nn.Module, by_name: bool = False) -> str:
    """Digest a network's weights. With `by_name`, the order of its layers does not matter."""
    found, state = hashlib.sha256(), network.state_dict()
    for name in sorted(state) if by_name else state:
        if isinstance(tensor := state[name], Tensor):
            found.update(tensor.detach().cpu().flatten().view(torch.uint8).numpy().data)
    return found.hexdigest()


def size_limit() -> float:
    """Return the cache's limit in bytes. 0 turns it off."""
    given = os.environ.get("LTSSL_CACHE_GB") or _GIGABYTES
    with suppress(ValueError):
        if float(given) >= 0:
            return float(given) * 1e9
    raise UserError(f"LTSSL_CACHE_GB is {given!r}. Set it to a number of gigabytes, or to 0 for no cache.")


def _files(folder: Path, pattern: str) -> list[Path]:
    """Unlike `Path.glob`, find nothing in a folder that cannot be entered."""
    return [folder / name for name in sorted(glob.glob(pattern, root_dir=folder))]


def stored() -> dict[Path, int]:
    """The size of each file, from the one that has gone unused for longest."""
    found = []
    for path in _files(cache_folder("features"), f"{_NAME}/{_NAME}.npz"):
        with suppress(OSError):  # another process has removed it
            found.append(((state := path.stat()).st_mtime_ns, path, state.st_size))
    return {path: size for _, path, size in sorted(found)}


def shrink(limit: float) -> None:
    """Remove files until `limit` bytes are left."""
    files = stored()
    total = sum(files.values())
    for path, size in files.items():
        if limit and total <= limit:
            return
        path.unlink(missing_ok=True)
        total -= size
        with suppress(OSError):
            path.parent.rmdir()


class FeatureCache:
    """The entries of one `network` under the preprocessing `about`, each under a key of 16 bytes.

    `response` is the network's output for a fixed image. An entry is used only if it was written with the
    same one, which catches a change that neither the weights nor the layers' description shows.
    """

    def __init__(self, network: nn.Module, about: Sequence[Any], response: Tensor) -> None:
        layers = re.sub(r" at 0x\w+", "", repr(network))  # an address differs in every process
        identity = repr([VERSION, weights_digest(network), layers, *about])
        self.folder = cache_folder("features") / hashlib.sha256(identity.encode()).hexdigest()[:32]
        self.response = response.float().cpu().numpy()
        self._keys: list[bytes] = []
        self._features: list[Tensor] = []
        self._written = time.monotonic()

    def fill(self, keys: Sequence[bytes], features: Tensor) -> Tensor:
        """Copy what is stored into the rows of `features`. Returns which rows those are."""
        wanted: dict[bytes, list[int]] = {}
        for row, key in enumerate(keys):
            wanted.setdefault(key, []).append(row)
        found = torch.zeros(len(keys), dtype=torch.bool)
        for path in _files(self.folder, f"{_NAME}.npz"):
            if wanted and (entries := self._read(path, wanted)):
                pairs = [(row, place) for place, key in enumerate(entries[0]) for row in wanted.pop(key, ())]
                rows, places = torch.tensor(pairs).unbind(1)
                features[rows], found[rows] = entries[1][places], True
        return found

    def _read(self, path: Path, wanted: dict[bytes, Any]) -> tuple[list[bytes], Tensor] | None:
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                keys, response = arrays["keys"], arrays["response"]
                if wanted.keys().isdisjoint(keys.tolist()) or not self._responds_as(response):
                    return None
                features = arrays["features"]
            sound = self._path(keys, features, response) == path
        except (PermissionError, FileNotFoundError):
            return None
        except Exception:  # damage can upset a parser in any way
            sound = False
        with suppress(OSError):
            os.utime(path) if sound else path.unlink()
        return (keys.tolist(), torch.from_numpy(features)) if sound else None

    def _responds_as(self, response: np.ndarray) -> bool:
        """Whether `response` is the stored one, up to the rounding of another processor or thread count."""
        close = 1e-4 * np.abs(self.response).max()
        return response.shape == self.response.shape and np.abs(response - self.response).max() <= close

    def _path(self, *arrays: np.ndarray) -> Path:
        found = hashlib.sha256(self.folder.name.encode())
        for array in arrays:
            found.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
        return self.folder / f"{found.hexdigest()[:32]}.npz"

    def add(self, keys: Sequence[bytes], features: Tensor) -> None:
        self._keys += keys
        self._features.append(features)
        if time.monotonic() - self._written > _SECONDS or len(self._keys) * features[0].nbytes > _BYTES:
            self.write()

    def write(self) -> None:
        """Store what was added. A failure only warns, since the work can go on without."""
        keys, parts, self._keys, self._features = self._keys, self._features, [], []
        if not parts or not (features := torch.cat(parts)).isfinite().all():
            return
        arrays: dict[str, Any] = {
            "keys": np.array(keys, "V16"),
            "features": features.numpy(),
            "response": self.response,
        }
        try:
            self.folder.parent.mkdir(0o700, parents=True, exist_ok=True)  # features tell of their images
            with atomic(self._path(*arrays.values())) as partial, partial.open("wb") as file:
                np.savez(file, **arrays)
            shrink(size_limit())
        except OSError as error:
            warn_once(
                f"Cannot keep features in {self.folder.parent}: {error.strerror}, so they will be computed "
                "again. Set LTSSL_CACHE to a writable folder."
            )
        self._written = time.monotonic()
