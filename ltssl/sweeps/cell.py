"""One cell of a sweep: a run and its evaluations."""

import gc
import json
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ltssl.config import Config, import_custom
from ltssl.config.code import protocol_code, revisions, training_code
from ltssl.data import Splits
from ltssl.data.loading import load_splits
from ltssl.errors import UserError
from ltssl.formats import Record, read_history, read_record
from ltssl.formats.identity import Code, other_images
from ltssl.logs import log
from ltssl.runs import Busy, Request, Run, RunFolder, evaluate_run, load_run, train_config
from ltssl.runs.backbones import load_outside
from ltssl.runs.images import images_of_run
from ltssl.runs.shared_start import Member, train_together
from ltssl.runs.verdict import score_start


@dataclass(frozen=True)
class CellEvaluation:
    """`sections` are the `data`, `evaluation` and `runtime` to evaluate with."""

    request: Request
    sections: Config


@dataclass(frozen=True)
class Cell:
    """A cell of 0 epochs evaluates its backbone as it is. In any other, the probe is the first evaluation."""

    config: Config
    path: Path
    evaluations: list[CellEvaluation]
    label: str = ""
    revisions: dict[str, int] = field(default_factory=dict)  # those that the folder was named for
    code: Code = field(default_factory=dict)  # as it was when the sweep began
    siblings: tuple[Member, ...] = ()  # the cells that start as it does, itself included
    selecting: bool = False  # its suite chooses among settings, so no test figure is shown on the way
    column: str = ""  # of its benchmark, if the suite is one
    given: list[str] = field(default_factory=list)  # the dotted keys that the suite and the flags set

    def record_paths(self) -> list[Path]:
        run = Run.planned(self.config, RunFolder(self.path))
        return [run.with_sections(asked.sections).record_path(asked.request) for asked in self.evaluations]

    @property
    def state(self) -> str:
        if all(path.exists() for path in self.record_paths()):
            return "finished"
        return "started" if RunFolder(self.path).checkpoint.exists() else "new"

    @property
    def epochs_left(self) -> int:
        history = RunFolder(self.path).history
        return self.config["epochs"] - (len(read_history(history)["epochs"]) if history.exists() else 0)


def code_of(cell: Cell) -> Code:
    """Digest the code that the cell's own components have in this process."""
    found = training_code(cell.config)
    for asked in cell.evaluations:
        found |= protocol_code(asked.request.protocol)
    return found


@dataclass(frozen=True)
class Outcome:
    """`skipped`: the cell had finished before. `busy`: another process holds it.

    `crashed`: the error may have left the process unable to use its GPU.
    """

    cell: Cell
    records: list[Record] = field(default_factory=list)
    error: str | None = None
    skipped: bool = False
    busy: bool = False
    crashed: bool = False
    no_data: bool = False  # the error is that its images could not be read


@lru_cache(maxsize=6)
def _loaded(section: str) -> Splits:
    return load_splits(json.loads(section))


def _load(section: Mapping[str, Any]) -> Splits:
    return _loaded(json.dumps(section, sort_keys=True))


def forget_data() -> None:
    _loaded.cache_clear()


def run_cell(cell: Cell, wait: bool) -> Outcome:
    """Do what is left of `cell`. Only a signal raises."""
    try:
        import_custom(cell.config["custom_imports"])
        if (revisions(cell.config), code_of(cell)) != (cell.revisions, cell.code):
            raise UserError(
                "This worker has other code under a component's name than the sweep began with. Keep your "
                "classes in a file that `custom_imports` names, and leave it unchanged while a sweep runs."
            )
        if not cell.path.exists():
            try:
                _load(cell.config["data"])  # so that missing data leaves no folder behind
            except UserError as error:
                return Outcome(cell, error=str(error), no_data=True)
        for asked in cell.evaluations:
            asked.request.transfer_splits(_load)
        if cell.siblings and cell.state == "new":
            _start_together(cell, wait)
        with RunFolder(cell.path).locked(wait):
            finished = cell.state == "finished"
            return Outcome(cell, _kept(cell) if finished else _run(cell), skipped=finished)
    except Busy:
        return Outcome(cell, busy=True)
    except UserError as error:
        return Outcome(cell, error=str(error), crashed=error.__cause__ is not None)
    except Exception:
        return Outcome(cell, error=traceback.format_exc().rstrip(), crashed=True)


def _start_together(cell: Cell, wait: bool) -> None:
    """Train the shared start. A failure only warns, since the fault may be another cell's."""
    try:
        train_together(cell.siblings, _load, wait)
    except Busy:
        raise
    except Exception as error:
        log.warning(f"The shared start failed, so this cell trains alone. {type(error).__name__}: {error}")


def _kept(cell: Cell) -> list[Record]:
    records = [read_record(path) for path in cell.record_paths()]
    then, pool = records[0]["data"], records[0]["config"].get("pool")
    folder = RunFolder(cell.path)
    splits = images_of_run(
        cell.config["data"], {"config": cell.config, "data": then, "pool": pool}, folder, _load
    )
    if "train" in (changed := other_images(then, splits.describe())):
        raise UserError(f"{cell.path} holds a run on other images. Pass another --work-dir.")
    if pool and splits.pool and splits.pool().fingerprint() != pool["fingerprint"]:
        raise UserError(f"{cell.path} holds a run on another `data.pool`. Pass another --work-dir.")
    if changed:
        raise UserError(
            f"The test or probe images have changed. Remove {cell.record_paths()[0]} to measure again, "
            "without training again."
        )
    for path, record, asked in zip(cell.record_paths(), records, cell.evaluations, strict=True):
        to, target = asked.request.transfer_section(), record["evaluator"].get("target")
        if to and other_images(target, images_of_run(to, {"data": target}, folder, _load).describe()):
            raise UserError(f"The images of {asked.request.to} have changed. Remove {path} to measure again.")
    return records


def _run(cell: Cell) -> list[Record]:
    config, folder = cell.config, RunFolder(cell.path)
    gc.collect()  # a Runner is a reference cycle, and the last cell's still holds its model
    if config["epochs"]:
        records, left = [train_config(config, folder, True, _load, given=cell.given)], cell.evaluations[1:]
    else:
        records, left = [], cell.evaluations
    if left:
        run, backbone = load_run(cell.path) if config["epochs"] else load_outside(config)
        for asked in left:
            changed = run.writing_to(cell.path).with_sections(asked.sections)
            score_start(changed, replace(asked.request, reuse=True), _load)
            records.append(evaluate_run(changed, backbone, asked.request, _load))
    return records
