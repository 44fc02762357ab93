"""Reading the user's layers, which are a config and the flags that change it, and their recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ltssl.arguments import complete, parameters, without_unset
from ltssl.augment import Augment
from ltssl.catalog import built_in
from ltssl.config.components import components, wrapped_methods
from ltssl.config.files import import_custom, module_names, read_config
from ltssl.config.layers import Config, Layer, Overrides, expanded, merge, nested, section
from ltssl.config.origins import Resolved
from ltssl.config.recipes import Recipe, check_presets, is_gone, layers_of, presets_of, read_recipes
from ltssl.config.resolve import default_name, resolve
from ltssl.config.sections import Top
from ltssl.config.stored import config_of_record, with_added_keys
from ltssl.config.weights import architecture, check_normalisation, names_weights
from ltssl.errors import UserError, unknown
from ltssl.formats.nested import UNSET, flatten, same
from ltssl.logs import warn_once
from ltssl.registry import METHODS, lookup

Source = str | Path | Mapping[str, Any]


def load_config(source: Source, overrides: Overrides | None = None) -> Config:
    """Resolve a file, a built-in name or a dict."""
    return load_resolved(source, overrides).config


def load_resolved(source: Source, overrides: Overrides | None = None) -> Resolved:
    """Do as `load_config`, and keep the origin of each value."""
    overrides = overrides or Overrides()
    file, flags = _read(source, overrides), overrides.layers()
    for layer in (file, *flags):
        import_custom(layer.values.get("custom_imports"))
        for key in layer.values.keys() - parameters(Top).keys():
            raise unknown("config key", key, parameters(Top))
    import_custom(overrides.custom_imports)
    printed = _is_printed(file.values)
    if printed and "square" not in file.values["augment"]:  # by an earlier release
        file = replace(file, values=with_added_keys(file.values))
    recipes = _recipes(section([file, *flags], "recipe"), printed)
    user = [file]
    for flag in flags:
        user = [*_wrapped_by(flag, user), flag]
    modules = [name for layer in user for name in module_names(layer.values.get("custom_imports"))]
    modules += [*overrides.custom_imports, *(name for recipe in recipes for name in recipe.modules)]
    imports = {"_delete_": True, "imports": list(dict.fromkeys(modules))}
    last: Config = {"custom_imports": imports if modules else None}
    if "name" in file.values and "name" not in overrides.options:
        last |= _renamed(merge([file])[0], merge(user)[0])
    if printed and _types([file]) != _types(user):
        user[0] = replace(user[0], values=_changes_in(file, recipes) | _choice_in(user[0].values))
    if printed and names_weights([file]) and architecture(user) != architecture([file]):
        user[0] = _without_input(user[0])
    resolved = resolve([*user, Layer("default", last)], recipes, overrides.data_root)
    check_normalisation(resolved)
    _warn_of_shadows(resolved, recipes, file, flags)
    return resolved


def _read(source: Source, overrides: Overrides) -> Layer:
    if isinstance(source, Mapping):
        return Layer("your config", expanded(source), own=True)
    content, path = read_config(source)
    if content.get("format") == "ltssl-record":
        import_custom(overrides.custom_imports)
        content = config_of_record(path)
    if path.is_file() or "method" in content:  # a bare recipe's run is named after the method that it chooses
        content = {"name": path.stem} | content
    return Layer(path.name, expanded(content), own=True)


def _is_printed(config: Config) -> bool:
    """Whether ltssl wrote `config`. Nobody writes every key of `augment` by hand."""
    every = without_unset(Augment, complete(Augment, {}, "augment")).keys()
    return isinstance(config.get("augment"), Mapping) and config["augment"].keys() >= every


def _recipes(recipe: Any, printed: bool) -> list[Recipe]:
    if recipe == {}:
        raise UserError(f"The config needs a `recipe`: a file, or one of {', '.join(built_in('recipe'))}.")
    if printed and is_gone(recipe):
        warn_once(f"The recipe {recipe} is gone. Going on with the config's own values, and no presets.")
        return []
    recipes = read_recipes(recipe)
    for one in recipes:
        if one.own and not printed:
            check_presets(one)
    return recipes


def _slots(method: Config) -> list[str]:
    return wrapped_methods(lookup(METHODS, method["type"])) if "type" in method else []


def _wrapped_by(flag: Layer, layers: list[Layer]) -> list[Layer]:
    """Move the method of `layers` into the wrapper that `flag` chooses, if it chooses one."""
    new, old = flag.values.get("method", {}), section(layers, "method")
    if not _slots(new) or "type" not in old or _slots(old):
        return layers
    moved = []
    for layer in layers:
        method = {"type": new["type"]} | dict.fromkeys(_slots(new), layer.values.get("method", {}))
        moved.append(replace(layer, values=layer.values | {"method": method}))
    return moved


def _renamed(written: Config, flagged: Config) -> Config:
    """Return a new `name` if flags change the method or the plug-ins."""
    name, recipe = str(written["name"]), flagged["recipe"]
    usual = default_name(written, recipe)
    named, chosen = (config.get("method", {}).get("type") for config in (written, flagged))
    if named == chosen and usual == default_name(flagged, recipe):
        return {}
    return {"name": default_name(flagged, recipe if name == usual else name)}  # a name may stand for more


def _types(layers: list[Layer]) -> Any:
    """Return what chooses the presets: the methods, the plug-ins, and whether there are weights."""
    config = merge(layers)[0]
    method = config.get("method", {})
    inner = [expanded({"method": method.get(slot, {})})["method"].get("type") for slot in _slots(method)]
    return default_name(config, ""), inner, names_weights(layers)


def _choice_in(config: Config) -> Config:
    return {key: config[key] for key in ("recipe", "method", "plugins", "data") if key in config}


def _changes_in(printed: Layer, recipes: Sequence[Recipe]) -> Config:
    """Return the values of a printed config that do not just repeat its recipe and presets."""
    config = printed.values
    lacking = {"epochs", "batch_size", "backbone", "optimizer"} - merge(layers_of(recipes, []))[0].keys()
    kept = {key: config[key] for key in config if key in lacking}
    if names_weights([printed]):
        kept["backbone"] = config["backbone"]
    usual = flatten(resolve([Layer("", _choice_in(config) | kept)], recipes).config)
    flat = flatten(config)
    changes = nested({key: flat[key] for key in flat if not same(usual.get(key, UNSET), flat[key])})
    if "backbone" in changes:  # an architecture's arguments stand together
        changes["backbone"] |= {key: value for key, value in config["backbone"].items() if key != "init"}
    return changes | kept


def _without_input(printed: Layer) -> Layer:
    """Drop what a printed config says of its own weights' input, which would be wrong for another model."""
    augment = printed.values.get("augment", {})
    kept = {key: value for key, value in augment.items() if key not in ("mean", "std", "interpolation")}
    return replace(printed, values=printed.values | {"augment": kept})


def _warn_of_shadows(resolved: Resolved, recipes: Sequence[Recipe], file: Layer, flags: list[Layer]) -> None:
    """Warn where the file overrules the presets of a component that a flag chose."""
    asked = {key.removesuffix(".type") for key in merge(flags)[1] if key.startswith("method.")}
    asked |= {f"plugins.{name}" for name in section(flags, "plugins")}
    flat = flatten(resolved.config)
    for component in (one for one in components(resolved.config) if one.key in asked):
        lost = [
            f"{key}={flat.get(key)!r} (the preset is {value!r})"
            for key, value in flatten(merge(presets_of(recipes, component))[0]).items()
            if resolved.origin(key) == file.origin and not same(flat.get(key), value)
        ]
        if lost:
            warn_once(
                f"{file.origin} overrides presets of {component.name}: {', '.join(lost)}. Remove those keys "
                "to take them."
            )
