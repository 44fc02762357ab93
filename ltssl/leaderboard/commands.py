"""The command that reproduces a score."""

import os
import shlex
from pathlib import Path

from ltssl.catalog import shared_records
from ltssl.formats.record import Record
from ltssl.leaderboard.placing import is_frozen
from ltssl.leaderboard.statistics import Runs

# A record holds no path of the user's. In their place, the shell stops and asks for a variable.
_IMAGES, _WEIGHTS = '"${IMAGES:?the folder of images}"', '"${WEIGHTS:?the file of weights}"'
_TARGET = '"${TARGET:?the folder of target images}"'


def to_repeat(runs: Runs) -> str:
    """Write the command that makes the first of the records again. A difference of two runs has none."""
    record, evaluator, file = runs.first, runs.first["evaluator"], runs.results[0].file
    if file is None or runs.metric.is_difference:
        return ""
    imports = _imports(record)
    asked = "" if evaluator["name"] in ("probe", "none") else f" --protocol {shlex.quote(evaluator['name'])}"
    if target := evaluator.get("target", {}).get("name"):
        asked += f" --target {_TARGET if target.startswith('folder:') else shlex.quote(target)}"
    source = _shown(file)
    if record["config"]["data"]["type"] == "folder":
        config = file.with_name("config.py")  # a run's own says where its images are
        source = _shown(config) if config.is_file() else f"{source} --data-root {_IMAGES}"
    if is_frozen(record):
        return f"ltssl evaluate {_weights(record)} --config {source}{asked}{imports}"
    if record["config"]["backbone"].get("checkpoint"):
        source += f" --pretrained {_WEIGHTS}"
    folder = f"work_dirs/{record['hashes']['protocol'][:6]}-{record['hashes']['recipe'][:6]}"
    train = f"ltssl train {source} --work-dir {folder}{imports}"
    return f"{train} && ltssl evaluate {folder}{asked}{imports}" if asked else train


def packages(record: Record) -> list[str]:
    """Name the installed packages, with their versions, whose components a record used."""
    used = record["environment"].get("components", {}).values()
    return sorted({f"{one['package']} {one['version']}" for one in used if "package" in one})


def _imports(record: Record) -> str:
    used = record["environment"].get("components", {}).values()
    modules = sorted({shlex.quote(one["import"]) for one in used if "import" in one})
    if record.get("code") and not used:  # records of earlier releases do not name their modules
        modules = ['"${MODULE:?the file of your components}"']
    return f" --custom-imports {' '.join(modules)}" if modules else ""


def _weights(record: Record) -> str:
    backbone = record["config"]["backbone"]
    if backbone.get("checkpoint"):
        return _WEIGHTS
    return shlex.quote(backbone["name"]) if backbone.get("pretrained") else "untrained"


def _shown(file: Path) -> str:
    """Write a path from the current folder, or from home if that hides its name. A shared record has none."""
    file = file.absolute()
    if (shared_records() / file.name).is_file():
        return shlex.quote(file.name)
    if file.is_relative_to(Path.home()) and not Path.cwd().is_relative_to(Path.home()):
        return f"~/{shlex.quote(str(file.relative_to(Path.home())))}"
    return shlex.quote(os.path.relpath(file))
