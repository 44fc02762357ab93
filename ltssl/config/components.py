"""The methods and plug-ins that a config names."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ltssl.arguments import parameters
from ltssl.config.layers import Config
from ltssl.contract import Method
from ltssl.registry import METHODS, PLUGINS, Registry, lookup


class Named(NamedTuple):
    """A method or plug-in, and its key in the config, such as `method.base` or `plugins.s2la`."""

    key: str
    registry: Registry
    name: str

    @property
    def kind(self) -> Any:
        return lookup(self.registry, self.name)


def wrapped_methods(method: type) -> list[str]:
    """Return the arguments of a method class that are themselves methods, like rwSAM's `base`."""
    return [name for name, parameter in parameters(method).items() if parameter.annotation is Method]


def components(config: Config) -> Iterator[Named]:
    """Yield the components of a resolved config, in the order in which their presets apply."""
    method = Named("method", METHODS, config["method"]["type"])
    for slot in wrapped_methods(method.kind):
        yield Named(f"method.{slot}", METHODS, config["method"][slot]["type"])
    yield method
    yield from (Named(f"plugins.{name}", PLUGINS, name) for name in sorted(config["plugins"]))
