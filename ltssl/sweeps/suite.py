"""Expanding a suite into its cells. Every config is checked before any cell runs."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ltssl.arguments import complete
from ltssl.config import Config, Overrides, import_custom, read_config
from ltssl.config.code import revisions
from ltssl.config.files import is_recipe_file, module_names, recipe_from
from ltssl.config.loading import load_resolved
from ltssl.config.origins import Resolved
from ltssl.config.recipes import recipe_name
from ltssl.errors import UserError
from ltssl.evaluation import DEFAULT
from ltssl.formats.identity import starts_from_weights
from ltssl.formats.nested import canonical, flatten
from ltssl.leaderboard.benchmarks import TASK_KEYS, Benchmark, benchmark_of
from ltssl.leaderboard.names import distinctions, row_name
from ltssl.nets.model_names import model_name
from ltssl.registry import METHODS, PLUGINS, entries, lookup
from ltssl.runs import Request
from ltssl.runs.backbones import UNTRAINED, changed_sections, without_training
from ltssl.runs.shared_start import sharing_key
from ltssl.sweeps.cell import Cell, CellEvaluation, code_of
from ltssl.sweeps.cell_folders import check_code, placed

FROZEN = "frozen"  # in place of a method: the starting weights, as they are
_OF_THE_PROTOCOL = ("epochs", "batch_size", "backbone", "augment.size", "evaluation")
Values = Annotated[list[Any], Field(min_length=1)]


@dataclass(frozen=True)
class Part:
    """The keys of a suite. An axis that is left out keeps the config's own value."""

    config: str | dict[str, Any] | Values
    methods: Values | None = None
    plugins: Values | None = None
    ratios: Values | None = None
    seeds: Values | None = None
    grid: dict[str, Values] | None = None
    options: dict[str, Any] | None = None
    protocols: list[str | dict[str, Any]] | None = None
    select: bool = False
    shared_start: bool = True


@dataclass(frozen=True)
class ProtocolEntry:
    """The keys of an entry of `protocols`, as the flags of `evaluate`."""

    protocol: str
    target: str | None = None
    target_root: str | None = None
    target_options: dict[str, Any] | None = None
    options: dict[str, Any] | None = None


@dataclass(frozen=True)
class Selection:
    """Axes that replace the suite's, the shard (index, count) to keep, and a benchmark's columns to run."""

    methods: Sequence[Any] | None = None
    plugins: Sequence[Any] | None = None
    ratios: Sequence[float] | None = None
    seeds: Sequence[int] | None = None
    shard: tuple[int, int] = (0, 1)
    columns: Sequence[str] = ()


def read_suite(
    source: str | Path | Mapping[str, Any],
    work_dir: str | Path | None,
    overrides: Overrides,
    chosen: Selection,
) -> list[Cell]:
    """List the cells seed by seed, so that a sweep stopped early has whole tables."""
    index, count = chosen.shard
    if not 0 <= index < count:
        raise UserError(f"There is no shard {index} of {count}. They are numbered from 0, as in --shard 0/4.")
    suite, file = (
        (dict(source), Path("sweep")) if isinstance(source, Mapping) else read_config(source, "suite")
    )
    modules = [*module_names(suite.pop("custom_imports", None)), *overrides.custom_imports]
    import_custom(modules, file.parent)
    overrides = replace(overrides, custom_imports=modules)
    root = Path(work_dir or Path("work_dirs") / file.stem).expanduser()
    # As lists, from one value or any sequence or array.
    axes = {
        key: np.array(values, dtype=object, ndmin=1).tolist()
        for key, values in vars(chosen).items()
        if key not in ("shard", "columns") and values is not None
    }
    parts = suite.pop("parts", [{}])
    if not isinstance(parts, list | tuple) or not all(isinstance(part, Mapping) for part in parts):
        raise UserError("`parts` must be a list of dicts, each with keys of a suite.")
    benchmark = benchmark_of(suite, file)
    columns = _columns(suite, benchmark, file, chosen.columns, axes.get("ratios"))
    if benchmark:
        del suite["benchmark"], suite["columns"]
        kinds = {benchmark.tasks[name].fixed.get("data.type") for name in columns}
        if overrides.data_root and len(kinds) > 1:
            raise UserError(
                f"--data-root is the folder of one data set, and {file.stem} has {len(kinds)}. Choose with "
                "--columns, or set LTSSL_DATA to a folder that holds them all."
            )
        overrides = replace(overrides, options={**overrides.options, "runtime.benchmark": file.stem})
        axes.pop("ratios", None)
        if "methods" in axes or "backbone" in overrides.options or "backbone.checkpoint" in overrides.options:
            parts = [{}]  # an entry is one row, in place of the benchmark's own
    checked = [
        (name, Part(**complete(Part, _laid_over(_laid_over(suite, column), part) | axes, "")))
        for name, column in columns.items()
        for part in parts
    ]
    planned = [
        replace(cell, column=name) for name, part in checked for cell in _cells(part, file.parent, overrides)
    ]
    cells: dict[Path, Cell] = {}
    for cell in placed(planned, root):
        kept = cells.setdefault(cell.path, replace(cell, evaluations=[])).evaluations
        kept += (asked for asked in cell.evaluations if asked not in kept)
    for name in {_plugin_of(key) for key in overrides.options} - {None}:
        if not any(name in cell.config["plugins"] for cell in cells.values()):
            raise UserError(
                f"No cell has the plug-in {name}, and its keys do not add it. Pass --plugins {name}."
            )
    whole = [replace(cell, code=code_of(cell)) for cell in cells.values()]
    check_code(whole)
    ordered = sorted(_told_apart(whole), key=lambda cell: cell.config["seed"])
    if all(part.shared_start for _, part in checked):
        ordered = _with_siblings(ordered)
    return ordered[index::count]


def _columns(
    suite: Config, benchmark: Benchmark | None, file: Path, names: Sequence[str], ratios: list[float] | None
) -> Config:
    """Return the keys that each chosen column of a benchmark adds. Any other suite has one empty column."""
    if benchmark is None:
        if names:
            raise UserError(
                f"{file.stem} is no benchmark, so it has no columns. See `ltssl list benchmarks`."
            )
        return {"": {}}
    kept = [name for name, task in benchmark.only(names).tasks.items() if not ratios or task.ratio in ratios]
    if not kept:
        raise UserError(f"No column of {file.stem} has that ratio. It has {', '.join(benchmark.tasks)}.")
    return {
        name: {key: value for key, value in suite["columns"][name].items() if key not in TASK_KEYS}
        for name in kept
    }


def _with_siblings(cells: list[Cell]) -> list[Cell]:
    """Tell each cell of the others that differ from it only in their plug-ins."""
    starts, groups = [sharing_key(cell.config) for cell in cells], defaultdict(list)
    for cell, start in zip(cells, starts, strict=True):
        groups[start].append((cell.config, cell.path))
    siblings = {
        start: tuple(sorted(group, key=lambda member: member[1]))
        for start, group in groups.items()
        if start and len(group) > 1
    }
    return [
        replace(cell, siblings=siblings.get(start or "", ()))
        for cell, start in zip(cells, starts, strict=True)
    ]


def _laid_over(suite: Config, part: Mapping[str, Any]) -> Config:
    both = [
        key
        for key in ("options", "grid")
        if isinstance(suite.get(key), dict) and isinstance(part.get(key), dict)
    ]
    return {**suite, **part} | {key: suite[key] | part[key] for key in both}


def _told_apart(cells: list[Cell]) -> list[Cell]:
    """Add to a label that several cells share the settings in which they differ."""
    alike = defaultdict(list)
    for cell in cells:
        alike[cell.label].append(cell)
    extras: dict[Path, str] = {}
    for group in alike.values():
        differences = distinctions([flatten(cell.config) for cell in group])
        extras |= {cell.path: f" [{text}]" for cell, text in zip(group, differences, strict=True) if text}
    return [replace(cell, label=cell.label + extras.get(cell.path, "")) for cell in cells]


def _cells(part: Part, beside: Path, flags: Overrides) -> Iterator[Cell]:
    sources = part.config if isinstance(part.config, list) else [part.config]
    axes = {"data.imbalance_ratio": part.ratios, **(part.grid or {}), "seed": part.seeds}
    grid = {key: values for key, values in axes.items() if values is not None}
    if any(key.startswith("runtime") for key in grid):
        raise UserError(
            "`runtime` does not tell runs apart, so it cannot be in `grid`. Sweep into two folders."
        )
    if part.select and (apart := [key for key in grid if key.startswith(_OF_THE_PROTOCOL)]):
        raise UserError(
            f"`select` cannot choose `{apart[0]}`: each of its values is another protocol, with a table of "
            "its own. Take it out of `grid`."
        )
    for source, values, method, plugins in itertools.product(
        sources, itertools.product(*grid.values()), part.methods or [None], part.plugins or [...]
    ):
        frozen = method == FROZEN and FROZEN not in entries(METHODS)
        untrained = frozen or method == UNTRAINED
        varied = dict(zip(grid, values, strict=True))
        options: Config = {} if plugins is ... else {"plugins": _plugins(plugins)}
        options |= _from(beside, (part.options or {}) | varied) | dict(flags.options)
        options |= {"runtime.knn_every": 0} if part.select else {}  # the monitor scores the test set
        if isinstance(source, Mapping):
            source = _from(beside, source)
        elif isinstance(source, str) and (beside / source).is_file():
            source = beside / source
        cleared = [] if plugins is ... else ["none"]
        resolved = _resolved(
            source, replace(flags, method=None if untrained else method, plugins=cleared), options
        )
        config = without_training(resolved.config) if untrained else resolved.config
        model = _model_name(config) if frozen else None
        config["name"] = _name(config, model)
        protocols = part.protocols if frozen and part.protocols else [DEFAULT, *(part.protocols or [])]
        evaluations = [_evaluation(entry, config) for entry in protocols]
        flat = flatten(config)  # a flag may have overruled the grid
        shown = {key: flat.get(key, value) for key, value in varied.items() if _applies(key, config)}
        if part.select and not config["data"].get("validation"):
            raise UserError(
                "`select` needs a validation part. Add options={'data.validation': 0.2} to the suite."
            )
        label = _label(config, shown, model)
        yield Cell(
            config, Path(), evaluations, label, revisions(config), selecting=part.select, given=resolved.given
        )


def _from(folder: Path, keys: Mapping[str, Any]) -> Config:
    """Look for the recipe file that `keys` names in the suite's `folder`."""
    return {key: recipe_from([folder], value) if key == "recipe" else value for key, value in keys.items()}


def _resolved(source: Any, flags: Overrides, options: Config) -> Resolved:
    """Resolve a cell. A key like `plugins.s2la.tau` never adds its plug-in, so baselines stay baselines."""
    others = {key: value for key, value in options.items() if _plugin_of(key) is None}
    resolved = load_resolved(source, replace(flags, options=others))
    kept = {key: value for key, value in options.items() if _applies(key, resolved.config)}
    return resolved if kept == others else load_resolved(source, replace(flags, options=kept))


def _plugin_of(key: str) -> str | None:
    section, *rest = key.split(".")
    if section != "plugins" or len(rest) < 2:
        return None
    lookup(PLUGINS, rest[0])
    return rest[0]


def _applies(key: str, config: Config) -> bool:
    return _plugin_of(key) in (None, *config["plugins"])


def _plugins(entry: Any) -> Config:
    """One value of the `plugins` axis, as a section that replaces the config's."""
    if isinstance(entry, Mapping):
        return dict(entry)
    names = entry.split("+") if isinstance(entry, str) else entry or []
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise UserError(f"A suite's `plugins` cannot hold {entry!r}. Write them like ['none', 's2la'].")
    return {name: {} for name in names if name != "none"}


def _evaluation(entry: str | Mapping[str, Any], config: Config) -> CellEvaluation:
    given = {"protocol": entry} if isinstance(entry, str) else entry
    asked = ProtocolEntry(**complete(ProtocolEntry, given, "protocols"))
    if asked.protocol == "gap":
        raise UserError("A suite needs no gap protocol: `leaderboard --metric gap` pairs its balanced cells.")
    request = Request(asked.protocol, asked.target, asked.target_root, True, asked.target_options)
    request.transfer_section()
    options = {"data": config["data"], "runtime": config["runtime"]} | (asked.options or {})
    return CellEvaluation(request, changed_sections(config, Overrides(options=options)))


def _model_name(config: Config) -> str:
    if not starts_from_weights(config):
        raise UserError(
            f"`{FROZEN}` evaluates a config's starting weights, and this one has none. Set "
            f"`backbone.pretrained` or `backbone.checkpoint` in the suite's `options`, or use `{UNTRAINED}`."
        )
    return model_name(config["backbone"])


def _name(config: Config, model: str | None) -> str:
    """Name a cell's run. A frozen model has one name at every ratio, since tables call its row so."""
    ratio = None if model else config["data"].get("imbalance_ratio")
    words = [model or config["method"]["type"], *config["plugins"], recipe_name(config["recipe"])]
    words += [f"r{ratio:g}"] if ratio else []
    return re.sub(r"[^\w.+-]", "_", "_".join(words))


def _label(config: Config, varied: Config, model: str | None) -> str:
    values = [
        f"{key}={value if isinstance(value, str) else canonical(value)}"
        for key, value in varied.items()
        if key != "seed" and not (key == "recipe" and is_recipe_file(value))
    ]
    name = model or row_name(config["method"], config["plugins"])
    return ", ".join([f"{name} on {recipe_name(config['recipe'])}", *values, f"seed {config['seed']}"])
