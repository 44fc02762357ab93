"""A run of four short epochs, for the checks to compare with variations of itself."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor

from ltssl.config import Config, Overrides, load_config
from ltssl.config.layers import merged, typed
from ltssl.config.plan import Plan
from ltssl.data import Splits
from ltssl.data.loading import load_splits
from ltssl.device import Placement
from ltssl.engine.building import build_learner
from ltssl.engine.loop import EpochLoop
from ltssl.engine.stems import FOR_IMAGENET, SMALL
from ltssl.errors import UserError

EPOCHS, BATCH = 4, 16
_TINY = 1e-4  # a tensor smaller than this is rounding alone
_TINY_NETWORKS: dict[str, Config] = {
    "cifar_resnet": {"channels": (8, 8, 16, 16), "init": "uniform"},
    "small_vit": {"size": 16, "patch": 4, "width": 128, "depth": 1, "heads": 2},
}
State = dict[str, Tensor]


@cache
def _digits() -> Splits:
    splits = load_splits({"type": "digits_lt"})
    rows = np.linspace(0, len(splits.train) - 1, 50).astype(int)
    return replace(
        splits, train=splits.train.subset(rows), pool=partial(splits.train.subset, rows[:-1:2] + 1)
    )


def _shrunk(config: Config) -> Config:
    """What makes the network of `config` quick, and lets it take the small images."""
    backbone = config["backbone"]
    layer: Config = {"optimizer": {"lr": 0.05 if config["optimizer"]["type"] in ("sgd", "lars") else 0.001}}
    if backbone["type"] in _TINY_NETWORKS:
        return layer | {"backbone": {"type": backbone["type"], **_TINY_NETWORKS[backbone["type"]]}}
    pretrained = timm.get_pretrained_cfg(backbone["name"]) if backbone["type"] == "timm" else None
    if pretrained and pretrained.fixed_input_size:
        layer["backbone"] = {"options": {"img_size": SMALL}}
    return layer | {"augment": {"size": SMALL if backbone["type"] in FOR_IMAGENET else 32}}


@dataclass(frozen=True)
class Trial:
    """A plug-in that starts halfway is off for two epochs and on for two."""

    config: Config

    @classmethod
    def of(
        cls,
        method: Any,
        plugin: Any,
        custom_imports: Sequence[str] = (),
        backbone: Any = None,
        options: Mapping[str, Any] | None = None,
    ) -> "Trial":
        """Set up a trial of a method and a plug-in. The dotted keys of `options` override its own."""
        arguments = typed(plugin, "plugin")
        if arguments.get("type", "none") == "none":
            raise UserError(
                "The checks run a method with and without a plug-in. Name one, or leave it at s2la."
            )
        written = {
            "recipe": "digits_lt",
            "epochs": EPOCHS,
            "batch_size": BATCH,
            "method": method,
            "plugins": {arguments.pop("type"): arguments},
            **({} if backbone is None else {"backbone": typed(backbone, "backbone")}),
        }
        overrides = Overrides(options=options or {}, custom_imports=custom_imports)
        return cls(load_config(merged(_shrunk(load_config(written, overrides)), written), overrides))

    @property
    def splits(self) -> Splits:
        return _digits()

    @property
    def plugin(self) -> str:
        return next(iter(self.config["plugins"]))

    def loop(
        self, placement: Placement | None = None, splits: Splits | None = None, **sections: Any
    ) -> EpochLoop:
        config, splits = self.config | sections, splits or self.splits
        return EpochLoop(Plan.of(config), splits, build_learner(config, splits, placement or Placement()))

    @cached_property
    def reference(self) -> State:
        return trained(self.loop())


def trained(loop: EpochLoop, until: int = EPOCHS) -> State:
    """The learner's state after epoch `until`."""
    while loop.epoch < until:
        loop.history.append(loop.run_epoch())
        loop.epoch += 1
    return snapshot(loop)


def snapshot(loop: EpochLoop) -> State:
    return {name: tensor.clone() for name, tensor in loop.learner.state_dict().items()}


def stored(state: Mapping[str, Any]) -> Any:
    """Return `state` as it comes back from a checkpoint."""
    file = io.BytesIO()
    torch.save(state, file)
    file.seek(0)
    return torch.load(file, weights_only=True)


def differing(expected: State, actual: State, tolerance: float = 0.0) -> str:
    """The first few tensors that are off by more than `tolerance` of their size. Empty if all agree."""

    def agrees(name: str) -> bool:
        wanted, found = expected[name].double(), actual[name].double()
        return bool((found - wanted).norm() <= tolerance * (wanted.norm() + _TINY))

    names = [name for name in expected if name not in actual or not agrees(name)]
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
