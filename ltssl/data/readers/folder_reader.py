"""Reading a folder of image files or of parquet files."""

from collections.abc import Callable
from pathlib import Path

from ltssl.data.readers.collection import Collection, Reading, collect
from ltssl.data.readers.image_files import is_image, walk
from ltssl.data.readers.image_parts import ImageParts
from ltssl.data.readers.leftovers import note_leftovers
from ltssl.data.readers.parquet import Shards, UnpackedShards, holds_images
from ltssl.data.readers.parquet_parts import read_parquet
from ltssl.data.readers.part_words import part_of_path
from ltssl.data.splits import Findings
from ltssl.data.streaming.streamed_set import Store
from ltssl.errors import UserError


def read_collection(
    root: Path, reading: Reading, findings: Findings, open_shards: Callable[[Shards], Store] = UnpackedShards
) -> Collection | None:
    """The images under `root`, or None if it has none. `findings` is told what was used, and what was not."""
    images: list[str] = []
    others: list[str] = []
    for name in walk(root):
        (images if is_image(root, name) else others).append(name)
    # A download from the Hub may have a picture for its README, and a folder of images a table about them.
    tables = [name for name in others if name.endswith(".parquet") and Path(name).stem != "metadata"]
    shards = [name for name in tables if _is_shard(root, name)] or ([] if images else tables)
    others = sorted(set(others) - set(shards))
    if shards and not (images and reading.lists):
        found, used = read_parquet(root, shards, reading, findings, open_shards)
        note_leftovers(root, images, [name for name in shards if name not in used], others, findings)
        return found
    if not images and not reading.lists:
        return None
    reader = ImageParts(root, images, others, reading, findings)
    parts = reader.read()
    found = collect(root, parts, findings)
    taken = {path for role, part in parts.items() if role in findings.origins for path in part.paths}
    read = {path.resolve() for path in reader.used}
    names = {path.name for path in reader.used}
    others = [name for name in others if Path(name).name not in names or (root / name).resolve() not in read]
    note_leftovers(root, [path for path in images if path not in taken], shards, others, findings)
    return found


def _is_shard(root: Path, name: str) -> bool:
    try:
        return holds_images(root / name)
    except UserError:  # a damaged shard must not vanish in silence, and a damaged table must not block
        return part_of_path(Path(name).name) is not None or "-of-" in name
