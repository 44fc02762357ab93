"""Running an evaluation protocol on a target, and keeping the record."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmengine.runner import set_random_seed

from ltssl.augment import Augment
from ltssl.config import Config, data_section
from ltssl.data import Splits
from ltssl.device import joined, on_first_rank, place
from ltssl.device.environment import environment
from ltssl.engine.building import load_splits
from ltssl.engine.folder import RunFolder
from ltssl.engine.targets import Target
from ltssl.errors import UserError, unknown
from ltssl.evaluation import PROTOCOLS, Embedder, Measurement, Subject
from ltssl.evaluation.protocols import unlabelled
from ltssl.logs import log
from ltssl.registry import DATASETS, entries
from ltssl.results import Record, make_record, read_record, write_record
from ltssl.results.nested import digest
from ltssl.results.scrub import scrub


@dataclass(frozen=True)
class Request:
    """`to` is the data set or folder of a transfer. With `reuse`, a stored record is not measured again."""

    protocol: str = "probe"
    to: str | Path | None = None
    to_root: str | Path | None = None
    reuse: bool = False

    def __post_init__(self) -> None:
        if self.protocol not in PROTOCOLS:
            raise unknown("protocol", self.protocol, [*PROTOCOLS, "gap"])
        if self.protocol == "transfer" and self.to is None:
            raise UserError(
                "A transfer needs --target: a data set such as cub200, or a folder of class folders."
            )
        if self.protocol != "transfer" and self.to is not None:
            raise UserError("--target names the data of a transfer. Pass --protocol transfer with it.")

    def transfer_section(self) -> Config | None:
        if self.to is None:
            return None
        if str(self.to) in entries(DATASETS):
            return data_section({"type": str(self.to)}, self.to_root)
        if not Path(self.to).expanduser().is_dir():
            raise unknown("data set or folder", str(self.to), entries(DATASETS))
        return data_section({"type": "folder"}, self.to)


def record_path(folder: RunFolder, shared: Config, own: Config | None, request: Request) -> Path:
    """`result.json` for the probe that the run's `own` config asks for. Any other gets a name of its own."""
    asked = _asked(shared)
    if request.protocol == "probe" and own and asked == _asked(own):
        return folder.result
    name, to = request.protocol, request.transfer_section()
    if to is not None:
        name += f"-{to['type']}"
        asked["to"] = to if to["type"] == "folder" else scrub(to)
    return folder.evaluations / f"{name}-{digest(asked)[:6]}.json"


def _asked(config: Config) -> Config:
    return {key: config[key] for key in ("data", "backbone", "augment", "evaluation", "seed")}


def evaluate_target(
    target: Target, request: Request, load: Callable[[Mapping[str, Any]], Splits] = load_splits
) -> Record:
    """Measure `target` and write the record. A run's `result.json` is written once, and never replaced."""
    config, own = target.config, target.run and target.run["shared_config"]
    path = record_path(target.folder, target.shared_config, own, request)
    with joined(config["runtime"]["device"]):
        if request.reuse and on_first_rank(path.exists):
            return read_record(path)
        to = request.transfer_section()
        # A run is transferred without its training images, which may be far away.
        splits = load(to if to and target.run else config["data"])
        data = target.run["data"] if to and target.run else _described(splits, target)
        splits = load(to) if to and not target.run else splits
        placement = place(config["runtime"], training=False)
        placement.move(target.backbone)
        embed = Embedder(Augment(**config["augment"]), placement)
        nothing = splits.test is None and path == target.folder.result
        log.info(
            "The images have no labels to evaluate with." if nothing else f"Evaluating: {request.protocol}"
        )
        set_random_seed(config["seed"])
        started = time.perf_counter()
        subject = Subject(target.backbone, splits, embed, config["evaluation"], config["seed"])
        found = (unlabelled if nothing else PROTOCOLS[request.protocol])(subject)
        seconds = time.perf_counter() - started
        return on_first_rank(lambda: _keep(target, found, data, seconds, environment(placement), path))


def _described(splits: Splits, target: Target) -> dict[str, Any]:
    data = splits.describe()
    if target.run and data["fingerprints"]["train"] != target.run["data"]["fingerprints"]["train"]:
        raise UserError(
            f"These are not the images that {target.folder.path} trained on. Check --data-root and the "
            "`data` keys. To evaluate on other data, name the checkpoint file and pass --config."
        )
    return data


def _keep(
    target: Target,
    found: Measurement,
    data: dict[str, Any],
    seconds: float,
    machine: dict[str, Any],
    path: Path,
) -> Record:
    run = target.run or {}
    last = run["history"][-1] if run and found.evaluator["name"] == "probe" else {}
    # A plug-in's bins come after the method's own, and so win.
    nmis = [None, *(value for key, value in last.items() if key.endswith("/nmi"))]
    record = make_record(
        config=target.shared_config | ({"runtime": run["shared_config"]["runtime"]} if run else {}),
        revisions=target.revisions,
        uses_labels=target.uses_labels,
        data=data,
        evaluator=found.evaluator,
        metrics=found.metrics | {"geometric_nmi": nmis[-1]},
        time={"train_seconds": run.get("seconds"), "evaluate_seconds": seconds},
        environment=run.get("environment", machine),
    )
    own = path == target.folder.result
    if not (own and path.exists()):
        with target.folder.writing():
            if own:
                target.folder.write_embedding(found.embedding)
            write_record(record, path)
        log.info(f"Wrote {path}")
    return record
