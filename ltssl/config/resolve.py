"""Completing a config: the recipe, then its presets for the components, then the user's own values."""

import copy
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import timm
from mmengine.registry import Registry

from ltssl.arguments import complete, parameters
from ltssl.augment import Augment
from ltssl.config.files import built_in, import_custom, module_names, read_config
from ltssl.config.layers import Config, Overrides, expanded, merged, typed
from ltssl.config.sections import Runtime, Top
from ltssl.contract import Method, Plugin
from ltssl.errors import UserError, unknown
from ltssl.evaluation import SECTIONS
from ltssl.logs import warn_once
from ltssl.optim import OptimizerSettings
from ltssl.registry import BACKBONES, DATASETS, METHODS, PLUGINS, entries, lookup
from ltssl.schedules import Schedule

_DEFAULT_METHOD = "simclr"
_BLANK = {"seed": 0, "plugins": {}, "runtime": {}, "custom_hooks": [], "custom_imports": None}


def load_config(source: str | Path | Mapping[str, Any], overrides: Overrides | None = None) -> Config:
    """The resolved config of a file, a built-in name or a dict."""
    overrides = overrides or Overrides()
    if isinstance(source, Mapping):
        written = dict(source)
    else:
        written, path = read_config(source)
        written.setdefault("name", path.stem)
    config = merged({}, expanded(written))
    modules = module_names(config.get("custom_imports"))
    import_custom(config.get("custom_imports"))
    import_custom(overrides.custom_imports)
    before = _components(config)
    for layer in overrides.layers():
        import_custom(layer.get("custom_imports"))
        modules += module_names(layer.get("custom_imports"))
        for key in ("backbone", "data"):  # arguments for the recipe's type go when a flag chooses another
            if "type" in layer.get(key, {}) and key in config and "recipe" in config:
                config[key].setdefault("type", _recipe(str(config["recipe"]))[key]["type"])
        config = merged(config, _wrapping(layer, config))
    if _components(config) != before and "name" not in overrides.options:
        name = str(config.pop("name", ""))
        if name and name != _name(before, config):  # it may stand for other settings too
            config["name"] = _name(_components(config), {"recipe": name})
    modules = list(dict.fromkeys([*modules, *overrides.custom_imports]))
    config["custom_imports"] = {"imports": modules} if modules else None
    return resolve(config, overrides.data_root)


def resolve(written: Mapping[str, Any], data_root: str | Path | None = None) -> Config:
    """Every key, checked, as plain JSON values. Resolving the result again changes nothing."""
    user = expanded(written)
    for key in user.keys() - parameters(Top).keys():
        raise unknown("config key", key, parameters(Top))
    if "recipe" not in user:
        raise UserError(f"The config needs a `recipe`: one of {', '.join(built_in('recipe'))}.")
    defaults = copy.deepcopy(_recipe(str(user["recipe"])))
    method_presets, plugin_presets = defaults.pop("method_presets"), defaults.pop("plugin_presets")
    method, layers = _method(user.pop("method", _DEFAULT_METHOD), "method", method_presets)
    plugins = {}
    for name, given in sorted(merged({}, {"": user.pop("plugins", {})})[""].items()):
        if given is not None:
            plugins[name], more = _component(PLUGINS, name, given, f"plugins.{name}", plugin_presets)
            layers += more
    config = merged(_BLANK, defaults)
    for layer in [*layers, user, {"method": method, "plugins": plugins}]:
        config = merged(config, layer)
    config.setdefault("name", _name(_components(config), config))
    if isinstance(config["name"], int):
        config["name"] = str(config["name"])
    config = complete(Top, config, "")
    config["data"] = data_section(config["data"], data_root)
    config["backbone"] = _backbone(config["backbone"])
    sections = {"augment": Augment, "optimizer": OptimizerSettings, "schedule": Schedule, "runtime": Runtime}
    for key, section in sections.items():
        config[key] = complete(section, config[key], key)
    config["evaluation"] = evaluation_section(config["evaluation"])
    Augment(**config["augment"])
    return config


@cache
def _recipe(name: str) -> Config:
    if name not in built_in("recipe"):
        raise unknown("recipe", name, built_in("recipe"))
    return read_config(built_in("recipe")[name], "recipe")[0]


def _components(config: Config) -> tuple[Any, list[str]]:
    plugins = [name for name, given in config.get("plugins", {}).items() if given is not None]
    return config.get("method", {}).get("type"), sorted(plugins)


def _name(components: tuple[Any, list[str]], config: Config) -> str:
    method, plugins = components
    return "_".join(map(str, [method or _DEFAULT_METHOD, *plugins, config.get("recipe")]))


def wrapped_methods(method: type) -> list[str]:
    """The arguments of a method class that are themselves methods, like rwSAM's `base`."""
    return [name for name, parameter in parameters(method).items() if parameter.annotation is Method]


def _wrapping(layer: Config, config: Config) -> Config:
    """`layer`, but a wrapper that it chooses wraps the config's own method."""
    new, old = layer.get("method", {}), config.get("method", {})
    if "type" not in new or "type" not in old or wrapped_methods(lookup(METHODS, old["type"])):
        return layer
    slots = {slot: old for slot in wrapped_methods(lookup(METHODS, new["type"]))}
    return {**layer, "method": merged(slots, {k: typed(v, k) if k in slots else v for k, v in new.items()})}


def _method(section: Any, where: str, presets: Config) -> tuple[Config, list[Config]]:
    given = typed(section, where)
    name = given.pop("type", _DEFAULT_METHOD)
    inner, layers = {}, []
    for slot in wrapped_methods(lookup(METHODS, name)):
        inner[slot], more = _method(given.pop(slot, _DEFAULT_METHOD), f"{where}.{slot}", presets)
        layers += more
        if wrapped_methods(lookup(METHODS, inner[slot]["type"])):
            raise UserError(
                f"{name} cannot wrap {inner[slot]['type']}, itself a wrapper. Change `{where}.{slot}`."
            )
    arguments, more = _component(METHODS, name, given, where, presets, skip=tuple(inner))
    return {"type": name, **inner, **arguments}, layers + more


def _component(
    registry: Registry, name: str, given: Any, where: str, presets: Config, skip: tuple[str, ...] = ()
) -> tuple[Config, list[Config]]:
    """A component's complete arguments, and what its presets change in the rest of the config."""
    target, kind = lookup(registry, name), Method if registry is METHODS else Plugin
    if kind not in getattr(target, "__mro__", ()):
        raise UserError(f"The {registry.name} {name!r} must be a subclass of ltssl.{kind.__name__}.")
    arguments: Config = {}
    layers = []
    for preset in _presets(registry, target, presets):
        arguments |= {k: v for k, v in preset.get("arguments", {}).items() if k in parameters(target)}
        layers.append({key: value for key, value in preset.items() if key != "arguments"})
    given = merged(arguments, given) if isinstance(given, Mapping) else given
    setup = next(iter(parameters(target)), "setup")
    return complete(target, given, where, skip=(setup, *skip)), layers


def _presets(registry: Registry, target: type, presets: Config) -> Iterator[Config]:
    """A class takes the presets of its ancestors, and then its own."""
    for ancestor in reversed(target.__mro__):
        for name, entry in entries(registry).items():
            if entry is ancestor and name in presets:
                yield presets[name]


def data_section(section: Mapping[str, Any], root: str | Path | None = None) -> Config:
    """A complete `data` section with absolute paths."""
    given = dict(section)
    target = lookup(DATASETS, name := given.pop("type", ""))
    if root is not None and "root" in parameters(target):
        given["root"] = str(root)
    elif root is not None:
        warn_once(f"{name} reads no folder, so {root} is not used. For your own images, see simclr_folder.")
    for key, value in given.items():
        if (key == "root" or key.endswith("_list")) and isinstance(value, str):
            given[key] = _absolute(value)
    arguments = complete(target, given, "data")
    target(**arguments)  # it checks what it can without the data, like an impossible ratio
    return {"type": name, **arguments}


def _backbone(section: Mapping[str, Any]) -> Config:
    given = dict(section)
    name, checkpoint = given.pop("type", ""), given.pop("checkpoint", None)
    if name not in entries(BACKBONES):
        if not timm.is_model(str(name)):
            raise unknown("backbone", name, [*entries(BACKBONES), *timm.list_models()])
        name, given = "timm", {"name": name, **given}
    arguments = complete(lookup(BACKBONES, name), given, "backbone")
    return {"type": name, **arguments, "checkpoint": _absolute(str(checkpoint)) if checkpoint else None}


def evaluation_section(section: Mapping[str, Any]) -> Config:
    for key in section.keys() - SECTIONS.keys():
        raise unknown("config key", f"evaluation.{key}", (f"evaluation.{name}" for name in SECTIONS))
    return {key: complete(kind, section.get(key, {}), f"evaluation.{key}") for key, kind in SECTIONS.items()}


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())
