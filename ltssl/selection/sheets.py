"""What a person fills in, and what they look at meanwhile."""

import csv
import io
from collections.abc import Sequence
from contextlib import suppress
from html import escape
from pathlib import Path

from ltssl.data.layout.columns import ROUND
from ltssl.data.readers.image_files import has_image_extension, readable
from ltssl.data.readers.paths import clean_path
from ltssl.data.readers.tables import read_table
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.data.thumbnails import thumbnail
from ltssl.errors import UserError
from ltssl.leaderboard.outputs.csv import marked

_SIDE = 160
_HEAD = f"""<!doctype html>
<meta charset="utf-8">
<meta name="generator" content="ltssl select">
<title>Images to label</title>
<style>
body {{ font: 13px sans-serif; display: flex; flex-wrap: wrap; gap: 12px; }}
p {{ width: 100%; margin: 0; }}
figure {{ width: {_SIDE}px; margin: 0; overflow-wrap: anywhere; }}
img {{ width: {_SIDE}px; height: {_SIDE}px; object-fit: contain; background: #eee; }}
</style>
<p>Each number is the image's row in the spreadsheet, whose first row has the headings.</p>
"""


def label_sheet(images: StreamedSet, splits: Sequence[str]) -> str:
    """CSV. A ./ keeps a path from starting a formula."""
    paths = [path if path[0].isalnum() else f"./{path}" for path in map(readable, images.names())]
    out = io.StringIO()
    rows = ([path, "", split] for path, split in zip(paths, splits, strict=True))
    csv.writer(out, lineterminator="\n").writerows([ROUND, *rows])
    return marked(out.getvalue())


def is_unfilled(path: Path) -> bool:
    """Whether `path` is a `label_sheet` to which nothing has been added."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.reader(file)
        return next(rows) == ROUND and all(row[1:] in (["", ""], ["", "test"]) for row in rows)


def listed_beside(out: Path) -> set[str]:
    """Return the paths that the other sheets in the folder of `out` list."""
    listed = set[str]()
    for sheet in out.parent.glob("*.csv"):
        if sheet != out and sheet.with_suffix(".html").is_file():
            with suppress(UserError, KeyError):
                listed.update(map(clean_path, read_table(sheet, has_image_extension)["path"]))
    return listed


def contact_sheet(images: StreamedSet, splits: Sequence[str]) -> str:
    """A web page. A picture that lay among the images would be taken for one of them."""
    figures = []
    for row, (name, split) in enumerate(zip(images.names(), splits, strict=True)):
        caption = f"<b>{row + 2}{f' ({split})' if split else ''}</b> {escape(readable(name))}"
        picture = f'<img alt="" src="{thumbnail(images, row, 2 * _SIDE, quality=90)}">'
        figures.append(f"<figure>{picture}<figcaption>{caption}</figcaption></figure>\n")
    return _HEAD + "".join(figures)


def is_contact_sheet(path: Path) -> bool:
    with path.open("rb") as file:
        return b'<meta name="generator" content="ltssl select">' in file.read(200)
