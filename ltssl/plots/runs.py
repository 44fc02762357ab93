"""The run folders under some paths, with their histories."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ltssl.errors import UserError
from ltssl.formats.history import read_history
from ltssl.formats.loading import Warn, files_under
from ltssl.formats.record import Record, read_record
from ltssl.leaderboard.frame import Result
from ltssl.plots.labels import labels


@dataclass
class PlottedRun:
    """An unfinished run has a history and no record."""

    folder: Path
    label: str
    record: Record | None = None
    epochs: list[dict[str, Any]] = field(default_factory=list)

    def series(self, key: str) -> tuple[list[float], list[Any]]:
        """The epochs that logged `key`, and its values."""
        rows = [row for row in self.epochs if row.get(key) is not None]
        return [row["epoch"] for row in rows], [row[key] for row in rows]

    def logged(self) -> list[str]:
        return list(dict.fromkeys(key for row in self.epochs for key in row if row[key] is not None))


def find_runs(paths: Sequence[Path], results: Sequence[Result], warn: Warn) -> list[PlottedRun]:
    """Find each run that is unfinished, or among `results`. A broken history or record goes to `warn`."""
    folders = {
        file.parent.resolve(): file.parent
        for path in paths
        for name in ("history.json", "result.json")
        for file in files_under(path, name)
    }
    own = [one for one in results if one.file and one.file.name == "result.json"]
    names = {
        one.file.parent.resolve(): label for one, label in zip(own, labels(own), strict=True) if one.file
    }
    runs = [_read(folder, warn) for folder in sorted(folders.values())]
    for run in runs:
        run.label = names.get(run.folder.resolve(), run.label)
    return [run for run in runs if not run.record or run.folder.resolve() in names]


def _read(folder: Path, warn: Warn) -> PlottedRun:
    run = PlottedRun(folder, folder.name)
    if (folder / "history.json").exists():
        try:
            history = read_history(folder / "history.json")
            run.label, run.epochs = history["label"], history["epochs"]
        except UserError as error:
            warn(str(error))
    if (folder / "result.json").exists():
        try:
            run.record = read_record(folder / "result.json")
        except UserError as error:
            warn(str(error))
    return run


def one_of_each(runs: Sequence[PlottedRun], limit: int, what: str, warn: Warn) -> list[PlottedRun]:
    """The first run of each label, for figures that give every run a panel."""
    first: dict[str, PlottedRun] = {}
    for run in runs:
        first.setdefault(run.label, run)
    if len(first) > limit:
        warn(f"The {what} figure shows {limit} of {len(first)} configs. Name single runs to see the others.")
    return list(first.values())[:limit]
