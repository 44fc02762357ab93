"""The manifest: a CSV file that says how each of a user's images is used. See docs/reference/formats.md."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ltssl.errors import UserError
from ltssl.files import atomic

VERSION = 1
SPLITS = ("train", "validation", "probe", "test", "unused")
COLUMNS = ["path", "label", "split", "group", "digest", "chosen", "trained", "read_label"]
_REQUIRED = COLUMNS[:5]
_TEXT = ("path", "label", "group", "read_label")
# The last heading, over an empty column, holds the version. A spreadsheet saves it as it is.
_MARK = re.compile(r"ltssl-manifest-([0-9]+)(?:-(\w+))?")
_FORMULA = r"'*[\s=+@-]"


def unescaped(cells: pd.Series) -> pd.Series:
    """Remove the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    return cells.mask(cells.str.match(f"'{_FORMULA}"), cells.str[1:])


def escaped(cells: pd.Series) -> pd.Series:
    return cells.mask(cells.str.match(_FORMULA), "'" + cells)


def write_manifest(rows: pd.DataFrame, path: Path, key: str = "") -> None:
    """Write the `COLUMNS` of `rows`. In a run's folder, `key` says which data the file is about."""
    cells = rows[COLUMNS].assign(
        **{name: escaped(rows[name]) for name in _TEXT},
        chosen=rows["chosen"].map({True: "yes", False: ""}),
        trained=rows["trained"].astype(str).replace("0", ""),
    )
    cells[f"ltssl-manifest-{VERSION}-{key}".rstrip("-")] = ""
    plain = all(rows[name].str.isascii().all() for name in _TEXT)
    with atomic(path) as partial:
        cells.to_csv(partial, index=False, lineterminator="\r\n", encoding="utf-8" if plain else "utf-8-sig")


def _first_line(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(1000)


def key_of(path: Path) -> str | None:
    """Return the `key` that the file was written with, or None if ltssl did not write it."""
    mark = _MARK.search(_first_line(path))
    return None if mark is None else mark[2] or ""


def is_manifest(headings: Sequence[str]) -> bool:
    return list(headings[: len(_REQUIRED)]) == _REQUIRED or any(map(_MARK.fullmatch, headings))


def read_manifest(path: Path) -> pd.DataFrame:
    """Read the `COLUMNS`. `chosen` is true or false, `trained` a number, and the others are text."""
    try:
        separator = max(",;\t", key=_first_line(path).count)
        cells = pd.read_csv(path, sep=separator, dtype=str, na_filter=False, encoding="utf-8-sig")
    except (OSError, ValueError, csv.Error) as error:
        raise UserError(f"Cannot read {path} ({error}). Save it as CSV in UTF-8, or restore it.") from None
    return checked(cells.set_axis(cells.index + 2), path)


def checked(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Turn the `cells` of a manifest, indexed by line, into its rows."""
    for mark in filter(None, map(_MARK.fullmatch, cells.columns)):
        if int(mark[1]) > VERSION:
            raise UserError(
                f"{path} is a version {mark[1]} manifest; this ltssl reads up to {VERSION}. Upgrade ltssl."
            )
    if missing := [name for name in _REQUIRED if name not in cells]:
        raise UserError(f"The manifest {path} has no column {missing[0]}. Restore it.")
    rows = cells.reindex(columns=COLUMNS, fill_value="")
    rows["split"] = rows["split"].str.strip().str.lower()
    rules = {
        "split": (rows["split"].isin([*SPLITS, ""]), f"one of {', '.join(SPLITS)}"),
        "trained": (rows["trained"].str.fullmatch(r"(?:[0-9]{1,9}(?:\.0)?)?"), "what ltssl wrote there"),
    }
    for name, (valid, wanted) in rules.items():
        if not valid.all():
            line = valid.idxmin()
            raise UserError(f"{path}, line {line}: `{name}` is {rows[name][line]!r}. Write {wanted}.")
    return rows.assign(
        **{name: unescaped(rows[name]) for name in _TEXT},
        chosen=rows["chosen"] != "",
        trained=rows["trained"].replace("", "0").astype(float).astype(int),
    ).reset_index(drop=True)
