"""Running an evaluation protocol on a target, and keeping the record."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mmengine.runner import set_random_seed

from ltssl.augment import Augment
from ltssl.data import Splits
from ltssl.device import joined, on_first_rank, place
from ltssl.device.cards import explaining_memory
from ltssl.device.environment import environment
from ltssl.engine.building import load_splits, suited
from ltssl.engine.request import Request, record_path
from ltssl.engine.targets import Target
from ltssl.errors import UserError
from ltssl.evaluation import PROTOCOLS, Embedder, Measurement, Subject
from ltssl.evaluation.protocols import unlabelled
from ltssl.logs import log
from ltssl.results import Record, make_record, read_record, write_record


@explaining_memory(
    "For fine-tuning or transfer, pass --cfg-options runtime.activation_checkpointing=True, or lower "
    "`evaluation.finetune.batch_size` or `evaluation.transfer.batch_size`. For the probe, try "
    "`runtime.graph=False`, `runtime.knn_engine=faiss` or `runtime.device=cpu`."
)
def evaluate_target(
    target: Target, request: Request, load: Callable[[Mapping[str, Any]], Splits] = load_splits
) -> Record:
    """Measure `target` and write the record. A run's `result.json` is written once, and never replaced."""
    config = target.config
    path = record_path(target.folder, target.shared_config, config["data"], target.own, request)
    with joined(config["runtime"]["device"], config["runtime"].get("cpu_fallback", False)):
        if request.reuse and on_first_rank(path.exists):
            return read_record(path)
        splits = request.transfer_splits(load)
        if splits and target.run:  # a run is transferred without its training images, which may be far away
            data = target.run["data"]
        else:
            own = load(config["data"])
            splits, data = splits or own, _described(own, target)
        placement = suited(
            place(config["runtime"], training=False), target.backbone, config["augment"]["size"]
        )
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
    # The same settings can meet other images, as when files were added to a test folder.
    other_images = own and data["fingerprints"] != run["data"]["fingerprints"]
    if other_images or (not own and path.exists() and read_record(path)["hashes"] != record["hashes"]):
        own, path = False, target.folder.path_by_hashes(record)
    if not (own and path.exists()):
        with target.folder.writing():
            if own:
                target.folder.write_embedding(found.embedding)
            write_record(record, path)
        log.info(f"Wrote {path}")
    return record
