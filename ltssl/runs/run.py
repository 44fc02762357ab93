"""A run as its records describe it, and which file an evaluation's record gets."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NotRequired, Self, TypedDict, cast

from ltssl.config import Config
from ltssl.config.code import revisions, training_code
from ltssl.config.shared import measured_by, shared, without_added
from ltssl.data import Splits
from ltssl.evaluation import DEFAULT, protocol_named
from ltssl.formats import Record, read_record
from ltssl.formats.checkpoint import Checkpoint
from ltssl.formats.identity import Code, check_same_run, settings_of, starts_from_weights
from ltssl.formats.nested import digest
from ltssl.nets.backbones import about_weights
from ltssl.registry import EVALUATORS
from ltssl.runs.evaluation_request import Request
from ltssl.runs.images import Load, images_of_run
from ltssl.runs.learned import Learned, learned_by_start, learned_in
from ltssl.runs.run_folder import RunFolder


class Training(TypedDict):
    """What is known of a training, apart from its tensors. A checkpoint holds both."""

    config: Config
    shared_config: Config
    revisions: dict[str, int]
    code: Code
    uses_labels: bool
    learned: NotRequired[Learned]
    data: dict[str, Any]
    pool: NotRequired[dict[str, Any]]
    given: NotRequired[list[str]]
    resident: bool
    environment: dict[str, Any]
    epoch: int
    seconds: float
    history: list[dict[str, Any]]


def training_of(checkpoint: Checkpoint) -> Training:
    tensors = ("state_dict", "optimizer")
    return cast(Training, {key: value for key, value in checkpoint.items() if key not in tensors})


def check_resumable(saved: Checkpoint, wanted: Checkpoint, path: Path) -> None:
    then, now = (run | {"config": measured_by(run["shared_config"])} for run in (saved, wanted))
    check_same_run(then, now, path)


@dataclass(frozen=True)
class Run:
    """`config` is what to evaluate with, and `shared_config` is the same as records hold it.

    `training` is None unless ltssl has trained the backbone. `default_evaluation` identifies the evaluation
    that belongs in `result.json`, if any does. `home` is the folder that it trained in.
    """

    folder: RunFolder
    config: Config
    shared_config: Config
    uses_labels: bool = False
    revisions: dict[str, int] = field(default_factory=dict)
    training: Training | None = None
    default_evaluation: Config | None = None
    label_free_weights: bool = False
    home: RunFolder | None = None
    code: Code = field(default_factory=dict)

    @classmethod
    def planned(cls, config: Config, folder: RunFolder) -> Self:
        """A run that need not exist yet."""
        public = shared(config)
        default = _evaluation(public, config["data"]) if config["epochs"] else None
        run = cls(folder, config, public, default_evaluation=default)
        return replace(run, revisions=revisions(config), code=training_code(config))

    @classmethod
    def trained(cls, training: Training, folder: RunFolder, label_free: bool = False) -> Self:
        """Describe a trained run. Its starting weights count as having seen labels, unless declared free."""
        config, public = training["config"], training["shared_config"]
        default = _evaluation(public, config["data"])
        warm = starts_from_weights(config)
        declared = warm and (label_free or about_weights(config["backbone"]).get("label_free", False))
        uses_labels = training["uses_labels"] or (warm and not declared)
        run = cls(folder, config, public, uses_labels, training["revisions"], training, default, declared)
        return replace(run, home=folder, code=training["code"])

    def writing_to(self, path: str | Path) -> Self:
        """The same run, whose records go to another folder."""
        folder = RunFolder(path)
        if folder.path.resolve() == self.folder.path.resolve():
            return self
        return replace(self, folder=folder, default_evaluation=None)

    def with_sections(self, changed: Config) -> Self:
        return replace(self, config=self.config | changed, shared_config=self.shared_config | shared(changed))

    @cached_property
    def learned(self) -> Learned:
        return learned_in(self.training) if self.training else learned_by_start(self.config)

    def images(self, load: Load) -> Splits:
        """Load its data, with the images that it trained on if they can still be found."""
        return images_of_run(self.config["data"], self.training, self.home or self.folder, load, self.learned)

    def record_path(self, request: Request) -> Path:
        """Return `result.json` for the run's default evaluation. Any other is named by what it asks."""
        public = self.shared_config | {"evaluation": self.config["evaluation"]}
        asked = _evaluation(public, self.config["data"], request.protocol)
        if request.protocol == DEFAULT and asked == self.default_evaluation:
            return self.folder.result
        name = re.sub(r"\W", "_", request.protocol) + ("-own" if EVALUATORS.is_own(request.protocol) else "")
        if (revision := protocol_named(request.protocol).revision) != 1:
            asked["revision"] = revision
        to = request.transfer_section()
        if to is not None:
            name += f"-{to['type']}"
            asked["to"] = (without_added if to["type"] == "folder" else shared)({"data": to})["data"]
        return self.folder.evaluations / f"{name}-{digest(asked)[:8]}.json"

    def place_of(self, record: Record, request: Request | None = None) -> Path:
        """Where a measured record goes: `record_path`, unless a record that says something else lies there.

        The same settings can meet other images, as when files were added to a test folder. A class can be
        renamed, and the starting weights declared label-free. Other figures alone never compete with
        `result.json`.
        """
        if (path := self.record_path(request) if request else None) and path.exists():
            stored = read_record(path)
            declared = record.get("label_free_weights") and not stored.get("label_free_weights")
            other = stored["metrics"] != record["metrics"] and path != self.folder.result
            renamed = stored["data"]["class_names"] != record["data"]["class_names"]
            path = None if declared or other or renamed or stored["hashes"] != record["hashes"] else path
        return path or self.folder.path_by_content(record)


def _evaluation(public: Config, data: Config, protocol: str = DEFAULT) -> Config:
    """The settings, with the content of the lists that choose the probe and test images."""
    lists = {key: Path(data[key]) for key in ("probe_list", "test_list") if data.get(key)}
    found = {
        key: hashlib.sha256(path.read_bytes()).hexdigest() for key, path in lists.items() if path.is_file()
    }
    return settings_of(measured_by(public, protocol)) | found
