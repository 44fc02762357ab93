"""A resolved config as typed sections. Building and training read these, and never the config's keys."""

from dataclasses import dataclass
from typing import Any, Self

from ltssl.config.components import wrapped_methods
from ltssl.config.layers import Config
from ltssl.config.sections import Runtime
from ltssl.nets.adapting import Adapt
from ltssl.optim import OptimizerSettings
from ltssl.registry import METHODS, PLUGINS, lookup
from ltssl.schedules import Schedule


@dataclass(frozen=True)
class Choice:
    """A method or plug-in: its class, its plain arguments, and the methods that it wraps."""

    name: str
    kind: Any
    arguments: Config
    wrapped: dict[str, "Choice"]


@dataclass(frozen=True)
class Plan:
    """`backbone` and `augment` are the arguments of modules, which each build makes anew."""

    seed: int
    epochs: int
    batch_size: int
    backbone: Config
    augment: Config
    method: Choice
    plugins: tuple[Choice, ...]
    optimizer: OptimizerSettings
    schedule: Schedule
    runtime: Runtime
    adapt: Adapt | None

    @classmethod
    def of(cls, config: Config) -> Self:
        plugins = config["plugins"].items()
        return cls(
            **{key: config[key] for key in ("seed", "epochs", "batch_size", "backbone", "augment")},
            method=_method(config["method"]),
            plugins=tuple(Choice(name, lookup(PLUGINS, name), arguments, {}) for name, arguments in plugins),
            optimizer=OptimizerSettings(**config["optimizer"]),
            schedule=Schedule(**config["schedule"]),
            runtime=Runtime(**config["runtime"]),
            adapt=Adapt(**config["adapt"]) if config.get("adapt") else None,
        )

    @property
    def components(self) -> list[Choice]:
        return [*self.method.wrapped.values(), self.method, *self.plugins]


def _method(section: Config) -> Choice:
    arguments = dict(section)
    kind = lookup(METHODS, name := arguments.pop("type"))
    wrapped = {slot: _method(arguments.pop(slot)) for slot in wrapped_methods(kind)}
    return Choice(name, kind, arguments, wrapped)
