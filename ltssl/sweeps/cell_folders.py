"""Which folder each cell of a sweep has, and whether what lies there was made by the same code."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ltssl.config import merged, nested
from ltssl.config.shared import measured_by, without_added
from ltssl.errors import UserError
from ltssl.formats import read_record
from ltssl.formats.checkpoint import read_checkpoint
from ltssl.formats.identity import cell_of, check_same_code
from ltssl.formats.nested import digest, flatten
from ltssl.formats.scrub import scrub
from ltssl.logs import warn_once
from ltssl.runs import RunFolder
from ltssl.sweeps.cell import Cell

_DIGITS = 6
_FORMER = {
    "augment.square": "crop",
    "backbone.pool": None,
    "backbone.activation": None,
    "backbone.bgr": False,
    "backbone.antialias": False,
}


def placed(cells: list[Cell], root: Path) -> list[Cell]:
    """Give each cell its folder. One that was trained before a key of `_FORMER` came keeps the old value."""
    cells = _in_folders(cells, root)
    taken = {cell.path.parent for cell in cells}
    former = {place: keys for place, cell in enumerate(cells) if (keys := _former_values(cell))}
    twins = [replace(cells[n], config=merged(cells[n].config, nested(keys))) for n, keys in former.items()]
    for (place, keys), twin in zip(former.items(), _in_folders(twins, root), strict=True):
        if (seeds := twin.path.parent) not in taken and seeds.exists() and not keys.keys() & _given_in(seeds):
            listing = ", ".join(f"{key}={value}" for key, value in keys.items())
            warn_once(f"{seeds} keeps {listing}, as when it began. For today's, use another --work-dir.")
            cells[place] = twin
    return cells


def _former_values(cell: Cell) -> dict[str, Any]:
    if not cell.config["epochs"] or cell.path.parent.exists():
        return {}
    now = flatten(cell.config)
    return {key: old for key, old in _FORMER.items() if now.get(key, old) != old and key not in cell.given}


def _given_in(seeds: Path) -> set[str]:
    """Return the keys that the user set for the runs in `seeds`."""
    given: set[str] = set()
    for folder in map(RunFolder, seeds.glob("seed*")):
        with suppress(UserError):
            given.update(read_checkpoint(folder.checkpoint).get("given", ()))
    return given


def _in_folders(cells: list[Cell], root: Path) -> list[Cell]:
    """Each in `NAME-DIGEST/seedN`. A stored cell is found by what it holds, whatever its digest is today."""
    new = [_folder_name(cell) for cell in cells]
    stored: dict[str, str] = {}
    for name in {
        cell.config["name"] for cell, own in zip(cells, new, strict=True) if not (root / own).exists()
    }:
        for folder in sorted(root.glob(f"{name}-*")):
            if folder.name not in new and (run := next(_stored(folder), None)):
                with suppress(UserError):  # its settings are no longer valid, so no cell has them
                    identity = cell_of(measured_by(run["config"]), run["revisions"])
                    stored[f"{name}-{identity[:_DIGITS]}"] = folder.name[: len(name) + 1 + _DIGITS]
    paths = []
    for cell, own in zip(cells, new, strict=True):
        names = [own, _folder_name(cell, undeclared=True)]
        found = [name for name in [*names, *map(stored.get, names)] if name and any(root.glob(f"{name}*"))]
        paths.append(root / [*found, own][0] / f"seed{cell.config['seed']}")
    return list(_by_location([replace(cell, path=path) for cell, path in zip(cells, paths, strict=True)]))


def _folder_name(cell: Cell, undeclared: bool = False) -> str:
    """Name a cell's folder. With `undeclared`, name it as before its hooks were declared only to watch."""
    config = measured_by(cell.config)
    if undeclared:
        hooks = scrub(cell.config["custom_hooks"])
        config["custom_hooks"] = [{k: v for k, v in hook.items() if k != "watches_only"} for hook in hooks]
    return f"{config['name']}-{cell_of(config, cell.revisions)[:_DIGITS]}"


def _by_location(cells: list[Cell]) -> Iterator[Cell]:
    """A folder's name leaves out where the data lies, unless cells differ in nothing else."""
    marks = [digest(without_added({"data": cell.config["data"]})["data"]) for cell in cells]
    locations = defaultdict(set)
    for cell, mark in zip(cells, marks, strict=True):
        locations[cell.path].add(mark)
    for cell, mark in zip(cells, marks, strict=True):
        apart = Path(f"{cell.path.parent}-{mark[:_DIGITS]}", cell.path.name)
        yield replace(cell, path=apart) if len(locations[cell.path]) > 1 else cell


def _stored(seeds: Path) -> Iterator[dict[str, Any]]:
    """The `config`, `revisions` and `code` of each run in `seeds`. Running a broken one will report it."""
    for folder in map(RunFolder, sorted(seeds.glob("seed*"))):
        with suppress(UserError):
            if folder.checkpoint.exists() and not folder.result.exists():
                saved = read_checkpoint(folder.checkpoint)
                yield saved | {"config": saved["shared_config"], "path": folder.path}
            for path in [folder.result] if folder.result.exists() else folder.evaluations.glob("*.json"):
                yield read_record(path) | {"path": folder.path}


def check_code(cells: list[Cell]) -> None:
    """Stop before any work if a cell, or another seed of it, was made by other code."""
    for seeds, cell in {cell.path.parent: cell for cell in cells if cell.code}.items():
        for run in _stored(seeds):
            check_same_code(run.get("code", {}), cell.code, run["path"])
        for own in cell.record_paths():
            for path in sorted(seeds.glob(f"seed*/evaluations/{own.name}")):
                check_same_code(read_record(path).get("code", {}), cell.code, path)
