"""Reading a user's file of labels: a text list, a table or COCO-style JSON."""

import gzip
import json
import re
import zlib
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from ltssl.data.readers.collection import Reading
from ltssl.data.readers.image_files import IMAGE_EXTENSIONS, has_image_extension
from ltssl.data.readers.label_rows import LabelFile, Row, clean_path
from ltssl.data.readers.label_tables import Lines, read_table, split_cells
from ltssl.data.readers.parquet import reading_parquet
from ltssl.errors import UserError, some

SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")
_LINE = re.compile(rf'"?(?P<path>.+?\.(?:{IMAGE_EXTENSIONS}))"?(?:\s+"?(?P<label>.*?)"?)?', re.IGNORECASE)


def read_label_file(path: Path, reading: Reading) -> LabelFile:
    """The suffix gives the format, and `.gz` may follow it."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in SPREADSHEETS:
        raise UserError(f"{path} is a workbook. Save its sheet as CSV in UTF-8, and name that file.")
    if suffix == ".parquet":
        import pyarrow.parquet as pq

        with reading_parquet(path):
            return read_table(_lines_of(pq.read_table(path).to_pylist(), path), path, reading)
    text = _text(path)
    if suffix == ".jsonl":
        entries = [_json(line, path, n) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
        return read_table(_lines_of(entries, path), path, reading)
    if suffix == ".json":
        return _coco(_json(text, path), path)
    lines = [(number, line) for number, line in enumerate(map(str.strip, text.split("\n")), 1) if line]
    if suffix in (".csv", ".tsv") or (lines and not _LINE.fullmatch(lines[0][1]) and _is_table(text, path)):
        return read_table(split_cells(text, path), path, reading)
    return _text_list(lines, path)


def _text(path: Path) -> str:
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read the list {path}: {reason}. Check the path and the file.") from None


def _is_table(text: str, path: Path) -> bool:
    """A spreadsheet saves tab-separated text as .txt."""
    return any(
        len(cells) > 1 and any(map(has_image_extension, cells)) for _, cells in split_cells(text, path)
    )


def _text_list(lines: list[tuple[int, str]], path: Path) -> LabelFile:
    rows = []
    for number, line in lines:
        found = _LINE.fullmatch(line)
        # Several numbers are a box or several labels, and would make a class of each image.
        if not found or re.fullmatch(r"[-\d.]+(?:\s+[-\d.]+)+|.*\t.*", label := found["label"] or ""):
            raise UserError(
                f"{path}, line {number}: cannot read {line[:120]!r}. Write an image's path with its "
                "extension, a space and one label, as in `photos/18.jpg heron`. A table should be a .csv "
                "file."
            )
        rows.append(Row(f"line {number}", clean_path(found["path"]), label))
    if not rows:
        raise UserError(f"{path} lists no images. Each line should be `relative/path label`.")
    return LabelFile(path, rows)


def _json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {first_line + error.lineno - 1}: not JSON ({error.msg}).") from None


def _lines_of(entries: list[Any], path: Path) -> Lines:
    """Objects as a table. A column of lists or objects, such as boxes, is left out."""
    if not all(isinstance(entry, dict) for entry in entries):
        raise UserError(f'Each line of {path} must be an object, like {{"file_name": "1.jpg", "label": 0}}.')
    nested = {key for entry in entries for key, value in entry.items() if isinstance(value, list | dict)}
    keys = list(dict.fromkeys(key for entry in entries for key in entry if key not in nested))
    cells = (["" if entry.get(key) is None else str(entry[key]) for key in keys] for entry in entries)
    return [(0, keys), *enumerate(cells, 1)]


def _coco(content: Any, path: Path) -> LabelFile:
    try:
        files = {image["id"]: clean_path(image["file_name"]) for image in content["images"]}
        names = {kind["id"]: str(kind.get("name") or kind["id"]) for kind in content.get("categories", ())}
        kinds = defaultdict(set)
        for annotation in content.get("annotations", ()):
            kinds[annotation["image_id"]].add(annotation["category_id"])
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{path} is not COCO-style JSON{f': {error} is missing' if isinstance(error, KeyError) else ''}. "
            "It needs `images` (id, file_name), `annotations` (image_id, category_id) and `categories` "
            "(id, name)."
        ) from None
    if len(files) < len(content["images"]) or not files:
        raise UserError(f"{path} must list one or more images, each with an id of its own.")
    used = set().union(*kinds.values())
    names = names or {kind: str(kind) for kind in used}
    for what, strangers in (("image", kinds.keys() - files.keys()), ("category", used - names.keys())):
        if strangers:
            listing = some(sorted(map(repr, strangers)))
            raise UserError(f"{path} has annotations of a {what}_id that it does not list: {listing}.")
    uses = Counter(names.values())
    names = {kind: name if uses[name] == 1 else f"{name} ({kind})" for kind, name in names.items()}
    if several := [image for image in kinds if len(kinds[image]) > 1]:
        raise UserError(
            f"{path} gives {len(several):,} of its images several classes: {files[several[0]]} is "
            f"{some(sorted(names[kind] for kind in kinds[several[0]]))}. Keep one class for each image."
        )
    rows = [
        Row(f"image {image}", file, names[next(iter(kinds[image]))] if kinds else "")
        for image, file in files.items()
        if image in kinds or not kinds
    ]
    bare = [file for image, file in files.items() if kinds and image not in kinds]
    warning = f"Images of {path.name} that have no annotation are left out ({len(bare):,}): {some(bare, 3)}."
    return LabelFile(path, rows, warnings=[warning] if bare else [])
