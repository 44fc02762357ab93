"""Completing a config: the recipe, then its presets for the components, then the user's own values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ltssl.arguments import complete, complete_with, not_taken, parameters
from ltssl.augment import Augment
from ltssl.catalog import built_in
from ltssl.config.components import Named, wrapped_methods
from ltssl.config.files import is_recipe_file
from ltssl.config.hooks import check_backends, check_hooks
from ltssl.config.layers import Config, expanded, merged, nested, typed
from ltssl.config.origins import Traced
from ltssl.config.recipes import Preset, Recipe, read_recipe, recipe_name
from ltssl.config.sections import PLAIN_SECTIONS, Top
from ltssl.config.starting import gentle_presets, in_its_patches, sized, with_gentle_settings, with_weights
from ltssl.contract import Method, Plugin
from ltssl.data.loading import AnyData
from ltssl.data.pool import UNUSED
from ltssl.errors import UserError, unknown
from ltssl.evaluation import settings_of, usual_sections
from ltssl.formats.identity import starts_from_weights
from ltssl.formats.nested import flatten
from ltssl.logs import warn_once
from ltssl.nets.adapting import Adapt
from ltssl.nets.backbones import AnyBackbone
from ltssl.registry import BACKBONES, DATASETS, EVALUATORS, METHODS, PLUGINS, entries, lookup

_DEFAULT_METHOD = "simclr"
_BLANK: Config = {"seed": 0, "plugins": {}, "custom_hooks": [], "vis_backends": [], "custom_imports": None}
_BLANK |= {section: {} for section in (*PLAIN_SECTIONS, "evaluation")}
_PRINTED = {"epochs", "batch_size", "data", "backbone", "method", "plugins", "evaluation", *PLAIN_SECTIONS}

Taken = list[tuple[Named, Preset]]


def resolve(written: Mapping[str, Any], data_root: str | Path | None = None) -> Config:
    """Every key, checked, as plain JSON values. Resolving the result again changes nothing."""
    user = Traced.of(expanded(written), "your config")
    return resolve_traced(user, recipe_of(user.config), data_root).config


def recipe_of(written: Config) -> Recipe:
    """A run's own config.py holds every setting, so it outlives its recipe's file."""
    if "recipe" not in written:
        for key in written.keys() - parameters(Top).keys():
            raise unknown("config key", key, parameters(Top))
        raise UserError(f"The config needs a `recipe`: a file, or one of {', '.join(built_in('recipe'))}.")
    recipe = written["recipe"]
    if is_recipe_file(recipe) and not Path(recipe).expanduser().exists() and is_whole(written):
        warn_once(f"The recipe {recipe} is gone. Going on with the config's own values, and no presets.")
        return Recipe()
    return read_recipe(recipe)


def is_whole(written: Config) -> bool:
    """Whether a config sets every section, as a run's own does, and so needs no recipe."""
    return written.keys() >= _PRINTED


def resolve_traced(user: Traced, recipe: Recipe, data_root: str | Path | None = None) -> Traced:
    """`resolve`, with the origin of each value."""
    given = dict(user.config)
    for key in given.keys() - parameters(Top).keys():
        raise unknown("config key", key, parameters(Top))
    asked, plugins, of_plugins = given.pop("method", _DEFAULT_METHOD), {}, Taken()
    _, taken = _method(asked, "method", recipe)
    for name, arguments in sorted(given.pop("plugins", {}).items()):
        if arguments is not None:
            plugins[name], more = _component(Named(f"plugins.{name}", PLUGINS, name), arguments, recipe)
            of_plugins += more
    laid = Traced(_BLANK).under(recipe.settings.config, recipe.settings.origins)
    for _, preset in taken + of_plugins:
        laid = laid.under(preset.settings, preset.origin)
    recipe_size = laid.config["augment"].get("size")
    laid = with_weights(laid, Traced(given, user.origins), recipe)
    method, taken = _method(asked, "method", gentle_presets(recipe, laid.config))
    laid = with_gentle_settings(laid, [preset for _, preset in taken])
    if "augment.size" not in user.origins:
        laid = in_its_patches(laid)
    if "backbone.init" not in user.origins and not _starts_at_random(laid.config.get("backbone", {})):
        laid.config.get("backbone", {}).pop("init", None)
    config = _completed(laid.config | {"method": method, "plugins": plugins}, data_root)
    origins = {
        key: preset.origin for component, preset in taken + of_plugins for key in preset.values(component)
    }
    origins |= laid.origins | user.origins | ({"data.root": "--data-root"} if data_root is not None else {})
    if recipe_size:
        config = _with_local_size(config, user, config["augment"]["size"] / recipe_size)
    return Traced(config, origins)


def _with_local_size(config: Config, user: Traced, scale: float) -> Config:
    """Local crops that a preset sizes keep their proportion to the large views."""
    for key, size in flatten(config).items():
        if key.endswith(".local_view.size") and key not in flatten(user.config):
            config = merged(config, nested({key: round(size * scale)}))
    return config


def _starts_at_random(backbone: Config) -> bool:
    """Whether a recipe's `backbone.init` applies. Its presets also reach recipes with another backbone."""
    kind = entries(BACKBONES).get(backbone.get("type", ""))
    return kind is not None and "init" in parameters(kind) and not backbone.get("checkpoint")


def _completed(config: Config, data_root: str | Path | None) -> Config:
    config.setdefault("name", default_name(chosen(config), config["recipe"]))
    if isinstance(config["name"], int):
        config["name"] = str(config["name"])
    if is_recipe_file(config["recipe"]):
        config["recipe"] = _absolute(config["recipe"])
    config = complete(Top, config, "")
    config["data"] = data_section(config["data"], data_root)
    for key, section in PLAIN_SECTIONS.items():
        config[key] = complete(section, config[key], key)
    config["backbone"] = sized(_backbone(config["backbone"]), config["augment"]["size"])
    if config["adapt"] is not None:
        config["adapt"] = complete(Adapt, config["adapt"], "adapt")
    if not starts_from_weights(config) and config.pop("adapt"):
        raise UserError("`adapt` says how starting weights are trained. Name some, as with --pretrained.")
    config["evaluation"] = evaluation_section(config["evaluation"])
    Augment(**config["augment"])
    check_hooks(config["custom_hooks"])
    check_backends(config["vis_backends"])
    return config


def chosen(config: Config) -> tuple[Any, list[str]]:
    """The names of the method and the plug-ins of a config, resolved or not."""
    plugins = [name for name, given in config.get("plugins", {}).items() if given is not None]
    return config.get("method", {}).get("type"), sorted(plugins)


def default_name(components: tuple[Any, list[str]], recipe: Any) -> str:
    method, plugins = components
    return "_".join(map(str, [method or _DEFAULT_METHOD, *plugins, recipe_name(recipe)]))


def _method(section: Any, where: str, recipe: Recipe) -> tuple[Config, Taken]:
    given = typed(section, where)
    method = Named(where, METHODS, given.pop("type", _DEFAULT_METHOD))
    inner, taken = {}, []
    for slot in wrapped_methods(method.kind):
        inner[slot], more = _method(given.pop(slot, _DEFAULT_METHOD), f"{where}.{slot}", recipe)
        taken += more
        if wrapped_methods(lookup(METHODS, inner[slot]["type"])):
            raise UserError(
                f"{method.name} cannot wrap {inner[slot]['type']}, itself a wrapper. Change `{where}.{slot}`."
            )
    arguments, more = _component(method, given, recipe, skip=tuple(inner))
    return {"type": method.name, **inner, **arguments}, taken + more


def _component(
    component: Named, given: Any, recipe: Recipe, skip: tuple[str, ...] = ()
) -> tuple[Config, Taken]:
    """A component's complete arguments, and the presets that it takes."""
    kind, parent = component.kind, Method if component.registry is METHODS else Plugin
    if parent not in getattr(kind, "__mro__", ()):
        raise UserError(
            f"The {component.registry.name} {component.name!r} must be a subclass of ltssl.{parent.__name__}."
        )
    presets = list(recipe.presets_of(component))
    arguments = {key: value for preset in presets for key, value in preset.arguments_of(kind).items()}
    given = merged(arguments, given) if isinstance(given, Mapping) else given
    setup = next(iter(parameters(kind)), "setup")
    return complete(kind, given, component.key, (setup, *skip)), [(component, preset) for preset in presets]


def data_section(section: Mapping[str, Any], root: str | Path | None = None) -> Config:
    """A complete `data` section with absolute paths."""
    given = dict(section)
    target = lookup(DATASETS, name := given.pop("type", ""))
    if root is not None and "root" in parameters(target):
        given["root"] = str(root)
    elif root is not None:
        warn_once(f"{name} reads no folder, so {root} is not used. For your own images, see simclr_folder.")
    for key, value in given.items():
        pooled = key in not_taken(AnyData, target, given) and key.startswith("pool") and value != UNUSED
        if (key == "root" or key.endswith("_list") or pooled) and isinstance(value, str):
            given[key] = _absolute(value)
    arguments, common = complete_with(AnyData, target, given, "data")
    target(**arguments)  # it checks what it can without the data, like an impossible ratio
    return {"type": name, **arguments, **common}


def _backbone(section: Mapping[str, Any]) -> Config:
    given = dict(section)
    name, checkpoint = given.pop("type", ""), given.pop("checkpoint", None)
    arguments, common = complete_with(AnyBackbone, lookup(BACKBONES, name), given, "backbone")
    if "prefix" in common and not checkpoint:
        raise UserError("`backbone.prefix` chooses a network in a file. Set `backbone.checkpoint` too.")
    return {
        "type": name,
        **arguments,
        "checkpoint": _absolute(str(checkpoint)) if checkpoint else None,
    } | common


def evaluation_section(section: Mapping[str, Any]) -> Config:
    """Most protocols have a section only if they were given one."""
    for key in section.keys() - (known := entries(EVALUATORS)):
        raise unknown("config key", f"evaluation.{key}", (f"evaluation.{name}" for name in known))
    return {key: settings_of(key, section.get(key, {})) for key in [*usual_sections(), *section]}


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())
