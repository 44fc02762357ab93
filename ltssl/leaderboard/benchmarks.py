"""Named benchmarks: what a suite file declares, and whether a run fits it."""

import runpy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import reduce
from pathlib import Path
from typing import Any

from ltssl.arguments import complete
from ltssl.catalog import built_in
from ltssl.errors import UserError, unknown
from ltssl.formats.nested import canonical, plain
from ltssl.formats.record import Record

_OF_TRAINING = ("epochs", "batch_size")  # a model that is evaluated as it is has spent no budget


@dataclass(frozen=True, kw_only=True)
class Task:
    """One column of a benchmark. `fixed` has the dotted keys whose values a run must share to count.

    They are config keys, or the fingerprints `images.train`, `images.probe` and `images.test`.
    """

    title: str
    metric: str
    fixed: dict[str, Any]

    @property
    def ratio(self) -> float | None:
        return self.fixed.get("data.imbalance_ratio")

    def departures(self, config: Mapping[str, Any]) -> list[str]:
        """List the fixed keys in which a config differs. Its images count only if it has `images`."""
        found = []
        for key, wanted in self.fixed.items():
            if key in _OF_TRAINING and not config["epochs"]:
                continue
            if key.startswith("images.") and "images" not in config:
                continue
            value = reduce(lambda part, name: (part or {}).get(name), key.split("."), config)
            if canonical(plain(value)) != canonical(wanted):
                found.append(f"{key} is {value}, not {wanted}")
        return found


def settings_of(record: Record) -> dict[str, Any]:
    """Return what `Task.departures` reads of a record: its config, as it was evaluated, and its images."""
    evaluator = record["evaluator"]
    images = (evaluator.get("target") or record["data"])["fingerprints"]
    return record["config"] | {"evaluation": evaluator["settings"], "images": images}


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """The keys of a suite's `benchmark`. Its `metric` and `fixed` hold for every column."""

    version: int
    title: str
    question: str
    rules: str = ""  # what an entry may change, in a sentence
    metric: str = "linear"
    fixed: dict[str, Any] = field(default_factory=dict)
    allow_labels: bool = False  # rank entries that have seen labels too
    published: tuple[str, int | str] | None = None  # the name of a paper, and its table to show


@dataclass(frozen=True, kw_only=True)
class Benchmark(Declaration):
    """`file` is how a command names it: a built-in's name, or the path that the user gave."""

    name: str
    file: str
    tasks: dict[str, Task]

    def only(self, columns: Sequence[str]) -> "Benchmark":
        """Keep the named columns, or all if none is named."""
        for name in set(columns) - self.tasks.keys():
            raise unknown(f"column of {self.name}:", name, self.tasks)
        kept = {name: task for name, task in self.tasks.items() if name in columns}
        return replace(self, tasks=kept or self.tasks)

    def misfit(self, config: Mapping[str, Any]) -> str:
        """Say how a config departs from the nearest column. The text is empty if it fits."""
        return "; ".join(min((task.departures(config) for task in self.tasks.values()), key=len))


TASK_KEYS = tuple(item.name for item in fields(Task))


def benchmark_of(suite: Mapping[str, Any], file: str | Path) -> Benchmark | None:
    """Read the keys `benchmark` and `columns` of a suite, if it has them."""
    if "benchmark" not in suite:
        return None
    given = {"fixed": {}} | suite["benchmark"] if isinstance(suite["benchmark"], dict) else suite["benchmark"]
    declared, columns = complete(Declaration, given, "benchmark"), suite.get("columns")
    if not (columns and isinstance(columns, dict) and all(isinstance(it, dict) for it in columns.values())):
        raise UserError(f"The benchmark {file} needs `columns`: a dict of dicts, each with keys of a suite.")
    tasks = {}
    for name, column in columns.items():
        own = {key: value for key, value in column.items() if key in TASK_KEYS}
        own = complete(Task, {"title": name, "metric": declared["metric"], "fixed": {}} | own, "columns")
        tasks[name] = Task(**own | {"fixed": declared["fixed"] | own["fixed"]})
    return Benchmark(**declared, name=Path(file).stem, file=str(file), tasks=tasks)


def _read(path: Path, file: str) -> Benchmark | None:
    try:
        suite = runpy.run_path(str(path))
    except Exception as error:  # a suite is Python, and can fail in any way
        raise UserError(f"Cannot read the benchmark {path}: {type(error).__name__}: {error}") from None
    return benchmark_of(suite, file)


def built_in_benchmarks() -> dict[str, Benchmark]:
    """Return them by name, with those that repeat a paper's table last."""
    found = filter(None, (_read(path, name) for name, path in built_in("suite").items()))
    return {one.name: one for one in sorted(found, key=lambda one: one.published is not None)}


def read_benchmark(given: str) -> Benchmark:
    """Find a benchmark by a built-in's name, or by the path of a user's suite."""
    if (path := Path(given).expanduser()).is_file():
        if found := _read(path, given):
            return found
        raise UserError(f"{given} is a suite and no benchmark. Give it the keys `benchmark` and `columns`.")
    if given not in (known := built_in_benchmarks()):
        raise unknown("benchmark", given, known)
    return known[given]
