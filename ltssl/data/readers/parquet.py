"""Images in parquet files as Hugging Face writes them: a column of encoded images, and others about them."""

import hashlib
import io
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from filelock import FileLock

from ltssl.data.decode import peak_of
from ltssl.data.digests import DIGEST_BYTES, digest_of
from ltssl.data.image_set import Integers
from ltssl.data.readers.image_files import looks_like_image
from ltssl.data.roots import cache_folder
from ltssl.errors import UserError
from ltssl.files import atomic

_IMAGE_COLUMNS = ("image", "img")


class Shards:
    """The images of some parquet files."""

    def __init__(self, files: list[Path]) -> None:
        import pyarrow.parquet as pq

        self.files, sizes = files, []
        for file in files:
            with reading_parquet(file):
                sizes.append(pq.read_metadata(file).num_rows)
        self._starts = np.cumsum([0, *sizes])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def where(self, row: int) -> str:
        shard = int(np.searchsorted(self._starts, row, side="right")) - 1
        return f"row {row - self._starts[shard]} of {self.files[shard]}"

    def images(self) -> Iterator[bytes]:
        """Yield every encoded image, in order."""
        import pyarrow.parquet as pq

        for file in self.files:
            with reading_parquet(file), pq.ParquetFile(file) as shard:
                column = _image_column(shard.schema_arrow, file)
                for batch in shard.iter_batches(256, columns=[column], use_threads=False):
                    for cell in batch[0].to_pylist():
                        if isinstance(cell, dict) and cell["bytes"] is None and cell.get("path"):
                            raise UserError(
                                f"{file} holds the path {cell['path']!r} instead of an image. Save it "
                                "with the images embedded, or pass the folder of images."
                            )
                        yield (cell["bytes"] if isinstance(cell, dict) else cell) or b""


def read_values(file: Path) -> tuple[dict[str, list[Any]], int]:
    """Return the columns that hold no images, and the number of rows."""
    import pyarrow.parquet as pq

    with reading_parquet(file), pq.ParquetFile(file) as shard:
        names = [name for name in shard.schema_arrow.names if name not in _byte_columns(shard.schema_arrow)]
        return shard.read(names).to_pydict(), shard.metadata.num_rows


def declared_classes(file: Path) -> dict[str, list[str]]:
    """Return the names that Hugging Face gives the numbers of each column of classes."""
    import pyarrow.parquet as pq

    with reading_parquet(file):
        about = json.loads((pq.read_schema(file).metadata or {}).get(b"huggingface", b"{}"))
    found = {}
    for column, kind in about.get("info", {}).get("features", {}).items():
        if isinstance(kind, dict) and (names := kind.get("names") or kind.get("feature", {}).get("names")):
            uses = Counter[str](names)  # a crane is a bird, and a machine
            found[column] = [name if uses[name] == 1 else f"{name} ({at})" for at, name in enumerate(names)]
    return found


def holds_images(file: Path) -> bool:
    """Say whether a parquet file holds encoded images, and is not just a table about some."""
    import pyarrow.parquet as pq

    with reading_parquet(file), pq.ParquetFile(file) as shard:
        for column in _byte_columns(shard.schema_arrow):
            first = next(shard.iter_batches(1, columns=[column], use_threads=False), None)
            cell = first[0][0].as_py() if first else b""
            content = cell["bytes"] if isinstance(cell, dict) else cell
            if content is not None and (column in _IMAGE_COLUMNS or looks_like_image(io.BytesIO(content))):
                return True
            if cell is None and column in _IMAGE_COLUMNS:
                return True
    return False


class LoadedShards:
    """A store that holds small shards in memory."""

    def __init__(self, shards: Shards) -> None:
        self.where = shards.where
        blob = io.BytesIO()
        self._bounds, self._keys, self._peaks = _pack(shards, blob)
        self._blob = blob.getvalue()

    def __len__(self) -> int:
        return len(self._keys)

    def read(self, row: int) -> bytes:
        return self._blob[self._bounds[row] : self._bounds[row + 1]]

    def keys(self, rows: Integers) -> Iterable[bytes]:
        return map(bytes, self._keys[rows])

    digests = keys

    def name(self, row: int) -> str:
        return bytes(self._keys[row]).hex() + (f"#{self._repeats[row]}" if self._repeats[row] else "")

    def peaks(self, rows: Integers) -> Integers:
        return self._peaks[rows]

    @cached_property
    def _repeats(self) -> Integers:
        """A row is known by its content, so copies are numbered."""
        keys = pd.Series(list(map(bytes, self._keys)))
        return keys.groupby(keys).cumcount().to_numpy()


class UnpackedShards(LoadedShards):
    """A store that copies the images once into the cache, since parquet cannot read a single row."""

    def __init__(self, shards: Shards) -> None:
        self.where = shards.where
        state = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in shards.files]
        self._path = cache_folder("parquet") / f"{hashlib.sha256(repr(state).encode()).hexdigest()[:16]}.bin"
        index = self._path.with_suffix(".index.npz")
        try:
            with FileLock(self._path.with_suffix(".lock")):
                if not (index.exists() and self._path.exists()):
                    with atomic(self._path) as partial, partial.open("wb") as blob:
                        bounds, keys, peaks = _pack(shards, blob)
                    with atomic(index) as partial, partial.open("wb") as file:
                        np.savez(file, bounds=bounds, keys=keys, peaks=peaks)
        except OSError as error:
            raise UserError(
                f"Cannot unpack the parquet files into {self._path.parent}: {error.strerror}. "
                "Set LTSSL_CACHE to a writable folder with room for the images."
            ) from None
        with np.load(index) as arrays:
            self._bounds, self._keys, self._peaks = arrays["bounds"], arrays["keys"], arrays["peaks"]

    def read(self, row: int) -> bytes:
        with self._path.open("rb") as blob:
            blob.seek(self._bounds[row])
            return blob.read(self._bounds[row + 1] - self._bounds[row])


def _pack(shards: Shards, blob: io.BufferedIOBase) -> tuple[Integers, np.ndarray, Integers]:
    """Write the images end to end. Returns their bounds, and the digest and 16-bit peak of each."""
    bounds, keys, peaks = [0], bytearray(), []
    for image in shards.images():
        bounds.append(bounds[-1] + blob.write(image))
        keys += digest_of(image)
        peaks.append(peak_of(image))
    return np.array(bounds), np.frombuffer(keys, np.uint8).reshape(-1, DIGEST_BYTES), np.array(peaks, int)


def _byte_columns(schema: Any) -> list[str]:
    def holds_bytes(kind: Any) -> bool:
        if pa.types.is_struct(kind):
            return kind.get_field_index("bytes") >= 0
        return kind in (pa.binary(), pa.large_binary())

    return [field.name for field in schema if holds_bytes(field.type)]


def _image_column(schema: Any, file: Path) -> str:
    found = _byte_columns(schema)
    found = [name for name in found if name in _IMAGE_COLUMNS] or found
    if len(found) != 1:
        raise UserError(
            f"{file} has the columns {', '.join(schema.names)}. It needs one called `image` that holds "
            "encoded images, as bytes or as {bytes, path}."
        )
    return found[0]


@contextmanager
def reading_parquet(file: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, RecursionError) as error:
        raise UserError(
            f"Cannot read {file} as parquet: {str(error).rstrip('.')}. Download it again; a clone "
            "made without `git lfs` holds only pointers."
        ) from None
