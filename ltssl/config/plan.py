"""A resolved config as typed sections, which is all that the training loop knows of it."""

from dataclasses import dataclass
from typing import Any, Self

from ltssl.config.components import wrapped_methods
from ltssl.config.layers import Config
from ltssl.config.sections import Runtime
from ltssl.nets.adapt import Adapt
from ltssl.optim import OptimizerSettings
from ltssl.registry import METHODS, PLUGINS, lookup
from ltssl.schedules import Schedule


@dataclass(frozen=True)
class ComponentPlan:
    """A method or plug-in: its class, its plain arguments, and the methods that it wraps."""

    name: str
    kind: Any
    arguments: Config
    wrapped: dict[str, "ComponentPlan"]


@dataclass(frozen=True)
class Plan:
    """`backbone`, `augment` and `evaluation` hold the arguments of objects that are built anew each time."""

    seed: int
    epochs: int
    batch_size: int
    backbone: Config
    augment: Config
    evaluation: Config
    method: ComponentPlan
    plugins: tuple[ComponentPlan, ...]
    optimizer: OptimizerSettings
    schedule: Schedule
    runtime: Runtime
    adapt: Adapt | None

    @classmethod
    def of(cls, config: Config) -> Self:
        plain = ("seed", "epochs", "batch_size", "backbone", "augment", "evaluation")
        plugins = config["plugins"].items()
        return cls(
            **{key: config[key] for key in plain},
            method=_method(config["method"]),
            plugins=tuple(ComponentPlan(name, lookup(PLUGINS, name), own, {}) for name, own in plugins),
            optimizer=OptimizerSettings(**config["optimizer"]),
            schedule=Schedule(**config["schedule"]),
            runtime=Runtime(**config["runtime"]),
            adapt=Adapt(**config["adapt"]) if config.get("adapt") else None,
        )

    @property
    def components(self) -> list[ComponentPlan]:
        return [*self.method.wrapped.values(), self.method, *self.plugins]


def _method(section: Config) -> ComponentPlan:
    arguments = dict(section)
    kind = lookup(METHODS, name := arguments.pop("type"))
    wrapped = {slot: _method(arguments.pop(slot)) for slot in wrapped_methods(kind)}
    return ComponentPlan(name, kind, arguments, wrapped)
