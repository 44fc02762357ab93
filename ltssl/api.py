"""The commands as functions. Each argument is the flag of the same name."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ltssl.config import Overrides, import_custom
from ltssl.config.loading import load_resolved
from ltssl.config.weights import starting_from
from ltssl.data.loading import load_splits
from ltssl.device import joined, on_first_rank
from ltssl.errors import UserError
from ltssl.evaluation import DEFAULT, protocol_named
from ltssl.formats import Record, write_record
from ltssl.logs import log
from ltssl.runs import Request, RunFolder, evaluate_run, load_any, load_run, train_config
from ltssl.runs.features import features_of
from ltssl.runs.verdict import score_start, start_beside, verdict_on
from ltssl.sweeps import Outcome, Selection, read_suite, run_cells

Source = str | Path | Mapping[str, Any]
Options = Mapping[str, Any] | None


def train(
    config: Source,
    *,
    work_dir: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    data_root: str | Path | None = None,
    seed: int | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    method: str | Mapping[str, Any] | None = None,
    plugins: Sequence[str] = (),
    pretrained: str | Path | None = None,
    cfg_options: Options = None,
    custom_imports: Sequence[str] = (),
) -> Record:
    """Pre-train and evaluate a config: a built-in name, a file or a dict. Returns the run's record."""
    overrides = Overrides(
        data_root, seed, epochs, batch_size, method, plugins, cfg_options or {}, custom_imports
    )
    overrides = starting_from(pretrained, overrides)
    resolved = load_resolved(config, overrides)
    folder = RunFolder(work_dir) if work_dir else RunFolder.default(resolved.config)
    record = train_config(resolved.config, folder, resume, overwrite=overwrite, given=resolved.given)
    if said := verdict_on(record):
        log.info(said)
    return record


def evaluate(
    backbone: str | Path,
    *,
    protocol: str = DEFAULT,
    config: Source | None = None,
    target: str | Path | None = None,
    target_root: str | Path | None = None,
    target_options: Options = None,
    balanced: str | Path | None = None,
    label_free: bool = False,
    work_dir: str | Path | None = None,
    data_root: str | Path | None = None,
    seed: int | None = None,
    cfg_options: Options = None,
    custom_imports: Sequence[str] = (),
) -> Record:
    """Evaluate a run's folder, a model's name or folder, a file of weights or "untrained"."""
    overrides = Overrides(data_root, seed, options=cfg_options or {}, custom_imports=custom_imports)
    import_custom(overrides.custom_imports)
    kind: Any = protocol_named(protocol)
    if (compares := kind.needs == "balanced") != (balanced is not None):
        raise UserError("A gap compares two runs. Pass both --protocol gap and --balanced RUN_DIR.")
    measured = kind.measured_by(target is not None) if compares else protocol
    request = Request(measured, target, target_root, compares, target_options)
    run, network = load_any(backbone, config, overrides, label_free)
    twin = None if balanced is None else load_run(balanced, overrides)
    if work_dir is not None:
        run = run.writing_to(work_dir)
    runtime = run.config["runtime"]
    with joined(runtime["device"], runtime["cpu_fallback"]):
        record = evaluate_run(run, network, request)
        if twin is None:
            try:
                if not on_first_rank(lambda: start_beside(record)):
                    score_start(run, request, load_splits)
            except UserError as error:  # the run outlives its file of weights
                log.warning(f"The starting weights were not scored. {error}")
            return record
        gap = kind.compare(record, evaluate_run(*twin, request))
        with run.folder.writing():
            on_first_rank(lambda: None if (path := run.place_of(gap)).exists() else write_record(gap, path))
        return gap


def features(
    backbone: str | Path,
    part: str = "test",
    *,
    images: str | Path | None = None,
    names: bool = False,
    config: Source | None = None,
    data_root: str | Path | None = None,
    cfg_options: Options = None,
    custom_imports: Sequence[str] = (),
) -> tuple[np.ndarray, np.ndarray | None] | tuple[np.ndarray, np.ndarray | None, list[str]]:
    """The features [n, D] and labels [n] of a split, or of any folder of `images`, which has no labels.

    It takes whatever `evaluate` takes. With `names`, each image's path comes third.
    """
    overrides = Overrides(data_root, options=cfg_options or {}, custom_imports=custom_imports)
    found = features_of(*load_any(backbone, config, overrides, False), part, images)
    return found if names else found[:2]


def sweep(
    suite: Source,
    *,
    work_dir: str | Path | None = None,
    overwrite: bool = False,
    data_root: str | Path | None = None,
    epochs: int | None = None,
    methods: Sequence[Any] | None = None,
    plugins: Sequence[Any] | None = None,
    pretrained: str | Path | None = None,
    ratios: Sequence[float] | None = None,
    seeds: Sequence[int] | None = None,
    cfg_options: Options = None,
    custom_imports: Sequence[str] = (),
    shard: tuple[int, int] = (0, 1),
    gpus: Sequence[int] | None = None,
    jobs: int = 1,
) -> list[Outcome]:
    """Run a suite's unfinished cells. One that fails has an `error`, and stops no other."""
    overrides = Overrides(data_root, epochs=epochs, options=cfg_options or {}, custom_imports=custom_imports)
    overrides = starting_from(pretrained, overrides)
    cells = read_suite(suite, work_dir, overrides, Selection(methods, plugins, ratios, seeds, shard))
    RunFolder.claim([cell.path for cell in cells], overwrite)
    return run_cells(cells, gpus, jobs)
