"""Saying which files of a user's folder were not used, and whether labels may be among them."""

import posixpath
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ltssl.data.readers.image_files import IMAGE_EXTENSIONS
from ltssl.data.readers.label_files import SPREADSHEETS
from ltssl.data.readers.part_words import part_of, words
from ltssl.data.splits import Findings
from ltssl.errors import some

_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".txt", ".parquet", ".mat", *SPREADSHEETS)
_LABEL_WORDS = {"label", "labels", "annotation", "annotations", "annos", "metadata", "truth", "groundtruth"}
_MENTION = re.compile(rf"\.(?:{IMAGE_EXTENSIONS})\b".encode(), re.IGNORECASE)
_LOOKED_AT = 50  # files, the outermost first: each image may have one of its own


def note_leftovers(root: Path, images: list[str], shards: list[str], others: list[str], to: Findings) -> None:
    """The three lists hold the unused images, parquet files of images, and other files."""
    folders = Counter(path.partition("/")[0] + "/" if "/" in path else "the root" for path in images)
    if images:
        counts = [f"{count:,} in {folder}" for folder, count in folders.most_common()]
        to.ignored.append(f"images in no part ({some(counts)})")
    if shards:
        to.ignored.append(f"parquet files in no part ({some(shards)})")
    if others:
        to.ignored.append(f"files that are no images ({some(others, 3)}; {len(others):,} in all)")
    tables = sorted((name for name in others if name.lower().endswith(_TABLES)), key=lambda n: n.count("/"))
    if likely := [name for name in tables[:_LOOKED_AT] if _may_hold_labels(root, name)]:
        to.warnings.append(
            f"These files may hold labels, and are not used: {some(likely)}. To use one, name it as "
            "`data.train_list` or `data.test_list`. `data.label_column` chooses a table's column."
        )


def _may_hold_labels(root: Path, name: str) -> bool:
    stem, suffix = posixpath.splitext(posixpath.basename(name))
    if {"submission", "readme"} & set(words(stem)):
        return False
    if part_of(stem) or _LABEL_WORDS & set(words(stem)) or suffix.lower() in (".csv", ".tsv", *SPREADSHEETS):
        return True
    with suppress(OSError), (root / name).open("rb") as file:
        return len(_MENTION.findall(file.read(1 << 16))) > 2
    return False
