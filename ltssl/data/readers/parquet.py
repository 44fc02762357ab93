"""Images in parquet files as Hugging Face writes them: a column of encoded images and one of labels."""

import hashlib
import io
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from ltssl.data.image_set import Integers
from ltssl.data.readers.image_files import looks_like_image
from ltssl.data.roots import cache_folder
from ltssl.errors import UserError, unknown
from ltssl.files import atomic

_IMAGE_COLUMNS = ("image", "img")
_LABEL_COLUMNS = ("fine_label", "label", "labels")
_KEY_BYTES = 16


class Shards:
    """The parquet files of one part of a data set. Without labels, `labels` is None.

    If `label_column` is `optional`, files that lack it may have labels in one of the usual columns, or none.
    Unless `labelled`, no column of labels is read.
    """

    def __init__(
        self,
        files: list[Path],
        label_column: str | None = None,
        optional: bool = False,
        labelled: bool = True,
    ) -> None:
        import pyarrow.parquet as pq

        self.files = files
        with reading_parquet(files[0]):
            schema = pq.read_schema(files[0])
            info = json.loads((schema.metadata or {}).get(b"huggingface", b"{}")).get("info", {})
        features = info.get("features", {})
        self._column = _image_column(schema, files[0])
        given = None if optional and label_column not in schema.names else label_column
        label_column = _label_column(schema.names, features, given, files[0]) if labelled else None
        self.label_column = label_column
        self.other_columns = [name for name in schema.names if name not in (self._column, label_column)]
        sizes, values = [], []
        for file in files:
            with reading_parquet(file), pq.ParquetFile(file) as shard:
                if not {self._column, label_column or self._column} <= set(shard.schema_arrow.names):
                    raise UserError(f"{file} has other columns than {files[0]}. Keep one data set a folder.")
                sizes.append(shard.metadata.num_rows)
                if label_column:
                    values += shard.read([label_column])[label_column].to_pylist()
        self._starts = np.cumsum([0, *sizes])
        self.class_names, self.labels = self._classes(values, features.get(label_column, {}))

    def __len__(self) -> int:
        return int(self._starts[-1])

    def where(self, row: int) -> str:
        shard = int(np.searchsorted(self._starts, row, side="right")) - 1
        return f"row {row - self._starts[shard]} of {self.files[shard]}"

    def images(self) -> Iterator[bytes]:
        """Every encoded image, in order."""
        import pyarrow.parquet as pq

        for file in self.files:
            with reading_parquet(file), pq.ParquetFile(file) as shard:
                for batch in shard.iter_batches(256, columns=[self._column], use_threads=False):
                    for cell in batch[0].to_pylist():
                        if isinstance(cell, dict) and cell["bytes"] is None and cell.get("path"):
                            raise UserError(
                                f"{file} holds the path {cell['path']!r} instead of an image. Save it "
                                "with the images embedded, or pass the folder of images."
                            )
                        yield (cell["bytes"] if isinstance(cell, dict) else cell) or b""

    def _classes(self, values: list[Any], feature: Any) -> tuple[list[str], Integers | None]:
        blank = [value is None or value == -1 for value in values]  # -1 marks a withheld label.
        if all(blank):
            return [], None
        names = feature.get("names") if isinstance(feature, dict) else None
        for row, value in enumerate(values):
            if blank[row] or not isinstance(value, int | str) or (names and value not in range(len(names))):
                raise UserError(f"The label in {self.where(row)} is {value!r}. Give every image one class.")
        if names:
            return names, np.array(values, dtype=np.int64)
        distinct, labels = np.unique(values, return_inverse=True)
        return [str(value) for value in distinct], labels.astype(np.int64)


def holds_images(file: Path) -> bool:
    """Whether a parquet file holds encoded images, and is not just a table about some."""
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
        self._bounds, self._keys = _pack(shards, blob)
        self._blob = blob.getvalue()

    def __len__(self) -> int:
        return len(self._keys)

    def read(self, row: int) -> bytes:
        return self._blob[self._bounds[row] : self._bounds[row + 1]]

    def keys(self, rows: Integers) -> Iterable[bytes]:
        return map(bytes, self._keys[rows])

    digests = keys

    def name(self, row: int) -> str:
        return bytes(self._keys[row]).hex()


class UnpackedShards(LoadedShards):
    """A store that copies the images once into the cache, since parquet cannot read a single row."""

    def __init__(self, shards: Shards) -> None:
        self.where = shards.where
        state = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in shards.files]
        self._path = cache_folder("parquet") / f"{hashlib.sha256(repr(state).encode()).hexdigest()[:16]}.bin"
        index = self._path.with_suffix(".npz")
        try:
            with FileLock(self._path.with_suffix(".lock")):
                if not (index.exists() and self._path.exists()):
                    with atomic(self._path) as partial, partial.open("wb") as blob:
                        bounds, keys = _pack(shards, blob)
                    with atomic(index) as partial, partial.open("wb") as file:
                        np.savez(file, bounds=bounds, keys=keys)
        except OSError as error:
            raise UserError(
                f"Cannot unpack the parquet files into {self._path.parent}: {error.strerror}. "
                "Set LTSSL_CACHE to a writable folder with room for the images."
            ) from None
        with np.load(index) as arrays:
            self._bounds, self._keys = arrays["bounds"], arrays["keys"]

    def read(self, row: int) -> bytes:
        with self._path.open("rb") as blob:
            blob.seek(self._bounds[row])
            return blob.read(self._bounds[row + 1] - self._bounds[row])


def _pack(shards: Shards, blob: io.BufferedIOBase) -> tuple[Integers, np.ndarray]:
    """Write the images end to end. Returns their bounds, and a hash of each."""
    bounds, keys = [0], bytearray()
    for image in shards.images():
        bounds.append(bounds[-1] + blob.write(image))
        keys += hashlib.sha256(image).digest()[:_KEY_BYTES]
    return np.array(bounds), np.frombuffer(keys, np.uint8).reshape(-1, _KEY_BYTES)


def _byte_columns(schema: Any) -> list[str]:
    import pyarrow as pa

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


def _label_column(columns: list[str], features: dict[str, Any], given: str | None, file: Path) -> str | None:
    if given is not None:
        if given not in columns:
            raise unknown(f"column of {file.name}", given, columns)
        return given
    usual = [name for name in _LABEL_COLUMNS if name in columns]
    declared = [
        name for name in columns if isinstance(features.get(name), dict) and "names" in features[name]
    ]
    if not usual and len(declared) > 1:
        raise UserError(f"{file} has labels in {', '.join(declared)}. Choose with `data.label_column`.")
    return next(iter(usual + declared), None)


@contextmanager
def reading_parquet(file: Path) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        raise UserError(
            f"Cannot read {file} as parquet: {str(error).rstrip('.')}. Download it again; a clone "
            "made without `git lfs` holds only pointers."
        ) from None
