"""Running an evaluation protocol on a backbone, and keeping the record."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mmengine.runner import set_random_seed
from torch import nn

from ltssl.augment import Augment
from ltssl.config.shared import shared
from ltssl.data import Splits
from ltssl.device import joined, on_first_rank, place
from ltssl.device.cards import explaining_memory
from ltssl.device.environment import environment
from ltssl.engine.building import load_splits, suited
from ltssl.errors import UserError
from ltssl.evaluation import PROTOCOLS, Embedder, Measurement, Subject
from ltssl.evaluation.protocols import unlabelled
from ltssl.logs import log
from ltssl.results import Record, make_record, read_record, write_record
from ltssl.runs.evaluation_request import Request
from ltssl.runs.run import Run


@explaining_memory(
    "For fine-tuning or transfer, pass --cfg-options runtime.activation_checkpointing=True, or lower "
    "`evaluation.finetune.batch_size` or `evaluation.transfer.batch_size`. For the probe, try "
    "`runtime.graph=False`, `runtime.knn_engine=faiss` or `runtime.device=cpu`."
)
def evaluate_run(
    run: Run, backbone: nn.Module, request: Request, load: Callable[[Mapping[str, Any]], Splits] = load_splits
) -> Record:
    """Measure `backbone` and write the record. A run's `result.json` is written once, and never replaced."""
    config, path = run.config, run.record_path(request)
    with joined(config["runtime"]["device"], config["runtime"].get("cpu_fallback", False)):
        if request.reuse and on_first_rank(path.exists):
            return read_record(path)
        splits = request.transfer_splits(load)
        if splits and run.training:  # a run is transferred without its training images, which may be far away
            data = run.training["data"]
        else:
            own = load(config["data"])
            splits, data = splits or own, _described(own, run)
        placement = suited(place(config["runtime"], training=False), backbone, config["augment"]["size"])
        placement.move(backbone)
        embed = Embedder(Augment(**config["augment"]), placement)
        nothing = splits.test is None and path == run.folder.result
        log.info(
            "The images have no labels to evaluate with." if nothing else f"Evaluating: {request.protocol}"
        )
        set_random_seed(config["seed"])
        started = time.perf_counter()
        subject = Subject(backbone, splits, embed, config["evaluation"], config["seed"])
        found = (unlabelled if nothing else PROTOCOLS[request.protocol])(subject)
        seconds = time.perf_counter() - started

        def keep() -> Record:
            record = _record(run, found, data, seconds, environment(placement))
            _write(run, record, run.place_of(record, request), found)
            return record

        return on_first_rank(keep)


def _described(splits: Splits, run: Run) -> dict[str, Any]:
    data = splits.describe()
    if run.training and data["fingerprints"]["train"] != run.training["data"]["fingerprints"]["train"]:
        raise UserError(
            f"These are not the images that {run.folder.path} trained on. Check --data-root and the "
            "`data` keys. To evaluate on other data, name the checkpoint file and pass --config."
        )
    return data


def _record(
    run: Run, found: Measurement, data: dict[str, Any], seconds: float, machine: dict[str, Any]
) -> Record:
    training, config, settings = run.training, run.shared_config, found.evaluator["settings"]
    last = training["history"][-1] if training and found.evaluator["name"] == "probe" else {}
    # A plug-in's bins come after the method's own, and so win.
    nmis = [None, *(value for key, value in last.items() if key.endswith("/nmi"))]
    return make_record(
        config=config | {"runtime": training["shared_config"]["runtime"]} if training else config,
        revisions=run.revisions,
        uses_labels=run.uses_labels,
        data=data,
        evaluator=found.evaluator | {"settings": shared({"evaluation": settings})["evaluation"]},
        metrics=found.metrics | {"geometric_nmi": nmis[-1]},
        time={"train_seconds": training["seconds"] if training else None, "evaluate_seconds": seconds},
        environment=training["environment"] if training else machine,
    )


def _write(run: Run, record: Record, path: Path, found: Measurement) -> None:
    default = path == run.folder.result
    if not (default and path.exists()):
        with run.folder.writing():
            if default:
                run.folder.write_embedding(found.embedding)
            write_record(record, path)
        log.info(f"Wrote {path}")
