"""What `ltssl.engine` offers for stored runs. Each name here is a thin form of `Run` or of its functions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from torch import nn

from ltssl.config import Config, Overrides
from ltssl.data import Splits
from ltssl.data.loading import load_splits
from ltssl.formats import Record
from ltssl.runs import Busy, Request, Run, RunFolder, evaluate_run, load_any, load_run, summary, train_config
from ltssl.runs.checkpoint import Checkpoint, training_of
from ltssl.runs.run import Training

__all__ = [
    "Busy",
    "Request",
    "RunFolder",
    "Target",
    "evaluate_target",
    "open_run",
    "open_target",
    "summary",
    "train_config",
]


@dataclass(frozen=True)
class Target:
    """A backbone with its `Run`. `run` is that one's `training`, and `own` its `default_evaluation`."""

    backbone: nn.Module
    config: Config
    shared_config: Config
    folder: RunFolder
    uses_labels: bool
    revisions: dict[str, int] = field(default_factory=dict)
    run: Checkpoint | None = None
    own: Config | None = None

    @classmethod
    def of(cls, backbone: nn.Module, checkpoint: Checkpoint, folder: RunFolder) -> "Target":
        return _target(Run.trained(training_of(checkpoint), folder), backbone)

    def writing_to(self, path: str | Path) -> "Target":
        return _target(_run(self).writing_to(path), self.backbone)

    def with_sections(self, changed: Config) -> "Target":
        return _target(_run(self).with_sections(changed), self.backbone)


def _target(run: Run, backbone: nn.Module) -> Target:
    rest = run.uses_labels, run.revisions, cast(Checkpoint | None, run.training), run.default_evaluation
    return Target(backbone, run.config, run.shared_config, run.folder, *rest)


def _run(target: Target) -> Run:
    rest = target.uses_labels, target.revisions, cast(Training | None, target.run), target.own
    return Run(target.folder, target.config, target.shared_config, *rest)


def evaluate_target(
    target: Target, request: Request, load: Callable[[Mapping[str, Any]], Splits] = load_splits
) -> Record:
    return evaluate_run(_run(target), target.backbone, request, load)


def open_run(path: str | Path, overrides: Overrides | None = None, finished: bool = True) -> Target:
    return _target(*load_run(path, overrides, finished))


def open_target(
    given: str | Path,
    config: str | Path | Mapping[str, Any] | None = None,
    overrides: Overrides | None = None,
    label_free: bool = False,
) -> Target:
    return _target(*load_any(given, config, overrides, label_free))
