"""What the data sets that lists define have in common."""

from pathlib import Path

from ltssl.data.image_set import Integers
from ltssl.data.readers.image_files import ListedFiles, require_files
from ltssl.data.readers.split_lists import ImageList
from ltssl.data.readers.unpacked import Conventions
from ltssl.data.streaming.crops import DECODE
from ltssl.data.streaming.streamed_set import StreamedSet


def listed_set(
    conventions: Conventions, root: Path, listed: ImageList, rows: Integers, labels: Integers
) -> StreamedSet:
    """Return the `rows` of a list, whose files must all exist."""
    layout = conventions.layout(root, listed.names)
    store = ListedFiles(listed.names, layout)
    remedy = f"Restore them, or pass --data-root with a folder that holds {conventions.expected}."
    require_files(store, rows, f"in {listed.origin}", remedy)
    return StreamedSet(store, labels, rows, f"{DECODE}; full-size Places" if layout.full_size else DECODE)
