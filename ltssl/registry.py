"""The registries. Each imports its built-in entries on first use, and a user's entry wins over them."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import mmengine

from ltssl.errors import unknown
from ltssl.logs import log


class Registry(mmengine.Registry):
    """`built_in` keeps ltssl's own entries, also where a user's has taken the name.

    `unmarked` lists the built-ins whose records carry no mark. No user could have had those names before
    they shipped. It never grows: any built-in that came `later` may meet the stored runs of a user's
    namesake. An entry in neither list is the user's, also if its file lies within the package.
    """

    def __init__(self, name: str, package: str, unmarked: str, later: str = "") -> None:
        super().__init__(name, scope="ltssl", locations=[package])
        self.built_in: dict[str, Any] = {}
        self.unmarked, self.later = frozenset(unmarked.split()), frozenset(later.split())

    def register_module(
        self, name: str | Sequence[str] | None = None, force: bool = False, module: Any = None
    ) -> Any:
        """As mmengine's. Registering a class again, as a notebook's cell does, replaces it."""
        frame = inspect.currentframe()
        caller = frame.f_back.f_globals.get("__name__", "") if frame and frame.f_back else ""
        if not (name is None or isinstance(name, str) or mmengine.is_seq_of(name, str)):
            raise TypeError('Call it with a name, as in @METHODS.register_module("my_method").')

        def register(entry: Callable[..., Any]) -> Any:
            if not callable(entry):
                raise TypeError(f"A {self.name} is a class or a function, not {entry!r}.")
            for key in [name] if isinstance(name, str) else name or [entry.__name__]:
                if caller.startswith("ltssl.") and key in self.unmarked | self.later:
                    self._ship(key, entry)
                else:
                    self._add(key, entry, force)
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
        if force and name in self.unmarked:  # it stands in for the built-in, with its presets and hashes
            self.built_in[name] = entry
        elif old is not None and old is self.built_in.get(name):
            self._announce(name)
        elif old is not None and not (force or _redefines(entry, old)):
            raise KeyError(f"{name} is already registered in {self.name} at {old.__module__}")
        self._module_dict[name] = entry

    def is_own(self, name: str) -> bool:
        """Whether the entry in use under `name` is the user's."""
        return lookup(self, name) is not self.built_in.get(name)

    def mark(self, name: str) -> str | None:
        """What tells the records of this entry from those of a namesake, where anything must."""
        shipped = lookup(self, name) is self.built_in.get(name)
        if name in self.unmarked:
            return None if shipped else "own"
        return "built_in" if shipped else None


def _redefines(new: Any, old: Any) -> bool:
    places = [(getattr(e, "__module__", None), getattr(e, "__qualname__", None)) for e in (new, old)]
    return places[0] == places[1] or places[0][0] == "__main__"


DATASETS = Registry(
    "data set",
    "ltssl.data",
    "aircraft cifar100_lt cifar10_lt cub200 digits_lt folder imagenet_lt oxford_pets places_lt "
    "stanford_cars stl10",
    later="imagenet100_lt inaturalist2018",
)
BACKBONES = Registry("backbone", "ltssl.nets", "cifar_resnet resnet50 timm", later="small_vit")
METHODS = Registry(
    "method",
    "ltssl.methods",
    "bcl bcl_d focal moco rwsam sdclr sela simclr simsiam supervised",
    later="barlow_twins byol dino hcl isogclr mae msn swav vicreg",
)
PLUGINS = Registry(
    "plug-in",
    "ltssl.plugins",
    "etf_projector fixed_prior joint la_hard la_soft oracle posthoc_hard posthoc_soft s2la s2la_learned "
    "s2la_random",
    later="colt colt_random equal_steps",
)
EVALUATORS = Registry(
    "protocol",
    "ltssl.evaluation",
    "",
    later="balanced finetune gap knn long_tail probe sgd_probe standardized transfer",
)


def entries(registry: Registry) -> dict[str, Any]:
    """Everything registered, by name."""
    registry.import_from_location()
    return dict(sorted((registry.built_in | registry.module_dict).items()))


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
