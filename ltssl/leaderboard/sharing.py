"""Checking records, and copying them into the shared folder."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ltssl.errors import UserError
from ltssl.formats.accuracy import accuracy_summary, summary_of_classes
from ltssl.formats.documents import read_json
from ltssl.formats.loading import Paths, as_paths, files_under, find, no_records
from ltssl.formats.metrics import accuracies
from ltssl.formats.nested import digest
from ltssl.formats.predictions import Predictions, predictions_path, read_predictions, write_predictions
from ltssl.formats.record import Record, read_record, record_name, write_record
from ltssl.leaderboard.benchmarks import built_in_benchmarks
from ltssl.leaderboard.names import run_name, tested_data
from ltssl.leaderboard.placing import grouped, is_frozen

FOLDER = Path("benchmarks/results")


def _refuse(problem: str) -> None:
    raise UserError(f"{problem} Nothing was shared.")


def share(paths: Paths, folder: Path = FOLDER) -> list[Path]:
    """Copy every record under `paths` into `folder`, or none if one is bad. Returns the new files."""
    paths = as_paths(paths)
    found = find(paths, warn=_refuse)
    if not found.records:
        raise no_records(paths)
    for problem in _misfits(found.records):
        _refuse(problem)
    benchmarks = built_in_benchmarks().values()
    results = set(map(_result, find(folder if folder.is_dir() else [], lambda _: None).records))
    new = {}
    for record in found.records:
        file = found.files[id(record)]
        stored = read_json(file)  # as written, in any version
        path = folder / record_name(stored)
        if path.exists() or (is_frozen(record) and _result(record) in results):  # each run holds its start
            continue
        results.add(_result(record))
        try:
            predictions = rescored(read_record(file), file)
        except UserError as error:
            _refuse(str(error))
        for benchmark in benchmarks:
            if predictions is None and benchmark.columns_of(record):
                _refuse(
                    f"{file} would enter {benchmark.name}, and has no predictions. Evaluate the run again."
                )
        new[path] = stored, predictions
    for path, (stored, predictions) in new.items():
        write_record(stored, path)
        if predictions:  # the names of a user's files stay private
            write_predictions(replace(predictions, names=None), read_record(path), path)
    return list(new)


def _result(record: Record) -> str:
    return digest([record["hashes"], record["config"]["seed"], record["metrics"]])


def _misfits(records: Sequence[Record]) -> Iterator[str]:
    """Find the runs that were entered in a benchmark, and of which no evaluation fits it."""

    def run(record: Record) -> str:
        return digest([record["config"] | {"evaluation": None}, record["data"]["fingerprints"]["train"]])

    known = built_in_benchmarks()
    for own in grouped(records, run).values():
        benchmark = known.get(own[0]["config"].get("runtime", {}).get("benchmark"))
        if benchmark and (why := benchmark.misfit(own)):
            yield f"{run_name(own[0])} does not fit {benchmark.name}: {why}."


def rescored(record: Record, file: Path) -> Predictions | None:
    """Return a record's predictions, if it has any, after checking each accuracy against them.

    An accuracy without predictions is checked against its own figures by class.
    """
    test, data = read_predictions(record, file), tested_data(record)
    if test is None and predictions_path(file).is_file():
        raise UserError(f"{file} disagrees with its predictions. Restore it, or evaluate the run again.")
    for name, summary in accuracies(record).items():
        if test and name in test.predicted:
            again = accuracy_summary(
                test.predicted[name], test.labels, len(summary["per_class"]), data["groups"]
            )
        elif name.startswith("own.") or "budget" in summary:  # its figures need not be means of its classes
            continue
        else:
            again = summary_of_classes(summary["per_class"], data["groups"])
        for key in sorted(again.keys() & summary.keys()):
            if not _agree(summary[key], again[key]):
                found = "" if key == "per_class" else f" It says {summary[key]}, and they give {again[key]}."
                source = "predictions" if test and name in test.predicted else "figures by class"
                raise UserError(f"{file}: {name}.{key} disagrees with the record's {source}.{found}")
    return test


def _agree(said: object, found: object) -> bool:
    if isinstance(said, list) and isinstance(found, list):
        return len(said) == len(found) and all(map(_agree, said, found))
    if isinstance(said, int | float) and isinstance(found, int | float):
        return math.isclose(said, found, abs_tol=1e-6)
    return said == found


def problems_in(folder: Path) -> Iterator[str]:
    """Say all that is wrong with the shared records."""
    for file in files_under(folder, "*.json"):
        try:
            record = read_record(file)
            if file != folder / (name := record_name(read_json(file))):
                yield (
                    f"{file} was edited, renamed or moved: its content belongs in {folder / name}. "
                    "Remove it and share the run again."
                )
            rescored(record, file)
        except UserError as error:
            yield str(error)
