"""A folder's index, which lists its evaluations in the order in which they were last made."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ltssl.errors import UserError, some
from ltssl.formats import schema
from ltssl.formats.documents import check_document, read_json, write_document
from ltssl.formats.loading import Warn, find, no_records
from ltssl.formats.nested import plain
from ltssl.formats.record import Record, read_record
from ltssl.formats.upgrade import header

INDEX = "evaluations.index"  # not .json, which a user's scripts take for a record


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A stored record, the `data` section with local paths that it was measured on, and its `manifest`.

    Earlier releases kept no index, so their evaluations have no `section`.
    """

    record: Record
    file: Path
    section: dict[str, Any] | None = None
    manifest: Path | None = None

    @property
    def data(self) -> dict[str, Any]:
        """The description of the images that were tested."""
        return self.record["evaluator"].get("target") or self.record["data"]

    @property
    def root(self) -> str | None:
        return (self.section or {}).get("root")


def home_of(file: Path) -> Path:
    """The folder of the run or model that the record in `file` belongs to."""
    in_subfolder = file.absolute().parent.name == "evaluations" and file.name != "result.json"
    return file.absolute().parents[1] if in_subfolder else file.absolute().parent


def read_index(home: Path) -> dict[str, dict[str, Any]]:
    """The entry of each evaluation, by the path of its record from `home`. The last comes last."""
    if not (path := home / INDEX).exists():
        return {}
    entries = check_document(read_json(path), path, "index", schema.Index)["evaluations"]
    return {entry["record"]: entry for entry in entries}


def add_to_index(home: Path, file: Path, section: Mapping[str, Any], manifest: str | None) -> None:
    """Make the record in `file` the last evaluation of `home`."""
    index, name = read_index(home), file.relative_to(home).as_posix()
    index.pop(name, None)
    entries = [*index.values(), {"record": name, "data": plain(section), "manifest": manifest}]
    write_document({**header("index"), "evaluations": entries}, home / INDEX)


def evaluations_in(path: Path, warn: Warn) -> list[Evaluation]:
    """The evaluations of one folder from first to last, or that of one record's file.

    Those that no index lists come first, by the time of their files. A run's starting weights are left out.
    """
    found = find(path, warn)
    if not found.records:
        raise no_records(path)
    trained = [record for record in found.records if record["config"]["epochs"]]
    records = {found.files[id(record)]: record for record in trained or found.records}
    home, *others = {home_of(file) for file in records}
    if others:
        listed = some(sorted(shlex.quote(str(file)) for file in records))
        raise UserError(
            f"{path} holds {len(records)} evaluations. Name one run's folder or one file: {listed}"
        )
    files, index = {file.absolute().relative_to(home).as_posix(): file for file in records}, read_index(home)
    present = [home / name for name in index if (home / name).exists()]
    if path.is_dir() and present:
        read_record(present[-1])  # if the last is damaged, an earlier one must not stand in for it
    unlisted = sorted(files.keys() - index.keys(), key=lambda name: (files[name].stat().st_mtime_ns, name))
    evaluations = [Evaluation(records[files[name]], files[name]) for name in unlisted]
    for name, entry in index.items():
        if file := files.get(name):
            manifest = home / entry["manifest"] if entry.get("manifest") else None
            evaluations.append(Evaluation(records[file], file, entry["data"], manifest))
    return evaluations


def last_of(
    evaluations: Sequence[Evaluation], fitting: list[Evaluation], needs: Callable[[Evaluation], bool]
) -> Evaluation:
    """The last of a folder's `evaluations` among the `fitting` ones, with what the caller `needs` if any has.

    It asks the user to choose if they are of several data sets, or if the labels have changed since.
    """
    able = list(filter(needs, fitting)) or fitting
    if all(it.section is None for it in fitting):
        fitting = able = _default_ones(able)
    data_sets = [alike for alike in _by_data_set(evaluations) if set(alike) & set(fitting)]
    last, *others = (max(alike, key=lambda it: (it in able, it in fitting)) for alike in data_sets)
    if others:
        choices = "".join(
            f"\n  {shlex.quote(str(it.file))} on {it.root or it.data['name']}" for it in (last, *others)
        )
        raise UserError(
            f"{home_of(last.file)} holds evaluations on {len(others) + 1} data sets. Name one:{choices}"
        )
    latest = data_sets[0][0]
    changed = any(latest.data[key] != last.data[key] for key in ("fingerprints", "class_names"))
    if changed and latest.section and latest.section["type"] == "folder":
        raise UserError(
            f"The last evaluation, {latest.file}, lacks what this needs, and the one that has it used other "
            f"images or labels. Evaluate again, or name one record: {shlex.quote(str(last.file))}"
        )
    return last


def _default_ones(evaluations: list[Evaluation]) -> list[Evaluation]:
    """What earlier releases chose from: a run's own result and its repeats, or else the default protocol."""

    def settings(it: Evaluation) -> dict[str, Any]:
        return it.record["config"] | {"runtime": None}

    probes = [it for it in evaluations if it.record["evaluator"]["name"] == "probe"]
    own = [settings(it) for it in probes if it.file.name == "result.json"]
    return [it for it in probes if settings(it) in own] or probes or evaluations


def _by_data_set(evaluations: Sequence[Evaluation]) -> list[list[Evaluation]]:
    """The evaluations of each data set, with the last one first."""
    data_sets: list[list[Evaluation]] = []
    for it in reversed(evaluations):
        known = next((alike for alike in data_sets if any(_same_data(it, other) for other in alike)), None)
        if known:
            known.append(it)
        else:
            data_sets.append([it])
    return data_sets


def _same_data(first: Evaluation, second: Evaluation) -> bool:
    """Whether two entries are of one data set: the same images, or the same place and a shared class."""

    def images(it: Evaluation) -> set[str]:
        return {it.data["fingerprints"]["train"], it.data.get("reading", {}).get("train_images")} - {None}

    if images(first) & images(second):
        return True
    if first.root and second.root:
        same_place = Path(first.root).resolve() == Path(second.root).resolve()
    else:
        same_place = first.data["name"] == second.data["name"]
    return same_place and not set(first.data["class_names"]).isdisjoint(second.data["class_names"])
