"""Running an evaluation protocol on a backbone, and keeping the record."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from mmengine.runner import set_random_seed
from torch import nn

from ltssl.config.code import protocol_code
from ltssl.config.shared import shared
from ltssl.data import Splits
from ltssl.data.loading import check_validation_unseen, load_splits
from ltssl.data.reporting import overview
from ltssl.data.streaming.workers import explaining_workers
from ltssl.device import joined, on_first_rank
from ltssl.device.cards import explaining_memory
from ltssl.device.environment import environment
from ltssl.errors import UserError
from ltssl.evaluation import Measurement, Subject, measure
from ltssl.evaluation.protocol import NOTHING, unlabelled
from ltssl.formats import Record, make_record, read_record, write_record
from ltssl.formats.identity import check_same_code, starts_from_weights
from ltssl.formats.index import add_to_index, read_index
from ltssl.formats.predictions import owner
from ltssl.formats.record import Stored
from ltssl.logs import log
from ltssl.nets.description import describe_model
from ltssl.runs.evaluation_request import Request, for_a_target
from ltssl.runs.features import embedder_of, embedding_network
from ltssl.runs.images import Load, images_of_run
from ltssl.runs.learned import check_unlearned, count_learned
from ltssl.runs.manifest_files import keep_manifest, manifest_file, manifest_key
from ltssl.runs.origins import origins
from ltssl.runs.run import Run, Training
from ltssl.runs.side_files import keep_beside
from ltssl.runs.stored_images import trained_on


@explaining_memory(
    "For fine-tuning or transfer, pass --cfg-options runtime.activation_checkpointing=True, or lower "
    "`evaluation.finetune.batch_size` or `evaluation.transfer.batch_size`. For the probe, try "
    "`runtime.graph=False`, `runtime.knn_engine=faiss` or `runtime.device=cpu`."
)
@explaining_workers()
def evaluate_run(
    run: Run, backbone: nn.Module, request: Request, load: Load = load_splits, known: Splits | None = None
) -> Record:
    """Measure `backbone` and write the record. No stored record is ever replaced.

    `known` are the run's images, if they are loaded and the user has seen their summary.
    """
    config, path = run.config, run.record_path(request)
    with joined(config["runtime"]["device"], config["runtime"]["cpu_fallback"]):
        if request.reuse and on_first_rank(path.exists):
            return read_record(path)
        on_first_rank(lambda: _check_place(run, path, request))
        splits = request.transfer_splits(lambda to: images_of_run(to, None, run.folder, load, run.learned))
        own = None
        if splits and run.training:  # a run is transferred without its training images, which may be far away
            data = run.training["data"]
        else:
            own = known or run.images(load)
            splits, data = splits or own, _described(own, run)
            learned = run.training["data"] if run.training and run.training["uses_labels"] else data
            if learned.get("validation") != data.get("validation"):
                check_validation_unseen(own)
            if run.training and data["sizes"]["test"] != (then := run.training["data"]["sizes"]["test"]):
                log.warning(
                    f"The run began with {then or 0:,} test images, and has {data['sizes']['test']} now."
                )
        check_unlearned(run.learned, splits)
        if known is None:
            lines, warnings = overview(replace(splits, pool=None), config["augment"].get("square", "crop"))
            for line in lines if splits.manifest is not None else ():
                log.info(line)
            for warning in warnings:
                log.warning(warning if request.to is None else for_a_target(warning))
        embed = embedder_of(run, backbone, own)
        nothing = splits.test is None and path == run.folder.result
        log.info(
            "The images have no labels to evaluate with." if nothing else f"Evaluating: {request.protocol}"
        )
        set_random_seed(config["seed"])
        started = time.perf_counter()
        subject = Subject(
            backbone,
            splits,
            embed,
            config["evaluation"],
            config["seed"],
            run.folder.evaluations,
            own_images=config["data"]["type"] == "folder",
            pretrained=starts_from_weights(config),
            pretraining="with labels" if count_learned(run.learned, splits.labelled) else _pretraining(run),
            embedding_network=partial(embedding_network, run, load, embed.placement) if run.home else None,
        )
        found = unlabelled(subject) if nothing else measure(request.protocol, subject)
        seconds = time.perf_counter() - started

        def keep() -> Record:
            size = {"parameters": sum(part.numel() for part in backbone.parameters())}
            record = _record(run, backbone, found, data, seconds, environment(embed.placement) | size)
            _write(run, backbone, record, file := run.place_of(record, request), found, splits)
            key, section = _manifest_key(run, request), request.transfer_section() or config["data"]
            try:
                if known is None:
                    keep_manifest(splits, run.folder, key)
                manifest = None if splits.manifest is None else manifest_file(run.folder, key).name
                add_to_index(run.folder.path, file, section, manifest)
            except OSError as error:  # a read-only run can still repeat its result
                log.warning(
                    f"Cannot note this as the last evaluation of {run.folder.path}: {error.strerror}."
                )
            return Stored(record, file)

        return on_first_rank(keep)


def _manifest_key(run: Run, request: Request) -> str:
    if to := request.transfer_section():
        return manifest_key(to)
    return manifest_key(run.config["data"], run.training, at_home=run.home is run.folder)


def _pretraining(run: Run) -> Literal["without labels", "with labels"] | None:
    if run.training is None:
        return None
    return "with labels" if run.training["uses_labels"] else "without labels"


def _check_place(run: Run, path: Path, request: Request) -> None:
    """Stop before the work if its record could not be written."""
    if path.exists():
        check_same_code(read_record(path).get("code", {}), protocol_code(request.protocol), path)
    if path != run.folder.result or not path.exists():
        run.folder.check_writable(path.parent)
    read_index(run.folder.path)


def _described(splits: Splits, run: Run) -> dict[str, Any]:
    data = splits.describe()
    if run.training and not trained_on(run.training, data["fingerprints"]["train"]):
        raise UserError(
            f"These are not the images that {run.folder.path} trained on, or not their labels. Check "
            "--data-root and the `data` keys. If you have changed them, train a new run. To evaluate on "
            "images that it never saw, name the checkpoint file and pass --config."
        )
    if _pretraining(run) == "with labels" and (saw := data.get("reading", {}).get("pretraining_saw")):
        raise UserError(
            f"{run.folder.path} trained on the labels of {saw:,} of these test images or of their groups, so "
            "its score would be too high. Train a new run."
        )
    return data


def _record(
    run: Run,
    backbone: nn.Module,
    found: Measurement,
    data: dict[str, Any],
    seconds: float,
    machine: dict[str, Any],
) -> Record:
    training, config, settings = run.training, run.shared_config, found.evaluator["settings"]
    last = training["history"][-1] if training and "geometric_nmi" in found.declared else {}
    # A plug-in's bins come after the method's own, and so win.
    nmis = [None, *(value for key, value in last.items() if key.endswith("/nmi"))]
    if training:  # as a key of the config, the pool enters the recipe hash
        config = config | {"runtime": training["shared_config"]["runtime"]}
        config |= {"pool": training["pool"]} if "pool" in training else {}
        machine = training["environment"]
    outside = origins(config, found.evaluator)
    return make_record(
        config=config,
        relative_steps=_relative_steps(training) if training else 1,
        revisions=run.revisions,
        code=run.code | (protocol_code(name) if (name := found.evaluator["name"]) != NOTHING else {}),
        uses_labels=run.uses_labels,
        label_free_weights=run.label_free_weights,
        model=describe_model(run.config["backbone"], backbone),
        data=data,
        evaluator=found.evaluator | {"settings": shared({"evaluation": settings})["evaluation"]},
        metrics=found.metrics | {"geometric_nmi": nmis[-1]},
        declared=found.declared,
        time={"train_seconds": training["seconds"] if training else None, "evaluate_seconds": seconds},
        environment=machine | {"components": outside} if outside else machine,
    )


def _relative_steps(training: Training) -> float:
    """Divide a run's steps by those of plain epochs. A row has `steps` only if a component changed them."""
    plain = training["data"]["sizes"]["train"] // training["config"]["batch_size"]
    return fmean(row.get("steps", plain) / plain for row in training["history"])


def _write(
    run: Run, backbone: nn.Module, record: Record, path: Path, found: Measurement, splits: Splits
) -> None:
    default = path == run.folder.result
    if default and path.exists():
        with suppress(OSError):  # this mends a damaged embedding, and a read-only run needs no more
            run.folder.write_embedding(found.kept.embedding)
            if owner(read_record(path)) == owner(record):
                keep_beside(record, path, found.metrics, run, backbone, splits)
        return
    with run.folder.writing():
        if default:
            run.folder.write_embedding(found.kept.embedding)
        keep_beside(record, path, found.metrics, run, backbone, splits)
        if new := not path.exists():
            write_record(record, path)
        if found.kept.progress:
            found.kept.progress.unlink(missing_ok=True)
    log.info(f"Wrote {path}" if new else f"{path} already holds these figures.")
