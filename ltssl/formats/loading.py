"""Finding the records, and files of published figures, under some paths."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ltssl.errors import UserError
from ltssl.formats.documents import read_json
from ltssl.formats.identity import WEIGHTS, keep_code_apart
from ltssl.formats.nested import flatten
from ltssl.formats.predictions import Predictions, read_predictions
from ltssl.formats.record import Record, check_record, record_name
from ltssl.formats.reported import Paper, check_paper

if TYPE_CHECKING:
    import pandas as pd

Paths = str | Path | Iterable[str | Path]
Warn = Callable[[str], None]


@dataclass
class Found:
    """Records, and files of published figures."""

    records: list[Record] = field(default_factory=list)
    papers: list[Paper] = field(default_factory=list)
    files: dict[int, Path] = field(default_factory=dict)  # by each record's id

    def predictions(self, record: Record, warn: Warn) -> Callable[[], Predictions | None]:
        """Return a function that reads the record's predictions once, when they are asked for."""

        def read() -> Predictions | None:
            try:
                return read_predictions(record, self.files[id(record)]) if id(record) in self.files else None
            except UserError as error:
                warn(str(error))
                return None

        return cache(read)


def as_paths(paths: Paths) -> list[Path]:
    return [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | Path) else paths)]


def files_under(folder: Path, pattern: str) -> list[Path]:
    """Matching files at any depth, without hidden ones and the logs that mmengine keeps in vis_data."""
    depth = len(folder.parts)
    return sorted(
        file
        for file in folder.rglob(pattern)
        if not any(part.startswith(".") or part == "vis_data" for part in file.parts[depth:])
    )


def find(paths: Paths, warn: Warn = warnings.warn) -> Found:
    """Read `paths`, each record once. A bad file in a folder goes to `warn`; a named one is an error."""
    found = Found()
    for path in as_paths(paths):
        if not path.is_dir():
            _add(path, found, named=True)
            continue
        for file in files_under(path, "*.json"):
            try:
                if file.name not in ("history.json", "held_out.json"):
                    _add(file, found, named=False)
            except UserError as error:
                warn(str(error))
    _spread_declarations(found.records)
    keep_code_apart(found.records)
    return Found(distinct(found.records), found.papers, found.files)


def _add(file: Path, found: Found, named: bool) -> None:
    document = read_json(file)
    kind = str(document.get("format")) if isinstance(document, dict) else ""
    if kind == "ltssl-reported":
        found.papers.append(check_paper(document, file))
    elif named or kind == "ltssl-record" or not kind.startswith("ltssl-"):
        found.records.append(check_record(document, file))
        found.files[id(found.records[-1])] = file


def _spread_declarations(records: list[Record]) -> None:
    """Starting weights that one record declares label-free are so in its recipe, and when frozen."""

    def weights(record: Record) -> list[Any]:
        return [record["config"]["backbone"].get(key) for key in (*WEIGHTS, "prefix")]

    free = [weights(one) for one in records if one.get("label_free_weights")]
    declared = {
        one["hashes"]["recipe"]: one["uses_labels"] for one in records if one.get("label_free_weights")
    }
    for record in records:
        if (recipe := record["hashes"]["recipe"]) in declared:
            record |= {"uses_labels": declared[recipe], "label_free_weights": True}
        elif not record["config"]["epochs"] and weights(record) in free:
            record |= {"uses_labels": False}


def distinct(records: Iterable[Record]) -> list[Record]:
    """Each record once, in an order that does not depend on where the files lie."""
    repeats = defaultdict(list)
    for record in records:
        hashes = record["hashes"]
        repeats[hashes["protocol"], hashes["recipe"], record["config"]["seed"]].append(record)
    kept = []
    for _, alike in sorted(repeats.items()):
        # Naming a record takes longer than reading it, so only possible copies are named.
        named = {record_name(record) if len(alike) > 1 else "": record for record in alike}
        kept += [named[name] for name in sorted(named)]
    return kept


def no_records(paths: Paths) -> UserError:
    return UserError(
        f"No records found under {', '.join(map(str, as_paths(paths)))}. "
        "Give the work folder of a finished `ltssl train` or `ltssl sweep`."
    )


def load_results(paths: Paths) -> "pd.DataFrame":
    """One row for each distinct record under `paths`, with dotted columns such as `metrics.linear.avg`.

    The index is the record's content name. A bad file inside a folder is named in a warning.
    """
    import pandas as pd

    paths = as_paths(paths)
    records = find(paths).records
    if not records:
        raise no_records(paths)
    return pd.DataFrame(list(map(flatten, records)), index=list(map(record_name, records)))
