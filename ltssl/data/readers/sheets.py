"""A file of labels in any format, as columns of text. Each format is a function in `_FORMATS`."""

import csv
import gzip
import io
import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import IO, Any

from ltssl.data.readers.image_files import IMAGE_EXTENSIONS, has_image_extension
from ltssl.data.readers.parquet import read_columns
from ltssl.data.readers.words import heading, is_plain, meaning, split_of
from ltssl.errors import UserError, some, unknown

# Formats that are not read: of tables, and of anything.
WORKBOOKS = (
    ".xlsx",
    ".xlsm",
    ".xlsb",
    ".xls",
    ".ods",
    ".numbers",
    ".mat",
    ".feather",
    ".rds",
    ".sav",
    ".dta",
)
CONTAINERS = (".xml", ".yaml", ".yml", ".pkl", ".pickle", ".db", ".sqlite")
PATH_HEADING = re.compile(
    r"(?:image|img|file|imagefile|photo|rel|relative)?(?:path|name|file|filename|id)?s?"
)
_LINE = re.compile(rf'"?([^\0]+?\.(?:{IMAGE_EXTENSIONS}))"?(?:\s+"?(.*?)"?)?', re.IGNORECASE)
_FLAGS = {"1": True, "true": True, "yes": True, "y": True, "t": True, "x": True}
_FLAGS |= dict.fromkeys(("0", "false", "no", "n", "f", ""), False)
_TITLE_LINES = 30  # that may stand above the headings
_SYNONYMS = {".tab": ".tsv", ".lst": ".txt", ".dat": ".txt", ".ndjson": ".jsonl", ".pq": ".parquet"}
_NESTING = 6  # of the objects within a row of JSON
csv.field_size_limit(2**31 - 1)  # a cell may hold a whole mask

Test = Callable[[str], bool]
Lines = list[tuple[int, list[str]]]  # the cells of each line that has any, with its number


@dataclass(frozen=True)
class Sheet:
    """`places` says where each row is in `file`, as a number of the `unit`."""

    file: Path
    columns: dict[str, list[str]]
    places: Sequence[object]
    unit: str = "line"

    def where(self, row: int) -> str:
        return f"{self.unit} {self.places[row]}"


def named(sheet: Sheet, given: str, key: str) -> str:
    """The column that the config key `key` names."""
    found = [name for name in sheet.columns if heading(name) == heading(given)]
    if given not in sheet.columns and not found:
        raise unknown(f"column of {sheet.file.name} for `data.{key}`", given, filter(heading, sheet.columns))
    return given if given in sheet.columns else found[0]


def has_column(sheet: Sheet, given: object) -> bool:
    return isinstance(given, str) and heading(given) in map(heading, sheet.columns)


def flags_of(cells: list[str]) -> list[bool] | None:
    """None unless every cell says yes or no."""
    flags = {}
    for value in set(cells):
        if (flag := _FLAGS.get(meaning(value))) is None:
            return None
        flags[value] = flag
    return [flags[value] for value in cells]


def suffix_of(name: str) -> str:
    """It gives the format, and `.gz` may follow it."""
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    return _SYNONYMS.get(suffix, suffix)


def read_sheet(file: Path, is_image: Test) -> Sheet:
    """`is_image` tells whether a cell names an image, and so where the headings end."""
    if (suffix := suffix_of(file.name)) in (*WORKBOOKS, *CONTAINERS):
        raise UserError(f"ltssl cannot read {file}. Save its table as CSV in UTF-8, and use that file.")
    if file.suffix.lower() == ".zip":
        raise UserError(f"ltssl cannot read {file}. Unpack it, and use the table in it.")
    sheet = _FORMATS.get(suffix, _text_list)(file, is_image)
    if not sheet.places:
        raise UserError(
            f"{file} lists no images. Give it a line for each image, with its path and its label."
        )
    return sheet


def cell(value: Any) -> str:
    """A value of JSON or parquet as text. A list is several labels, and an object is none."""
    if isinstance(value, list):
        return "|".join(cell(item) for item in value if not isinstance(item, list))
    if value is None or isinstance(value, dict | bytes):
        return ""
    return str(value).strip().encode(errors="replace").decode()


@contextmanager
def opened_text(file: Path, errors: str = "strict") -> Iterator[IO[str]]:
    try:
        with (gzip.open if file.suffix == ".gz" else open)(
            file, "rt", encoding="utf-8-sig", errors=errors
        ) as text:
            yield text
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read the list {file}: {reason}. Check the path and the file.") from None


def list_lines(file: Path, usable: Callable[[str], object], label: str) -> Iterator[tuple[int, str, str]]:
    """The line number, path and label of each `path label` line. `label` describes a `usable` one."""
    with opened_text(file) as lines:
        for place, line in enumerate(map(str.strip, lines), 1):
            if (found := _LINE.fullmatch(line)) and usable(found[2] or ""):
                yield place, found[1], found[2] or ""
            elif line:
                raise UserError(
                    f"{file}, line {place}: cannot read {line[:120]!r}. Write an image's path with its "
                    f"extension, a space and {label}."
                )


def _text(file: Path) -> str:
    with opened_text(file) as text:
        return text.read()


def _text_list(file: Path, is_image: Test) -> Sheet:
    text = _text(file)
    first = text.lstrip().partition("\n")[0].strip()
    if not _LINE.fullmatch(first) or first.count('"') > 4 or first.count("\t") > 2:
        if not is_image(first) and re.search(r"[^\S\n]\S|[,;]", text):
            return _csv(file, is_image)
        names = {place: name for place, name in enumerate(map(str.strip, text.split("\n")), 1) if name}
        return Sheet(file, {"path": list(names.values())}, list(names))  # without their extension
    if has_image_extension(first) and " " in first and not is_image(first):  # the label comes first
        return _csv(file, is_image)
    # Several numbers are a box or several labels, and would make a class of each image.
    many = re.compile(r"[-\d.]+(?:\s+[-\d.]+)+|.*\t.*")
    example = "one label, as in `photos/18.jpg heron`. A table should be a .csv file"
    rows = list(list_lines(file, lambda label: not many.fullmatch(label), example))
    columns = {"path": [row[1] for row in rows], "label": [row[2] for row in rows]}
    ends = [label.rpartition(" ") for label in columns["label"]]
    if all(map(is_plain, {end[2] for end in ends})):  # a third column
        columns |= {"label": [end[0] for end in ends], "split": [end[2] for end in ends]}
    return Sheet(file, {name: cells for name, cells in columns.items() if any(cells)}, [r[0] for r in rows])


def _cells(text: str, file: Path) -> Lines:
    """Spreadsheets separate cells as their language does, so the file's start decides."""

    def lines(delimiter: str, most: int | None = None) -> Lines:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=not most)
        try:
            found = [(reader.line_num, [cell.strip() for cell in cells]) for cells in islice(reader, most)]
        except csv.Error as error:
            raise UserError(
                f"{file}, line {reader.line_num}: {error}. Look for a quotation mark that is not closed."
            ) from None
        return [(place, cells) for place, cells in found if any(cells)]

    marks = ",;\t|" + " " * (suffix_of(file.name) not in (".csv", ".tsv"))
    return lines(max(marks, key=lambda mark: sum(len(cells) > 1 for _, cells in lines(mark, 200))))


def _csv(file: Path, is_image: Test) -> Sheet:
    return _table(_cells(_text(file), file), file, is_image, "line")


def _table(lines: Lines, file: Path, is_image: Test, unit: str) -> Sheet:
    names, body = _headings(lines, file, is_image)
    body = [(place, cells) for place, cells in body if cells != names]  # as when files were joined
    if all(len(cells) == len(names) + 1 and cells[0].isdecimal() and cells[-1] for _, cells in body):
        names = ["", *names]  # R numbers the rows, and gives that column no heading
    for place, cells in body:
        if any(cells[len(names) :]):
            raise UserError(
                f"{file}, {unit} {place}: it has {len(cells)} cells, and the headings have {len(names)}. "
                "Put quotation marks around a name that holds the separator."
            )
    columns: dict[str, list[str]] = {}
    for at, name in enumerate(names):
        while name in columns:  # a heading may come twice
            name += " "
        columns[name] = [cells[at] if at < len(cells) else "" for _, cells in body]
    return Sheet(file, columns, [place for place, _ in body], unit)


def _headings(lines: Lines, file: Path, is_image: Test) -> tuple[list[str], Lines]:
    """The headings, and the lines below them. A title may stand above."""
    start = [cells for _, cells in lines[:_TITLE_LINES]]
    wide = min(2, max((sum(map(bool, cells)) for cells in start), default=0))
    full = [sum(map(bool, cells)) >= wide for cells in start]
    for at, cells in enumerate(start):
        usual = any(map(PATH_HEADING.fullmatch, filter(None, map(heading, cells))))
        if any(images := [has_image_extension(it) or (not usual and is_image(it)) for it in cells]):
            if at and full[at - 1]:
                return start[at - 1], lines[at:]
            if len(cells) > 2:
                raise UserError(f"{file} has {len(cells)} columns and no headings. Add a line of headings.")
            if len(cells) >= wide:
                return ["path", "label"][:wide][:: 1 if images[0] else -1], lines[at:]
        elif usual and full[at] and len(cells) >= max(map(len, start)):
            return cells, lines[at + 1 :]
    return (start[full.index(True)], lines[full.index(True) + 1 :]) if lines else ([], [])


def _parsed(text: str, file: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise UserError(f"{file}, line {first_line + error.lineno - 1}: not JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise UserError(f"{file} is nested too deeply, or holds too long a number, to be labels.") from None


def _objects(entries: Sequence[Any], file: Path, places: Iterable[object], unit: str) -> Sheet:
    if not all(isinstance(entry, dict) for entry in entries):
        raise UserError(
            f'Each {unit} of {file} must be an object, like {{"file_name": "1.jpg", "label": 0}}.'
        )
    entries = list(map(_flat, entries))
    keys = dict.fromkeys(key for entry in entries for key in entry)
    if len(keys) > 1000 and len(keys) > 10 * len(entries[0]):
        raise UserError(f"The objects in {file} have {len(keys):,} different keys. Give them all the same.")
    return Sheet(file, {cell(key): [cell(it.get(key)) for it in entries] for key in keys}, list(places), unit)


def _flat(entry: dict[str, Any], depth: int = _NESTING) -> dict[str, Any]:
    """The fields of the objects within `entry` become its own, unless it has one of that name."""
    own, inner = {}, defaultdict[str, list[Any]](list)
    for key, value in entry.items():
        objects = [it for it in (value if isinstance(value, list) else [value]) if isinstance(it, dict)]
        if not objects:
            own[key] = value
        for name, it in (field for one in objects if depth for field in _flat(one, depth - 1).items()):
            inner[f"{key}_id" if name == "id" else name] += it if isinstance(it, list) else [it]
    return own | {name: values for name, values in inner.items() if name not in own}


def _jsonl(file: Path, is_image: Test) -> Sheet:
    lines = {place: line for place, line in enumerate(_text(file).split("\n"), 1) if line.strip()}
    return _objects([_parsed(line, file, place) for place, line in lines.items()], file, lines, "line")


def _json(file: Path, is_image: Test) -> Sheet:
    if re.match(r"\s*\{.*\}[ \t]*\n\s*\{", text := _text(file)):  # an object on each line
        return _jsonl(file, is_image)
    content = _parsed(text, file)
    entries = content if isinstance(content, list) else _entries(content, is_image)
    if entries and all(isinstance(entry, list) for entry in entries):  # rows of cells
        names = content.get("columns") if isinstance(content, dict) else None
        rows = [names, *entries] if isinstance(names, list) else entries
        return _table([(at, list(map(cell, row))) for at, row in enumerate(rows, 1)], file, is_image, "entry")
    return _objects(entries, file, range(1, len(entries) + 1), "entry") if entries else _coco(content, file)


def _entries(content: Any, is_image: Test) -> list[Any]:
    """The rows of a JSON object that is not COCO's."""
    if not isinstance(content, dict) or "images" in content:
        return []
    if all(has_image_extension(key) or is_image(key) for key in content):
        return [
            (it if isinstance(it, dict) else {"label": it}) | {"path": key} for key, it in content.items()
        ]
    if "columns" in content and isinstance(content.get("data"), list):  # three ways in which pandas saves
        return list(content["data"])
    if all(isinstance(it, dict) for it in content.values()):
        if all(map(str.isdecimal, content)):
            return list(content.values())
        return [{key: it.get(row) for key, it in content.items()} for row in next(iter(content.values()))]
    lists = {key: it for key, it in content.items() if isinstance(it, list) and it}
    kind = "split" if all(map(split_of, lists)) else "label" if len(lists) > 1 else ""
    if not all(isinstance(it[0], dict) or is_image(cell(it[0])) for it in lists.values()):  # a list a column
        return [dict(zip(lists, row, strict=False)) for row in zip_longest(*lists.values())]
    rows = ((key, row if isinstance(row, dict) else {"path": row}) for key, it in lists.items() for row in it)
    return [{kind: key} | row for key, row in rows]


def _coco(content: Any, file: Path) -> Sheet:
    try:
        images = {image["id"]: image | {"file_name": image["file_name"]} for image in content["images"]}
        names = {kind["id"]: cell(kind.get("name") or kind["id"]) for kind in content.get("categories", ())}
        kinds = defaultdict(set)
        for annotation in content.get("annotations", ()):
            kinds[annotation["image_id"]].add(annotation["category_id"])
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{file} is not COCO-style JSON{f': {error} is missing' if isinstance(error, KeyError) else ''}. "
            "It needs `images` (id, file_name), `annotations` (image_id, category_id) and `categories` "
            "(id, name)."
        ) from None
    if len(images) < len(content["images"]):
        raise UserError(f"{file} must give each image an id of its own.")
    used = set().union(*kinds.values())
    names = names or {kind: cell(kind) for kind in used}
    for what, strangers in (("image", kinds.keys() - images.keys()), ("category", used - names.keys())):
        if strangers:
            listing = some(sorted(map(repr, strangers)))
            raise UserError(f"{file} has annotations of a {what}_id that it does not list: {listing}.")
    uses = Counter(names.values())
    names = {kind: name if uses[name] == 1 else f"{name} ({kind})" for kind, name in names.items()}
    for key, image in images.items():
        image["label"] = sorted(names[kind] for kind in kinds[key])
        for field in [field for field in image if field == "id" or field.endswith("url")]:
            del image[field]
    return _objects(list(images.values()), file, images, "image")


def _parquet(file: Path, is_image: Test) -> Sheet:
    values, rows = read_columns(file)
    return Sheet(file, {name: list(map(cell, column)) for name, column in values.items()}, range(rows), "row")


_FORMATS: dict[str, Callable[[Path, Test], Sheet]] = {
    ".csv": _csv,
    ".tsv": _csv,
    ".txt": _text_list,
    ".jsonl": _jsonl,
    ".json": _json,
    ".parquet": _parquet,
}
SUFFIXES = (*_FORMATS, *WORKBOOKS, *CONTAINERS)
