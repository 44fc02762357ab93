"""Named benchmarks: what a suite file declares, and whether a run fits it."""

import runpy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import reduce
from pathlib import Path
from typing import Any

from ltssl.arguments import complete
from ltssl.catalog import built_in
from ltssl.errors import UserError, unknown
from ltssl.formats.nested import plain
from ltssl.formats.record import Record
from ltssl.leaderboard.metrics import Measure, metrics_of
from ltssl.leaderboard.names import tested_data
from ltssl.leaderboard.placing import is_frozen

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

    def departures(self, record: Record) -> Iterator[str]:
        """Name the fixed keys in which a record's config, evaluation or images differ."""
        config = record["config"] | {"evaluation": record["evaluator"]["settings"]}
        config["images"] = tested_data(record)["fingerprints"]
        for key, wanted in self.fixed.items():
            if key in _OF_TRAINING and is_frozen(record):
                continue
            value = reduce(lambda part, name: (part or {}).get(name), key.split("."), config)
            if value != wanted:
                yield f"{key} is {value}, not {wanted}"

    def measure(self, record: Record) -> Measure | None:
        """Find the record's accuracy that this column shows, which may be of a user's protocol."""
        known = (one for one in metrics_of([record]) if one.of_test_images)
        return next((one for one in known if one.key in (self.metric, f"own.{self.metric}")), None)


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """The keys of a suite's `benchmark`. Its `metric` and `fixed` hold for every column."""

    version: int
    title: str
    question: str
    rules: str = ""  # what an entry may change, in a sentence
    metric: str = "linear"
    fixed: dict[str, Any]
    allow_labels: bool = False  # rank entries that have seen labels too
    published: tuple[str, int | str] | None = None  # the name of a paper, and its table to show


@dataclass(frozen=True, kw_only=True)
class Benchmark(Declaration):
    name: str
    tasks: dict[str, Task]

    def only(self, columns: Sequence[str]) -> "Benchmark":
        """Keep the named columns, or all if none is named."""
        for name in set(columns) - self.tasks.keys():
            raise unknown(f"column of {self.name}:", name, self.tasks)
        kept = {name: task for name, task in self.tasks.items() if name in columns}
        return replace(self, tasks=kept or self.tasks)

    def columns_of(self, record: Record) -> list[str]:
        """Name the columns in which a record counts."""
        return [
            key
            for key, task in self.tasks.items()
            if not any(task.departures(record)) and task.measure(record)
        ]

    def misfit(self, records: Sequence[Record]) -> str:
        """Say how a run's records depart from the nearest column. The text is empty if one of them fits."""
        if not records or any(map(self.columns_of, records)):
            return ""
        each = (list(task.departures(record)) for task in self.tasks.values() for record in records)
        nearest = min(each, key=len)
        return "; ".join(nearest) or "it lacks the benchmark's metric"


TASK_KEYS = tuple(item.name for item in fields(Task))


def benchmark_of(suite: Mapping[str, Any], file: Path) -> Benchmark | None:
    """Read the keys `benchmark` and `columns` of a suite, if it has them."""
    if "benchmark" not in suite:
        return None
    declared, columns = complete(Declaration, suite["benchmark"], "benchmark"), suite.get("columns")
    if not (columns and isinstance(columns, dict) and all(isinstance(it, dict) for it in columns.values())):
        raise UserError(f"The benchmark {file} needs `columns`: a dict of dicts, each with keys of a suite.")
    tasks = {}
    for name, column in columns.items():
        own = {key: value for key, value in column.items() if key in TASK_KEYS}
        own = complete(Task, {"title": name, "metric": declared["metric"], "fixed": {}} | own, "columns")
        tasks[name] = Task(**own | {"fixed": plain(declared["fixed"] | own["fixed"])})
    return Benchmark(**declared, name=file.stem, tasks=tasks)


def _read(path: Path) -> Benchmark | None:
    try:
        suite = runpy.run_path(str(path))
    except Exception as error:  # a suite is Python, and can fail in any way
        raise UserError(f"Cannot read the benchmark {path}: {type(error).__name__}: {error}") from None
    return benchmark_of(suite, path)


def built_in_benchmarks() -> dict[str, Benchmark]:
    """Return them by name, with those that repeat a paper's table last."""
    found = filter(None, map(_read, built_in("suite").values()))
    return {one.name: one for one in sorted(found, key=lambda one: one.published is not None)}


def read_benchmark(given: str) -> Benchmark:
    """Find a benchmark by a built-in's name, or by the path of a user's suite."""
    if (path := Path(given).expanduser()).is_file():
        if found := _read(path):
            return found
        raise UserError(f"{given} is a suite and no benchmark. Give it the keys `benchmark` and `columns`.")
    if (given := given.removesuffix(".py")) not in (known := built_in_benchmarks()):
        raise unknown("benchmark", given, known)
    return known[given]
