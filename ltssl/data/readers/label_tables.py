"""Labels in a table: finding its headings, and its columns of paths, labels and parts."""

import csv
import io
import re
from itertools import islice
from pathlib import Path

from ltssl.data.readers.collection import Reading
from ltssl.data.readers.image_files import has_image_extension
from ltssl.data.readers.label_rows import LabelFile, Row, are_numbers, clean_path, group_alike
from ltssl.data.readers.part_words import MIXED, part_of
from ltssl.errors import UserError, some, unknown

Lines = list[tuple[int, list[str]]]  # the cells of each line that has any, with its number

_PATH = re.compile(r"(?:image|img|file|imagefile|photo|rel|relative)?(?:path|name|file|filename|id)?s?")
_LABEL = re.compile(r"(?:fine)?(?:labels?|class|category|target)(?:name|id|index|idx|number)?")
_PART = re.compile(r"(?:data)?(?:split|set|subset|partition|part|usage)s?|is(?:valid|val|train|test)")
_TITLE_LINES = 30  # that may stand above the headings


def heading(text: str) -> str:
    """`File Name`, `file_name` and `FILENAME` are one heading."""
    return re.sub(r"[\W_]+", "", text.casefold())


def is_label_heading(text: str) -> bool:
    return bool(_LABEL.fullmatch(heading(text)))


def is_part_heading(text: str) -> bool:
    return bool(_PART.fullmatch(heading(text)))


def split_cells(text: str, file: Path) -> Lines:
    """Of a CSV file. Spreadsheets separate cells as their language does, so the file's start decides."""

    def lines(delimiter: str, most: int | None = None) -> Lines:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=not most)
        try:
            found = [(reader.line_num, [cell.strip() for cell in cells]) for cells in islice(reader, most)]
        except csv.Error as error:
            if most:
                return []
            raise UserError(
                f"{file}, line {reader.line_num}: {error}. Look for a quotation mark that is not closed."
            ) from None
        return [(number, cells) for number, cells in found if any(cells)]

    return lines(max(",;\t|", key=lambda mark: sum(len(cells) > 1 for _, cells in lines(mark, 200))))


def read_table(lines: Lines, file: Path, reading: Reading) -> LabelFile:
    headings, body = _headings(lines, file, reading.path_column)
    width = max((place for place, name in enumerate(headings) if name), default=0) + 1
    body = [(number, cells) for number, cells in body if cells != headings]  # as when files were joined
    if not body:
        raise UserError(f"{file} lists no images. Give it a row for each image, with its path and its label.")
    for number, cells in body:
        if any(cells[max(width, len(headings)) :]):
            raise UserError(
                f"{file}, line {number}: it has {len(cells)} cells, and the headings have {len(headings)}. "
                "Put quotation marks around a name that holds the separator."
            )
    columns = [[cells[place] if place < len(cells) else "" for _, cells in body] for place in range(width)]
    names = headings[:width]
    paths = _path_column(names, columns, file, reading.path_column)
    others = [place for place in range(width) if place != paths and names[place]]
    labels = _label_column(names, columns, others, file, reading.label_column)
    parts, warnings = [None] * len(body), []
    for place in (place for place in others if place != labels and is_part_heading(names[place])):
        named = {value: part_of(value) for value in set(columns[place])}
        if not {None, MIXED} & set(named.values()):
            parts = [named[value] for value in columns[place]]  # type: ignore[misc]
        elif len(named) > 1:
            warnings.append(
                f"The column {names[place]} of {file.name} is not used, because it holds "
                f"{some(sorted(map(repr, named)))}. To name each row's part, write only train, val or test."
            )
    rows = []
    for row, (number, _) in enumerate(body):
        if not columns[paths][row]:
            raise UserError(f"{file}, line {number}: {names[paths]} is empty. Name an image, or remove it.")
        label = "" if labels is None else columns[labels][row]
        rows.append(Row(f"line {number}", clean_path(columns[paths][row]), label, parts[row]))
    unused = [names[place] for place in others if labels is None and not is_part_heading(names[place])]
    return LabelFile(file, rows, unused, warnings)


def _headings(lines: Lines, file: Path, path_column: str | None) -> tuple[list[str], Lines]:
    """The headings, and the lines below them. A title may stand above."""
    start = lines[:_TITLE_LINES]
    filled = [sum(map(bool, cells)) for _, cells in start]
    for place, (_, cells) in enumerate(start):
        if any(map(has_image_extension, cells)) and max(filled[place], len(cells)) >= min(2, max(filled)):
            if place and filled[place - 1] >= min(2, max(filled)):
                return start[place - 1][1], lines[place:]
            if len(cells) > 2:
                raise UserError(f"{file} has {len(cells)} columns and no headings. Add a line of headings.")
            return ["path", "label"][:: 1 if has_image_extension(cells[0]) else -1], lines[place:]
    for place, (_, cells) in enumerate(start):  # names without extensions, as on Kaggle
        named = [heading(cell) for cell in cells if heading(cell)]
        found = heading(path_column) in named if path_column else any(map(_PATH.fullmatch, named))
        if found and filled[place] >= min(2, max(filled)):
            return cells, lines[place + 1 :]
    return (lines[0][1], lines[1:]) if lines else ([], [])


def _named(names: list[str], given: str, key: str, file: Path) -> int:
    found = [place for place, name in enumerate(names) if name == given]
    found = found or [place for place, name in enumerate(names) if heading(name) == heading(given)]
    if not found:
        raise unknown(f"column of {file.name} for `data.{key}`", given, filter(None, names))
    if len(found) > 1:
        raise UserError(f"{file} has {len(found)} columns called {given}. Rename all but one.")
    return found[0]


def _path_column(names: list[str], columns: list[list[str]], file: Path, given: str | None) -> int:
    if given is not None:
        return _named(names, given, "path_column", file)
    files = [place for place, column in enumerate(columns) if has_image_extension(column[0])]
    usual = [place for place, name in enumerate(names) if heading(name) and _PATH.fullmatch(heading(name))]
    found = [place for place in files if place in usual] or files or usual
    longest = max(found, key=lambda place: len(columns[place][0]), default=None)
    # A path beside its own file name is no choice.
    if longest is not None and all(
        all(map(str.endswith, columns[longest], columns[place])) for place in found
    ):
        return longest
    raise UserError(
        f"It is not clear which column of {file} names the images: "
        f"{some([names[place] for place in found] or names, 12)}. Choose with `data.path_column`."
    )


def _label_column(
    names: list[str], columns: list[list[str]], others: list[int], file: Path, given: str | None
) -> int | None:
    if given is not None:
        return _named(names, given, "label_column", file) if others else None
    found = [place for place in others if is_label_heading(names[place])]
    if not all(group_alike(columns[found[0]], columns[place]) for place in found):
        raise UserError(
            f"{file} has different labels in {some([names[place] for place in found])}. "
            "Choose with `data.label_column`."
        )
    return min(found, key=lambda place: are_numbers(columns[place]), default=None)
