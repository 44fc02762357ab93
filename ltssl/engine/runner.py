"""mmengine's Runner around the training loop, so that users' hooks work."""

import logging
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.logging import MessageHub
from mmengine.optim import OptimWrapper
from mmengine.registry import HOOKS, DefaultScope
from mmengine.runner import Runner
from torch import nn

from ltssl.config import Config
from ltssl.engine.loop import EpochLoop
from ltssl.engine.tracking import Tracker
from ltssl.errors import UserError, unknown
from ltssl.logs import log
from ltssl.ops import rank, world_size

_SILENT = logging.Logger("ltssl.silent", logging.CRITICAL)


def custom_hooks(config: Config) -> list[tuple[Hook, Any]]:
    """The config's hooks, each with the priority that it asks for."""
    built = []
    for section in config["custom_hooks"]:
        arguments = {key: value for key, value in section.items() if key != "watches_only"}
        name, priority = arguments.pop("type", ""), arguments.pop("priority", None)
        if not isinstance(name, str) or (kind := HOOKS.get(name)) is None:
            raise unknown("hook", name, HOOKS.module_dict)
        try:
            built.append((kind(**arguments), priority))
        except (TypeError, ValueError, AssertionError, ImportError) as error:
            raise UserError(f"Cannot build the hook {name}: {error}. Check `custom_hooks`.") from None
    return built


class LoopRunner(Runner):
    """Runs a ready loop. Devices, seeds, weights and checkpoints are settled before it starts."""

    def __init__(
        self,
        loop: EpochLoop,
        config: Config,
        work_dir: Path,
        hooks: Sequence[tuple[Hook, Any]],
        tracker: Tracker,
    ) -> None:
        name = f"ltssl-{uuid.uuid4().hex}"  # mmengine keeps one logger and one hub for each name
        super().__init__(
            model=loop.learner,
            work_dir=str(work_dir),
            train_dataloader=loop.dataloader,
            train_cfg={},
            optim_wrapper={},
            visualizer=tracker,
            randomness={"seed": loop.plan.seed},
            experiment_name=name,
        )
        loop.attach(self)
        self.loop = self._train_loop = loop
        self.optim_wrapper = OptimWrapper(loop.optimizer)
        self.logger = log
        self.cfg.merge_from_dict(config)
        for hook, priority in hooks:
            self.register_hook(hook, priority)

    def close(self) -> None:
        """Release what mmengine would keep for the life of the process."""
        for kind in (MessageHub, DefaultScope):
            kind._instance_dict.pop(self.experiment_name, None)

    @property
    def timestamp(self) -> str:
        return ""  # no dated folder inside the run's

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        self._rank, self._world_size, self._timestamp = rank(), world_size(), "run"
        self._distributed = world_size() > 1

    def build_logger(self, *_: Any, **__: Any) -> Any:
        return _SILENT

    def wrap_model(self, model_wrapper_cfg: Any, model: nn.Module) -> nn.Module:
        return model

    def _nothing(self, *_: Any) -> None:
        pass

    _log_env = register_default_hooks = dump_config = _init_model_weights = load_or_resume = _nothing
