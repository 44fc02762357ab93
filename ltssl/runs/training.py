"""One run from start to record: check, build, train or resume, evaluate."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any, cast

from ltssl.config import Config
from ltssl.config.code import revisions, training_code
from ltssl.config.plan import Plan
from ltssl.config.recipes import describe_presets
from ltssl.config.shared import shared
from ltssl.config.stored import as_begun
from ltssl.data import Splits
from ltssl.data.loading import check_validation_unseen, load_splits
from ltssl.data.reporting import overview
from ltssl.data.splits import describe_part
from ltssl.data.streaming.workers import explaining_workers
from ltssl.device import joined, on_first_rank, place
from ltssl.device.cards import explaining_memory
from ltssl.device.environment import continued, environment
from ltssl.device.placement import Function
from ltssl.engine.building import build_learner, check_batch_size, pool_of
from ltssl.engine.learner import Learner
from ltssl.engine.loop import EpochLoop
from ltssl.engine.monitor import MonitorHook
from ltssl.engine.progress import ProgressHook
from ltssl.engine.runner import LoopRunner, custom_hooks
from ltssl.engine.saving import SavingHook
from ltssl.engine.tracking import Tracker
from ltssl.formats import Record, read_record, write_history
from ltssl.formats.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from ltssl.formats.identity import images_of
from ltssl.leaderboard.names import row_name
from ltssl.logs import log, log_to
from ltssl.ops import rank
from ltssl.optim import trained_state
from ltssl.runs.evaluating import evaluate_run
from ltssl.runs.evaluation_request import Request
from ltssl.runs.images import Load, images_of_run
from ltssl.runs.learned import Learned, check_unlearned, learned_by_start, with_labels_of
from ltssl.runs.manifest_files import keep_training_images
from ltssl.runs.run import Run, Training, check_resumable, training_of
from ltssl.runs.run_folder import RunFolder
from ltssl.runs.verdict import score_start

_MEMORY = (
    "Pass --cfg-options runtime.activation_checkpointing=True, which keeps the results, or share the batch "
    "among more GPUs with torchrun. `runtime.precision=fp32` and `runtime.compile=False` cost memory, and "
    "`runtime.graph=False` saves some. A lower --batch-size or `augment.size` changes the recipe."
)


def explaining_training(function: Function) -> Function:
    """Make `function` report a lack of memory, or a killed worker, in plain words."""
    return explaining_memory(_MEMORY)(explaining_workers()(function))


@explaining_training
def train_config(
    config: Config,
    folder: RunFolder,
    resume: bool = False,
    load: Load = load_splits,
    overwrite: bool = False,
    given: Sequence[str] = (),
) -> Record:
    """Train a resolved config in `folder`, which is created only once everything has been built.

    `given` has the dotted keys that the user set. A resumed run takes all others from its own config.
    """
    with (
        joined(config["runtime"]["device"], config["runtime"]["cpu_fallback"]),
        ExitStack() as stack,
    ):
        on_first_rank(lambda: folder.check_usable(resume, overwrite))
        placement, hooks = place(config["runtime"]), custom_hooks(config)
        on_first_rank(lambda: folder.check_writable(folder.path))
        begun = on_first_rank(lambda: _begun(folder)) if resume else None
        config = as_begun(config, given, begun) if begun else config
        learned = begun.get("learned", "") if begun else learned_by_start(config)
        splits = images_of_run(config["data"], begun, folder, load, learned)
        check_unlearned(learned, splits)
        check_batch_size(config["batch_size"], len(splits.train))
        learner = build_learner(config, splits, placement, resumed=begun is not None)
        if begun and learner.uses_labels and "validation" not in begun["data"]:
            check_validation_unseen(splits)
        about = describe_training(config, splits, learner, learned)
        about["given"] = list(begun.get("given", given) if begun else given)
        stack.enter_context(folder.locked())
        on_first_rank(lambda: folder.check_usable(resume, overwrite))
        if not (resume and on_first_rank(folder.checkpoint.exists)):
            on_first_rank(folder.make_room)
        loop = EpochLoop(Plan.of(config), splits, learner)
        with closing(loop):
            if on_first_rank(folder.checkpoint.exists):
                saved = read_checkpoint(folder.checkpoint)
                check_resumable(saved, about, folder.path)
                loop.load_state_dict(saved)
                left = loop.epoch < loop.max_epochs
                now = continued(saved["environment"], about["environment"], loop.epoch, loop.seconds)
                about["environment"] = now if left else saved["environment"]
                del saved
            tracker = stack.enter_context(closing(Tracker(config, folder.path)))
            tracked = loop.epoch < loop.max_epochs or not on_first_rank(folder.result.exists)
            if tracked:
                on_first_rank(tracker.start)
            if loop.epoch < loop.max_epochs:
                on_first_rank(lambda: _prepare(folder, loop, config))
                stack.enter_context(log_to(folder.log))
                with learner.placement.memory():
                    run_loop(loop, folder, about, hooks, tracker)
            else:
                log.info(f"{folder.path} has finished its {loop.max_epochs} epochs.")
        run = Run.trained(cast(Training, about | loop.progress()), folder)
        request = Request(reuse=on_first_rank(lambda: _is_measured(folder, about["data"])))
        score_start(run, request, load, splits)  # first, since the run's own record marks it as finished
        record = evaluate_run(run, learner.backbone, request, load, splits)
        if tracked:
            tracker.result(record["metrics"], loop.max_epochs)
        return record


def describe_training(config: Config, splits: Splits, learner: Learner, learned: Learned = "") -> Checkpoint:
    """Return what a checkpoint holds beside tensors and progress. Its start had `learned` some labels."""
    pool = pool_of(Plan.of(config), splits)
    return {
        "config": config | {"vis_backends": []},  # people share checkpoints, and it may hold a password
        "shared_config": shared(config),
        "revisions": revisions(config),
        "code": training_code(config),
        "uses_labels": learner.uses_labels,
        "learned": with_labels_of(learned, splits.labelled if learner.uses_labels else None),
        "data": splits.describe(),
        **({} if pool is None else {"pool": describe_part(pool)}),
        "resident": splits.train.resident,
        "evaluated": learner.backbone_name,
        "environment": environment(learner.placement),
    }


def _begun(folder: RunFolder) -> Training | None:
    return training_of(read_checkpoint(folder.checkpoint)) if folder.checkpoint.exists() else None


def _is_measured(folder: RunFolder, data: dict[str, Any]) -> bool:
    """Whether the run has a result on these very test images."""
    return folder.result.exists() and images_of(read_record(folder.result)["data"]) == images_of(data)


def _prepare(folder: RunFolder, loop: EpochLoop, config: Config) -> None:
    tensors = trained_state(loop.learner, loop.optimizer)
    folder.check_writable(folder.path, room=sum(tensor.nbytes for tensor in tensors))
    folder.write_config(config)
    keep_training_images(loop.splits, folder)


def run_loop(
    loop: EpochLoop, folder: RunFolder, about: Checkpoint, hooks: list[Any], tracker: Tracker
) -> None:
    config = about["config"]
    label = row_name(config["method"], config["plugins"])

    def save() -> None:
        with folder.writing():
            write_history(folder.history, label, loop.history)
            write_checkpoint(loop.state_dict() | about, folder.checkpoint)

    log.info(
        f"{label} on {loop.splits.name}: {len(loop.splits.train):,} images, {loop.max_epochs} epochs of "
        f"{len(loop.feed)} steps, seed {config['seed']}, in {folder.path}"
    )
    lines, warnings = overview(loop.splits, config["augment"]["square"]) if rank() == 0 else ([], [])
    log.info("\n".join(f"  {line}" for line in lines))
    for warning in warnings:
        log.warning(warning)
    log.info(loop.learner.placement.describe())
    for line in describe_presets(config):
        log.info(line)
    if loop.epoch:
        log.info(f"Resuming after epoch {loop.epoch}.")
    saving = SavingHook(save)
    own = [(hook, None) for hook in (MonitorHook(), ProgressHook(), saving)]
    runner = LoopRunner(loop, config, folder.path, [*own, *hooks], tracker)
    with closing(runner), saving.catching_signals():
        runner.train()
