"""Training the epochs that several runs have in common once, and giving each run its own checkpoint.

Until a plug-in's weight rises from 0 it changes nothing of the method's, and only keeps its own state. One
training can therefore carry the plug-ins of all the runs.
"""

import random
import shutil
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ltssl.config import Config
from ltssl.config.components import components
from ltssl.config.plan import Plan
from ltssl.config.shared import shared
from ltssl.contract import Epoch, Plugin
from ltssl.data import Splits
from ltssl.device import place
from ltssl.device.environment import continued
from ltssl.engine.building import build_learner, check_batch_size
from ltssl.engine.learner import Learner
from ltssl.engine.loop import EpochLoop
from ltssl.engine.tracking import Tracker
from ltssl.formats import write_history
from ltssl.formats.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from ltssl.formats.identity import start_of
from ltssl.formats.nested import digest
from ltssl.leaderboard.names import row_name
from ltssl.logs import log
from ltssl.runs.images import Load
from ltssl.runs.learned import learned_by_start
from ltssl.runs.lock import Busy
from ltssl.runs.manifest_files import keep_training_images
from ltssl.runs.run import check_resumable
from ltssl.runs.run_folder import RunFolder
from ltssl.runs.training import describe_training, explaining_training, run_loop

Member = tuple[Config, Path]


@dataclass(frozen=True)
class _Branch:
    config: Config
    folder: RunFolder
    plugins: dict[str, Plugin]
    start: int  # the first epoch in which a plug-in has a loss


class _Together(Learner):
    """Each branch's plug-ins begin an epoch with the random numbers that they would get alone."""

    def __init__(self, base: Learner, branches: list[_Branch]) -> None:
        named = {
            f"{n}:{name}": own for n, branch in enumerate(branches) for name, own in branch.plugins.items()
        }
        super().__init__(base.method, named, base.placement)
        self._branches = branches

    def _begin_plugins(self, ctx: Epoch) -> None:
        device, states = self.placement.device, (random.getstate(), np.random.get_state())
        for branch in self._branches:
            random.setstate(states[0])
            np.random.set_state(states[1])
            with torch.random.fork_rng([device] if device.type == "cuda" else []):
                for plugin in branch.plugins.values():
                    plugin.begin_epoch(ctx)


def sharing_key(config: Config) -> str | None:
    """Return a key shared by configs that differ only in plug-ins, or None for one that must train alone."""
    if not config["epochs"] or config["custom_hooks"] or config["vis_backends"]:
        return None  # a hook or a tracker expects to see every epoch
    if learned_by_start(config) != "":
        return None  # its test images depend on its starting weights
    kinds = [component.kind for component in components(config)]
    if config["runtime"]["tensorboard"] or any(kind.uses_pool for kind in kinds):
        return None
    return digest([start_of(shared(config)), config["data"], config["runtime"]])


@explaining_training
def train_together(members: Sequence[Member], load: Load, wait: bool) -> None:
    """Give each member that has not started a checkpoint of the last common epoch, if that saves work."""
    paths = sorted(f"{path.parent.name}/{path.name}" for _, path in members)
    folder = RunFolder(members[0][1].parent.parent / f".shared-{digest(paths)[:6]}")
    if not _is_worthwhile(members, folder):
        return
    with folder.locked(wait):
        if _is_worthwhile(members, folder):  # another process may have done it meanwhile
            _train(members, folder, load(members[0][0]["data"]))
        for path in (folder.checkpoint, folder.history):
            path.unlink(missing_ok=True)
    shutil.rmtree(folder.path, ignore_errors=True)


def _is_new(folder: RunFolder) -> bool:
    return not (folder.checkpoint.exists() or folder.result.exists())


def _is_worthwhile(members: Sequence[Member], folder: RunFolder) -> bool:
    return sum(_is_new(RunFolder(path)) for _, path in members) >= (1 if folder.checkpoint.exists() else 2)


def _branches(members: Sequence[Member], splits: Splits) -> list[_Branch]:
    """Build each member's plug-ins as its own run would, with the same random draws."""
    branches = []
    for config, path in members:
        with suppress(Exception):  # its own run will report that, and must not stop the others
            learner = build_learner(config, splits, place(config["runtime"]))
            if start := learner.idle_epochs(config["epochs"]):
                plugins: Any = dict(learner.plugins.items())
                branches.append(_Branch(config, RunFolder(path), plugins, start))
    return branches


def _train(members: Sequence[Member], folder: RunFolder, splits: Splits) -> None:
    config: Config = members[0][0] | {"plugins": {}}
    check_batch_size(config["batch_size"], len(splits.train))
    branches = _branches(members, splits)
    if sum(_is_new(branch.folder) for branch in branches) < (1 if folder.checkpoint.exists() else 2):
        return
    learner = _Together(build_learner(config, splits, place(config["runtime"])), branches)
    about = describe_training(config, splits, learner)
    with closing(EpochLoop(Plan.of(config), splits, learner)) as loop:
        loop.pause = min(branch.start for branch in branches)
        if folder.checkpoint.exists():
            check_resumable(saved := read_checkpoint(folder.checkpoint), about, folder.checkpoint)
            loop.load_state_dict(saved)
            progress = saved["epoch"], saved["seconds"]
            about["environment"] = continued(saved["environment"], about["environment"], *progress)
        log.info(f"{len(branches)} cells share their first {loop.pause} epochs, which are trained once.")
        with closing(Tracker(config, folder.path)) as tracker, learner.placement.memory():
            run_loop(loop, folder, about, [], tracker)
        for number, branch in enumerate(branches):
            if _is_new(branch.folder):
                with suppress(Busy), branch.folder.locked():
                    _branch_off(loop, about, f"{number}:", branch)


def _branch_off(trunk: EpochLoop, about: Checkpoint, prefix: str, branch: _Branch) -> None:
    if not _is_new(branch.folder):
        return
    learner = Learner(trunk.learner.method, branch.plugins, trunk.learner.placement)
    others = tuple(name for name in trunk.learner.plugins if not name.startswith(prefix))
    with closing(EpochLoop(Plan.of(branch.config), trunk.splits, learner)) as loop, branch.folder.writing():
        state = trunk.optimizer.state
        loop.optimizer.state.update(
            {weight: state[weight] for weight in learner.parameters() if weight in state}
        )
        loop.step.scale.load_state_dict(trunk.step.scale.state_dict())
        loop.seconds = trunk.seconds
        loop.history = [
            {key.removeprefix(prefix): value for key, value in row.items() if not key.startswith(others)}
            for row in trunk.history
        ]
        own = describe_training(branch.config, trunk.splits, learner) | {"environment": about["environment"]}
        label = row_name(branch.config["method"], branch.config["plugins"])
        keep_training_images(trunk.splits, branch.folder)
        write_history(branch.folder.history, label, loop.history)
        write_checkpoint(loop.state_dict() | own, branch.folder.checkpoint)
