"""Layers: partial configs that are laid one over another."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

from ltssl.errors import UserError
from ltssl.formats.nested import flatten

Config = dict[str, Any]


@dataclass(frozen=True)
class Layer:
    """`origin` names it in `--show-origin`. It is `own` if the user wrote it."""

    origin: str
    values: Config
    own: bool = False


def merge(layers: Iterable[Layer]) -> tuple[Config, dict[str, str]]:
    """Merge `layers`, the last on top. Return the config, and the origin of each of its dotted keys."""
    config: Config = {}
    origins: dict[str, str] = {}
    for layer in layers:
        config = merged(config, layer.values)
        origins |= dict.fromkeys(flatten(layer.values), layer.origin)
    return config, {key: origins[key] for key in flatten(config) if key in origins}


def section(layers: Iterable[Layer], key: str) -> Any:
    """Return the merged value of one top-level key, or {} if no layer sets it."""
    parts = ({key: layer.values[key]} for layer in layers if key in layer.values)
    return reduce(merged, parts, Config()).get(key, {})


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> Config:
    """Merge key by key. A section that names another `type`, or sets `_delete_`, replaces the old one."""
    result = copy.deepcopy(dict(under))
    for key, value in over.items():
        if isinstance(value, Mapping):
            old = result.get(key)
            old = {"type": old} if isinstance(old, str) else old  # a name alone stands for its section
            kept = isinstance(old, dict) and not value.get("_delete_") and not is_retyped(key, old, value)
            value = merged(old if kept and old else {}, {k: v for k, v in value.items() if k != "_delete_"})
        result[key] = str(value) if isinstance(value, Path) else copy.deepcopy(value)
    return result


def is_retyped(key: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """Whether the section `new` is for another component than `old`. All optimizers take the same keys."""
    return key != "optimizer" and "type" in old and new.get("type", old["type"]) != old["type"]


def nested(dotted: Mapping[str, Any]) -> Config:
    """Turn `{"a.b": 1}` into `{"a": {"b": 1}}`."""
    result: Config = {}
    for key, value in dotted.items():
        first, *rest = str(key).split(".")
        if not first:
            raise UserError(f"{key!r} is no config key. Write one like plugins.s2la.tau=0.1.")
        result = merged(result, {first: nested({".".join(rest): value}) if rest else value})
    return result


def expanded(layer: Mapping[str, Any]) -> Config:
    """Write out the short spellings: `method="bcl"`, `plugins=["s2la"]` and `visualizer`."""
    result = dict(layer)
    if (visualizer := result.pop("visualizer", None)) is not None:
        if not isinstance(visualizer, Mapping) or visualizer.keys() - {"type", "name", "vis_backends"}:
            raise UserError("`visualizer` takes only `vis_backends`, which may also be a key of its own.")
        result |= {key: value for key, value in visualizer.items() if key == "vis_backends"}
    if "vis_backends" in result:
        given = result["vis_backends"] or []
        listed = given if isinstance(given, list | tuple) else [given]
        result["vis_backends"] = [typed(backend, "vis_backends") for backend in listed]
    for key in ("method", "backbone", "data"):
        if key in result:
            result[key] = typed(result[key], key)
    if "plugins" in result:
        plugins = result["plugins"]
        names = [plugins] if isinstance(plugins, str) else plugins or []
        if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
            result["plugins"] = {"_delete_": True} | {name: {} for name in names if name != "none"}
        elif not isinstance(plugins, Mapping):
            raise UserError(f"`plugins` cannot be {plugins!r}. Write it as dict(s2la=dict(tau=0.05)).")
    return result


def typed(value: Any, where: str) -> Config:
    if isinstance(value, str):
        return {"type": value}
    if not isinstance(value, Mapping):
        raise UserError(f"`{where}` cannot be {value!r}. Give a name, or dict(type=NAME, ...).")
    return dict(value)


@dataclass(frozen=True)
class Overrides:
    """What flags change in a config. `plugins` are added, and "none" removes those before it."""

    data_root: str | Path | None = None
    seed: int | None = None
    epochs: int | None = None
    batch_size: int | None = None
    method: str | Mapping[str, Any] | None = None
    plugins: Sequence[str] | Mapping[str, Any] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    custom_imports: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.options, Mapping):
            raise UserError(f"`cfg_options` cannot be {self.options!r}. Give a dict, like {{'epochs': 2}}.")
        if isinstance(self.custom_imports, str):
            object.__setattr__(self, "custom_imports", [self.custom_imports])

    def layers(self) -> list[Layer]:
        """Return a layer for each flag, in the order in which they apply."""
        layers: list[tuple[str, Config]] = []
        if self.method is not None:
            layers.append(("--method", {"method": self.method}))
        if isinstance(self.plugins, Mapping):
            layers.append(("--plugin", {"plugins": self.plugins}))
        else:
            names = [self.plugins] if isinstance(self.plugins, str) else self.plugins
            layers += [("--plugin", {"plugins": None if name == "none" else {name: {}}}) for name in names]
        # Sections and their types first, so that choosing one keeps the keys that are set for it.
        keys = sorted(self.options, key=lambda key: str(key).removesuffix(".type").count("."))
        layers += [("--cfg-options", nested({key: self.options[key]})) for key in keys]
        for key in ("seed", "epochs", "batch_size"):
            if (value := getattr(self, key)) is not None:
                layers.append((f"--{key.replace('_', '-')}", {key: value}))
        return [Layer(flag, expanded(layer), own=True) for flag, layer in layers]
