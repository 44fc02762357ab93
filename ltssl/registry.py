"""The four registries. Each imports its built-in entries on first use."""

import importlib
import pkgutil
from collections.abc import Iterable
from typing import Any

from mmengine.registry import Registry

from ltssl.errors import unknown

DATASETS = Registry("data set", scope="ltssl", locations=["ltssl.data"])
BACKBONES = Registry("backbone", scope="ltssl", locations=["ltssl.nets"])
METHODS = Registry("method", scope="ltssl", locations=["ltssl.methods"])
PLUGINS = Registry("plug-in", scope="ltssl", locations=["ltssl.plugins"])


def entries(registry: Registry) -> dict[str, Any]:
    """Everything registered, by name."""
    registry.import_from_location()
    return dict(sorted(registry.module_dict.items()))


def lookup(registry: Registry, name: str) -> Any:
    """The entry called `name`; a mistyped one is an error that offers the nearest."""
    known = entries(registry)
    if not isinstance(name, str) or name not in known:
        raise unknown(registry.name, name, known)
    return known[name]


def import_siblings(package: str, path: Iterable[str]) -> None:
    """Import every module of a package, so that adding a file is enough to register what it defines."""
    for module in pkgutil.iter_modules(path):
        importlib.import_module(f"{package}.{module.name}")
