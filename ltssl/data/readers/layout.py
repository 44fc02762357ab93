"""Choosing the reader for a user's folder."""

import posixpath
import warnings
from collections import defaultdict
from pathlib import Path

from ltssl.data.readers.image_files import is_image, walk
from ltssl.data.readers.image_folder import read_image_folder
from ltssl.data.readers.parquet import LoadedShards, UnpackedShards, holds_images
from ltssl.data.readers.parquet_folder import read_parquet_folder
from ltssl.data.readers.table import Reading, Table
from ltssl.data.readers.words import split_of
from ltssl.data.splits import Findings
from ltssl.errors import UserError, some
from ltssl.files import is_foreign
from ltssl.formats.figures import is_figure


def read_table(
    root: Path, reading: Reading, findings: Findings, store_kind: type[LoadedShards] = UnpackedShards
) -> Table | None:
    """The images under `root`, or None if it has none. `findings` is told what was used, and what was not."""
    images: list[str] = []
    others: list[str] = []
    for name in walk(root):
        (images if is_image(root, name) else others).append(name)
    if plots := set() if reading.literal else _own_plots(root, images):
        findings.ignored.append(f"ltssl's own plots ({some(sorted(plots), 2)}; {len(plots):,} in all)")
        images = [name for name in images if name not in plots]
    # A download from the Hub may have a picture for its README, and a folder of images a table about them.
    tables = [name for name in others if name.endswith(".parquet") and Path(name).stem != "metadata"]
    shards = [name for name in tables if _is_shard(root, name)] or ([] if images else tables)
    others = sorted(set(others) - set(shards))
    if shards and not (images and reading.lists):
        table, shards = read_parquet_folder(root, shards, reading, findings, store_kind)
    elif images or reading.lists:
        (table, others), images = read_image_folder(root, images, others, reading, findings), []
    else:
        return None
    for what, unused in (("images", images), ("parquet files", shards), ("files that are no images", others)):
        if unused:
            findings.ignored.append(f"{what} ({some(unused, 3)}; {len(unused):,} in all)")
    return table if len(table.rows) else None


def _own_plots(root: Path, images: list[str]) -> set[str]:
    """The images of each folder that holds no others. A folder of the user's costs one file's header."""
    folders = defaultdict(list)
    for name in images:
        folders[posixpath.dirname(name)].append(name)

    def is_plot(path: Path) -> bool:
        return path.is_file() and path.stat().st_size > 0 and not is_foreign(path, is_figure)

    with warnings.catch_warnings(action="ignore"):  # Pillow's, about damaged metadata
        own = [names for names in folders.values() if all(is_plot(root / name) for name in names)]
    return {name for names in own for name in names}


def _is_shard(root: Path, name: str) -> bool:
    try:
        return holds_images(root / name)
    except UserError:  # a damaged shard must not vanish in silence, and a damaged table must not block
        return split_of(Path(name).name) is not None or "-of-" in name
