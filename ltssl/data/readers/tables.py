"""A table in any format, as a frame of text that is indexed by line. Each format is one function."""

import csv
import gzip
import io
import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd

from ltssl.data.layout.words import LABEL_HEADINGS, PATH_HEADING, heading, is_plain
from ltssl.data.readers.image_files import IMAGE_EXTENSIONS, has_image_extension
from ltssl.data.readers.parquet import read_values
from ltssl.errors import UserError

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".mat", ".feather", ".rds")  # not read
_LINE = re.compile(rf'"?([^\0]+?\.(?:{IMAGE_EXTENSIONS}))"?(?:\s+"?(.*?)"?)?', re.IGNORECASE)
_TITLE_LINES = 30  # that may stand above the headings
_NESTING = 6  # of the objects within a row of JSON
csv.field_size_limit(2**31 - 1)  # a cell may hold a whole mask

Knows = Callable[[str], bool]  # whether a cell names an image


def suffix_of(name: str) -> str:
    """Return the suffix that gives a file's format. `.gz` may follow it."""
    return Path(name.lower().removesuffix(".gz")).suffix


def read_table(file: Path, knows: Knows) -> pd.DataFrame:
    """Read `file` by its suffix, and as a text list if that is unknown."""
    if (suffix := suffix_of(file.name)) in WORKBOOKS:
        raise UserError(f"ltssl cannot read {file}. Save its table as CSV in UTF-8, and use that file.")
    cells = FORMATS.get(suffix, _text_list)(file, knows)
    if cells.empty:
        raise UserError(
            f"{file} lists no images. Give it a line for each image, with its path and its label."
        )
    return cells


def as_text(value: Any) -> str:
    """Turn a value of JSON or parquet into a cell. A list is several labels, and an object is none."""
    if isinstance(value, list):
        return "|".join(as_text(item) for item in value if not isinstance(item, list))
    if value is None or isinstance(value, dict | bytes):
        return ""
    return str(value).strip().encode(errors="replace").decode()


@contextmanager
def opened_text(file: Path, errors: str = "strict") -> Iterator[IO[str]]:
    opener = gzip.open if file.suffix == ".gz" else open
    try:
        with opener(file, "rt", encoding="utf-8-sig", errors=errors) as text:
            yield text
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read the list {file}: {reason}. Check the path and the file.") from None


def _text(file: Path) -> str:
    with opened_text(file) as text:
        return text.read()


def list_lines(file: Path, usable: Callable[[str], object], label: str) -> Iterator[tuple[int, str, str]]:
    """Yield the line number, path and label of each `path label` line. `label` describes a `usable` one."""
    with opened_text(file) as lines:
        for place, line in enumerate(map(str.strip, lines), 1):
            if (found := _LINE.fullmatch(line)) and usable(found[2] or ""):
                yield place, found[1], found[2] or ""
            elif line:
                raise UserError(
                    f"{file}, line {place}: cannot read {line[:120]!r}. Write an image's path with its "
                    f"extension, a space and {label}."
                )


def _text_list(file: Path, knows: Knows) -> pd.DataFrame:
    """Read lines of a path and a label. Any other text file is a table, which spaces may separate."""
    found = _LINE.fullmatch(_text(file).lstrip().partition("\n")[0].strip())
    if (
        not found
        or re.search(r'["\t]', "".join(found.groups("")))
        or (" " in found[1] and not knows(found[1]))
    ):
        return _csv(file, knows, ",;\t ")
    # Several numbers are a box or several labels, and would make a class of each image.
    many = re.compile(r"[-\d.]+(?:\s+[-\d.]+)+|.*\t.*")
    example = "one label, as in `photos/18.jpg heron`. A table should be a .csv file"
    rows = list_lines(file, lambda label: not many.fullmatch(label), example)
    cells = pd.DataFrame(rows, columns=["line", "path", "label"]).set_index("line")
    ends = cells["label"].str.rpartition(" ")
    if ends[2].nunique() > 1 and all(map(is_plain, ends[2].unique())):  # a third column
        cells = cells.assign(label=ends[0], split=ends[2])
    return cells.loc[:, (cells != "").any()]


def _csv(file: Path, knows: Knows, separators: str = ",;\t|") -> pd.DataFrame:
    text = _text(file)

    def start(separator: str) -> list[list[str]]:
        return list(islice(csv.reader(io.StringIO(text[:1_000_000]), delimiter=separator), 200))

    # Spreadsheets separate cells as their language does, so the file's start decides.
    separator = max(separators, key=lambda it: sum(len(cells) > 1 for cells in start(it)))
    width = max(map(len, start(separator)), default=0)
    try:
        grid = pd.read_csv(
            io.StringIO(text),
            sep=separator,
            names=range(width or 1),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except ValueError as error:
        raise UserError(
            f"Cannot read {file} ({str(error).split('C error: ')[-1].strip()}). Look for a quotation mark "
            "that is not closed, and put quotation marks around a name that holds the separator."
        ) from None
    grid = grid.set_axis(grid.index + 1).fillna("").apply(lambda cells: cells.str.strip())
    filled = grid != ""
    return _headed(grid.loc[filled.any(axis=1), filled.any()], file, knows)


def _headed(grid: pd.DataFrame, file: Path, knows: Knows) -> pd.DataFrame:
    """Find the headings among the lines above the first image. A title may stand above them."""
    above: list[list[str]] = []
    for cells in grid[:_TITLE_LINES].to_numpy().tolist():
        if any(map(has_image_extension, cells)) or (not _is_usual(cells) and any(map(knows, cells))):
            break
        above.append(cells)
    wide = [cells for cells in above if sum(map(bool, cells)) >= min(2, grid.shape[1])]
    if not wide:
        if grid.shape[1] > 2:
            raise UserError(f"{file} has {grid.shape[1]} columns and no headings. Add a line of headings.")
        body = grid[len(above) :]
        order = sorted(body, key=lambda it: -sum(map(knows, body[it][:200].unique())))
        return body[order].set_axis(["path", "label"][: len(order)], axis=1)
    names = max(wide, key=lambda cells: (_is_usual(cells), sum(map(bool, cells))))
    body = grid[above.index(names) + 1 :]
    body = body[(body != names).any(axis=1)]  # the headings come again where files were joined
    if not names[-1] and (beyond := body.iloc[:, -1] != "").any():
        if beyond.all() and body.iloc[:, 0].str.isdecimal().all():  # R numbers the rows, under no heading
            names = ["", *names[:-1]]
        else:
            raise UserError(
                f"{file}, line {beyond.idxmax()}: it has more cells than there are headings. Put quotation "
                "marks around a name that holds the separator."
            )
    return body.set_axis([name + " " * names[:at].count(name) for at, name in enumerate(names)], axis=1)


def _is_usual(cells: list[str]) -> bool:
    kinds = (PATH_HEADING, LABEL_HEADINGS[0])
    return any(kind.fullmatch(name) for name in filter(None, map(heading, cells)) for kind in kinds)


def _parsed(text: str, file: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise UserError(f"{file}, line {first_line + error.lineno - 1}: not JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise UserError(f"{file} is nested too deeply, or holds too long a number, to be labels.") from None


def _objects(entries: Iterable[Any], file: Path) -> pd.DataFrame:
    rows = [_flat(entry) if isinstance(entry, dict) else {} for entry in entries]
    keys = dict.fromkeys(key for row in rows for key in row)
    if rows and (not all(rows) or len(keys) > max(1000, 10 * len(rows[0]))):
        raise UserError(
            f"ltssl does not know the form of {file}. Put its labels in a CSV file with the headings `path` "
            "and `label`, and move it out of the folder."
        )
    columns = {as_text(key): [as_text(row.get(key)) for row in rows] for key in keys}
    return pd.DataFrame(columns, range(1, len(rows) + 1), dtype=str)


def _flat(entry: dict[str, Any], depth: int = _NESTING) -> dict[str, Any]:
    """Make the fields of the objects within `entry` its own, unless it has one of that name."""
    own, inner = {}, defaultdict[str, list[Any]](list)
    for key, value in entry.items():
        objects = [it for it in (value if isinstance(value, list) else [value]) if isinstance(it, dict)]
        if not objects:
            own[key] = value
        for name, it in (field for one in objects if depth for field in _flat(one, depth - 1).items()):
            inner[f"{key}_id" if name == "id" else name] += it if isinstance(it, list) else [it]
    return own | {name: values for name, values in inner.items() if name not in own}


def _jsonl(file: Path, knows: Knows) -> pd.DataFrame:
    lines = {place: line for place, line in enumerate(_text(file).split("\n"), 1) if line.strip()}
    return _objects((_parsed(line, file, place) for place, line in lines.items()), file).set_axis(list(lines))


def _json(file: Path, knows: Knows) -> pd.DataFrame:
    """Read a list of objects, a label for each path, or COCO's form."""
    if re.match(r"\s*\{.*\}[ \t]*\n\s*\{", text := _text(file)):
        return _jsonl(file, knows)
    if not isinstance(content := _parsed(text, file), dict):
        return _objects(content if isinstance(content, list) else [None], file)
    if "images" in content:
        return _objects(_coco(content, file), file)
    if any(map(knows, content)):
        rows = (
            (it if isinstance(it, dict) else {"label": it}) | {"path": key} for key, it in content.items()
        )
        return _objects(rows, file)
    return _objects([None], file)


def _coco(content: Any, file: Path) -> list[dict[str, Any]]:
    try:
        names = {it["id"]: as_text(it.get("name") or it["id"]) for it in content.get("categories", ())}
        uses = Counter(names.values())
        names = {kind: name if uses[name] == 1 else f"{name} ({kind})" for kind, name in names.items()}
        images = {it["id"]: it | {"file_name": it["file_name"], "label": []} for it in content["images"]}
        for annotation in content.get("annotations", ()):
            kind = annotation["category_id"]
            images[annotation["image_id"]]["label"].append(names[kind] if names else kind)
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{file} is not COCO-style JSON{f': {error} is missing' if isinstance(error, KeyError) else ''}. "
            "It needs `images` (id, file_name), `annotations` (image_id, category_id) and `categories` "
            "(id, name)."
        ) from None
    if len(images) < len(content["images"]):
        raise UserError(f"{file} must give each image an id of its own.")
    return [
        {field: value for field, value in image.items() if field != "id" and not field.endswith("url")}
        for image in images.values()
    ]


def _parquet(file: Path, knows: Knows) -> pd.DataFrame:
    values, _ = read_values(file)
    return pd.DataFrame({name: list(map(as_text, column)) for name, column in values.items()}, dtype=str)


FORMATS: dict[str, Callable[[Path, Knows], pd.DataFrame]] = {
    ".csv": _csv,
    ".tsv": _csv,
    ".txt": _text_list,
    ".jsonl": _jsonl,
    ".json": _json,
    ".parquet": _parquet,
}
