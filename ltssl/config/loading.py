"""From a config and the flags that change it to a resolved config."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ltssl.config.components import wrapped_methods
from ltssl.config.files import import_custom, module_names, read_config
from ltssl.config.from_record import config_of_record
from ltssl.config.layers import Config, Overrides, expanded, merged, typed
from ltssl.config.origins import Traced
from ltssl.config.printed import is_printed, making_way
from ltssl.config.recipes import Recipe, same
from ltssl.config.resolve import chosen, default_name, is_whole, recipe_of, resolve_traced
from ltssl.formats.identity import starts_from_weights
from ltssl.formats.nested import flatten
from ltssl.logs import warn_once
from ltssl.registry import METHODS, lookup


def load_config(source: str | Path | Mapping[str, Any], overrides: Overrides | None = None) -> Config:
    """The resolved config of a file, a built-in name or a dict."""
    return load_traced(source, overrides).config


def load_traced(source: str | Path | Mapping[str, Any], overrides: Overrides | None = None) -> Traced:
    """`load_config`, with the origin of each value."""
    overrides = overrides or Overrides()
    if isinstance(source, Mapping):
        content, file = dict(source), "your config"
    else:
        content, path = read_config(source)
        if content.get("format") == "ltssl-record":
            import_custom(overrides.custom_imports)
            content = config_of_record(path)
        content.setdefault("name", path.stem)
        file = path.name
    user = written = Traced.of(expanded(content), file)
    modules = module_names(content.get("custom_imports"))
    import_custom(content.get("custom_imports"))
    import_custom(overrides.custom_imports)
    if "recipe" in written.config and "recipe" not in overrides.options:
        recipe_of(written.config)  # it may import the method that a flag names
    for flag, layer in overrides.by_flag():
        import_custom(layer.get("custom_imports"))
        modules += module_names(layer.get("custom_imports"))
        user = _with_types(user, layer)
        user = user.under(_wrapping(layer, user.config), _wrapped_origins(layer, flag, user))
    before, after = chosen(written.config), chosen(user.config)
    if after != before and "name" not in overrides.options:
        name = str(user.config.pop("name", ""))
        if name and name != default_name(before, user.config.get("recipe")):  # it may stand for more
            user.config["name"] = default_name(after, name)
        user.origins.pop("name", None)
    recipe = recipe_of(user.config)
    modules = list(dict.fromkeys([*modules, *overrides.custom_imports, *recipe.modules]))
    user.config["custom_imports"] = {"imports": modules} if modules else None
    switched = _choice(user.config) != _choice(written.config)
    if switched or not is_whole(written.config):
        recipe.check_owners()
    if switched and is_printed(written.config):
        user = making_way(user, written.config, recipe, file)
    resolved = resolve_traced(user, recipe, overrides.data_root)
    _warn_of_shadows(resolved, recipe, file, overrides)
    return resolved


def _choice(config: Config) -> Any:
    """`chosen`, the methods that a wrapper holds, and whether there are starting weights."""
    method = config.get("method", {})
    slots = wrapped_methods(lookup(METHODS, method["type"])) if "type" in method else []
    wrapped = [typed(method.get(slot, {}), slot).get("type") for slot in slots]
    return chosen(config), wrapped, starts_from_weights({"backbone": {}} | config)


def _with_types(user: Traced, layer: Config) -> Traced:
    """Arguments that were written for the recipe's type must go when `layer` chooses another."""
    for key in ("backbone", "data"):
        if "type" in layer.get(key, {}) and "type" not in user.config.get(key, ["type"]):
            recipe = recipe_of(user.config).settings if "recipe" in user.config else Traced()
            if "type" in recipe.config.get(key, {}):
                user = user.under({key: {"type": recipe.config[key]["type"]}}, recipe.origin(f"{key}.type"))
    return user


def _slots(layer: Config, config: Config) -> list[str]:
    """Where a wrapper that `layer` chooses takes the config's own method."""
    new, old = layer.get("method", {}), config.get("method", {})
    if "type" not in new or "type" not in old or wrapped_methods(lookup(METHODS, old["type"])):
        return []
    return wrapped_methods(lookup(METHODS, new["type"]))


def _wrapping(layer: Config, config: Config) -> Config:
    slots = {slot: config["method"] for slot in _slots(layer, config)}
    if not slots:
        return layer
    given = {key: typed(value, key) if key in slots else value for key, value in layer["method"].items()}
    return {**layer, "method": merged(slots, given)}


def _wrapped_origins(layer: Config, flag: str, user: Traced) -> dict[str, str]:
    moved = {
        key.replace("method.", f"method.{slot}.", 1): origin
        for slot in _slots(layer, user.config)
        for key, origin in user.origins.items()
        if key.startswith("method.")
    }
    return moved | Traced.of(layer, flag).origins


def _warn_of_shadows(resolved: Traced, recipe: Recipe, file: str, overrides: Overrides) -> None:
    """Whoever picks a component by flag expects its presets, and may not know that a file overrules them."""
    asked = set()
    for layer in overrides.layers():
        asked |= {f"plugins.{name}" for name in layer.get("plugins", {})}
        asked |= {key.removesuffix(".type") for key in flatten(layer) if key.startswith("method.")}
    flat, shadowed = flatten(resolved.config), defaultdict(list)
    for key, (value, component, _) in recipe.preset_values(resolved.config).items():
        if component.key in asked and resolved.origin(key) == file and not same(flat.get(key), value):
            shadowed[component.name].append(f"{key}={flat.get(key)!r} (the preset is {value!r})")
    for name, listed in shadowed.items():
        warn_once(f"{file} overrides presets of {name}: {', '.join(listed)}. Remove those keys to take them.")
