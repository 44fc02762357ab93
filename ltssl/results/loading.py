"""Finding the records under some paths."""

import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ltssl.errors import UserError
from ltssl.results.nested import flatten
from ltssl.results.record import Record, read_record, record_name

if TYPE_CHECKING:
    import pandas as pd

Paths = str | Path | Iterable[str | Path]


def load_records(paths: Paths, warn: Callable[[str], None] = warnings.warn) -> list[Record]:
    """Each distinct record under `paths`."""
    found = {}
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        for file in sorted(path.rglob("*.json")) if path.is_dir() else [path]:
            if file.name != "history.json":
                try:
                    record = read_record(file)
                    found[record_name(record)] = record
                except UserError as error:
                    warn(str(error))
    return list(found.values())


def load_results(paths: Paths) -> "pd.DataFrame":
    """One row for each distinct record under `paths`, with dotted column names."""
    import pandas as pd

    return pd.DataFrame([flatten(record) for record in load_records(paths)])
