"""The registries. Each imports its built-in and installed entries on first use. A user's own wins."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import EntryPoint
from typing import Any

import mmengine

from ltssl.errors import UserError, unknown
from ltssl.installed import entry_points, package_of
from ltssl.logs import log
from ltssl.source import remember


class Registry(mmengine.Registry):
    """An entry that a module of ltssl registers is built in, and any other is the user's own.

    `built_in` keeps the former, also where a user's entry has taken the name.
    """

    def __init__(self, name: str, package: str) -> None:
        super().__init__(name, scope="ltssl", locations=[package])
        self.built_in: dict[str, Any] = {}
        self.installed: dict[str, EntryPoint] = {}  # the entry point that registered each name

    def register_module(
        self, name: str | Sequence[str] | None = None, force: bool = False, module: Any = None
    ) -> Any:
        """Register as mmengine does. Registering a class again, as a notebook's cell does, replaces it."""
        frame = inspect.currentframe()
        caller = frame.f_back.f_globals if frame and frame.f_back else {}
        if not (name is None or isinstance(name, str) or mmengine.is_seq_of(name, str)):
            raise TypeError('Call it with a name, as in @METHODS.register_module("my_method").')

        def register(entry: Callable[..., Any]) -> Any:
            if not callable(entry):
                raise TypeError(f"A {self.name} is a class or a function, not {entry!r}.")
            for key in [name] if isinstance(name, str) else name or [entry.__name__]:
                if caller.get("__name__", "").startswith("ltssl."):
                    self._ship(key, entry)
                else:
                    self._add(key, entry, force)
                    remember(entry, caller.get("__file__", ""))
            return entry

        return register if module is None else register(module)

    def _ship(self, name: str, entry: Any) -> None:
        if self._module_dict.get(name) in (None, self.built_in.get(name)):
            self._module_dict[name] = entry
        else:
            self._announce(name)
        self.built_in[name] = entry

    def _announce(self, name: str) -> None:
        log.info(f"Using your {self.name} {name!r}, not the built-in one of that name.")

    def _add(self, name: str, entry: Any, force: bool) -> None:
        old = entries(self).get(name)
        if _loading:
            if old is not None and not _redefines(entry, old):
                raise ValueError(f"the name of its {self.name} {name!r} is taken")
            self.installed[name] = _loading[-1]
        elif self.installed.pop(name, None):
            log.info(f"Using your {self.name} {name!r}, not the installed one of that name.")
        elif force and name in self.built_in:  # it stands in for the built-in, with its presets and hashes
            self.built_in[name] = entry
        elif old is not None and old is self.built_in.get(name):
            self._announce(name)
        elif old is not None and not (force or _redefines(entry, old)):
            raise KeyError(f"{name} is already registered in {self.name} at {old.__module__}")
        self._module_dict[name] = entry

    def is_own(self, name: str) -> bool:
        """Whether the entry in use under `name` is the user's."""
        return lookup(self, name) is not self.built_in.get(name)


def _redefines(new: Any, old: Any) -> bool:
    places = [(getattr(e, "__module__", None), getattr(e, "__qualname__", None)) for e in (new, old)]
    return places[0] == places[1] or places[0][0] == "__main__"


DATASETS = Registry("data set", "ltssl.data")
BACKBONES = Registry("backbone", "ltssl.nets")
METHODS = Registry("method", "ltssl.methods")
PLUGINS = Registry("plug-in", "ltssl.plugins")
EVALUATORS = Registry("protocol", "ltssl.evaluation")
RULES = Registry("rule", "ltssl.selection")

_loading: list[EntryPoint] = []  # the one that is being imported
_problems: dict[EntryPoint, str] = {}  # of each that was tried, and empty if it loaded


def _load_installed() -> None:
    """Import each installed package's module once. One that fails leaves nothing registered."""
    for point in entry_points():
        if point in _problems or _loading:
            continue
        _problems[point] = ""
        _loading.append(point)
        try:
            importlib.import_module(point.module)
        except (Exception, SystemExit) as error:  # a package is Python, and can fail in any way
            package = " ".join(package_of(point).values())
            _problems[point] = (
                f"The installed package {package} did not load: {type(error).__name__}: {error}"
            )
            for registry in (DATASETS, BACKBONES, METHODS, PLUGINS, EVALUATORS, RULES):
                for name in [name for name, own in registry.installed.items() if own is point]:
                    del registry.installed[name], registry.module_dict[name]
        finally:
            _loading.pop()


def broken_packages() -> list[str]:
    """Say why each installed package that failed did so."""
    _load_installed()
    return list(filter(None, _problems.values()))


def entries(registry: Registry) -> dict[str, Any]:
    """Everything registered, by name."""
    registry.import_from_location()
    _load_installed()
    return dict(sorted((registry.built_in | registry.module_dict).items()))


def lookup(registry: Registry, name: str) -> Any:
    """The entry called `name`; a mistyped one is an error that offers the nearest."""
    known = entries(registry)
    if not isinstance(name, str) or name not in known:
        raise UserError("\n".join([str(unknown(registry.name, name, known)), *broken_packages()]))
    return known[name]


def revision_of(entry: Any) -> int:
    """What its author raises when an edit changes its results."""
    return revision if isinstance(revision := getattr(entry, "revision", 1), int) else 1


def import_siblings(package: str, path: Iterable[str]) -> None:
    """Import every module of a package, so that adding a file is enough to register what it defines."""
    for module in pkgutil.iter_modules(path):
        importlib.import_module(f"{package}.{module.name}")
