"""Resolving a config: choose the components and the backbone, merge the layers, check, and derive sizes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ltssl.arguments import complete, complete_with, not_taken, parameters
from ltssl.augment import Augment
from ltssl.config.components import components, wrapped_methods
from ltssl.config.files import is_recipe_file
from ltssl.config.hooks import check_backends, check_hooks
from ltssl.config.layers import Config, Layer, merge, section, typed
from ltssl.config.origins import Resolved
from ltssl.config.recipes import Recipe, layers_of, recipe_name, starts_of
from ltssl.config.sections import PLAIN_SECTIONS, Top
from ltssl.config.sizes import with_sizes
from ltssl.config.weights import WEIGHTS, chosen_backbone, gentle_layers, names_weights, tell_overridden
from ltssl.contract import Method, Plugin
from ltssl.data.loading import AnyData
from ltssl.data.pool import UNUSED
from ltssl.errors import UserError, unknown
from ltssl.evaluation import settings_of, usual_sections
from ltssl.formats.identity import starts_from_weights
from ltssl.formats.nested import flatten
from ltssl.logs import warn_once
from ltssl.nets.adapt import Adapt
from ltssl.nets.backbones import AnyBackbone
from ltssl.registry import BACKBONES, DATASETS, EVALUATORS, METHODS, PLUGINS, Registry, entries, lookup

_DEFAULT_METHOD = "simclr"
_BLANK: Config = {"seed": 0, "custom_hooks": [], "vis_backends": [], "custom_imports": None}
_BLANK |= {key: {} for key in (*PLAIN_SECTIONS, "evaluation")}


def resolve(user: list[Layer], recipes: Sequence[Recipe], data_root: str | Path | None = None) -> Resolved:
    """Give every key a checked, plain value. Resolving the result again changes nothing."""
    own, own_origins = merge(user)
    choice = _choice(own, _usual_method(recipes, user))
    chosen = list(components(choice))
    # A list of plug-ins replaces the user's earlier ones, but not their presets.
    user = [replace(layer, values=layer.values | choice) for layer in user]

    plain = len(recipes)  # a recipe that names weights, or builds on one that does, was made for them
    while plain and names_weights(layers_of(recipes[:plain], [])):
        plain -= 1
    below, above = layers_of(recipes[:plain], chosen), layers_of(recipes[plain:], chosen)
    backbone, said = chosen_backbone(below + above + user, own.get("backbone", {}))
    start = [Layer(WEIGHTS, {"augment": said.get("augment", {})})]
    if starts_from_weights({"backbone": backbone}) and section(below + above + user, "adapt") is not None:
        start += gentle_layers(recipes, chosen, above + user)
    layers = [*below, *start, *above, *user]
    if section(layers, "data").get("type") == "folder":  # a crop would lose the ends of an elongated image
        layers.insert(0, Layer("default for your own images", {"augment": {"square": "squash"}}))
    layers.insert(0, Layer("default", _BLANK))

    config, origins = merge(layers)
    if "backbone.init" not in own_origins and not _takes_init(backbone):
        backbone.pop("init", None)
    config = completed(config | {"backbone": backbone}, data_root)
    fixed = own_origins.keys() | (flatten(said).keys() & {"backbone.antialias"})
    config = with_sizes(config, fixed, section(below + above, "augment").get("size"))
    given = {key for layer in layers if layer.own for key in flatten(layer.values)}
    tell_overridden(said.get("augment", {}), config["augment"])

    origins = dict.fromkeys(flatten(said), WEIGHTS) | origins | own_origins
    if "backbone.type" in origins:
        origins.setdefault("backbone.name", origins["backbone.type"])
    if data_root is not None:
        origins["data.root"] = "--data-root"
    return Resolved(config, origins, sorted(given))


def _usual_method(recipes: Sequence[Recipe], user: list[Layer]) -> str:
    """Return the method of a config that names none."""
    named = [start.method for start in starts_of(recipes) if start.method]
    return named[-1] if named and names_weights(layers_of(recipes, []) + user) else _DEFAULT_METHOD


def _choice(own: Config, usual: str) -> Config:
    """Return the user's `method` and `plugins`, with every type named and checked."""
    method = {"type": usual} | own.get("method", {})
    for slot in wrapped_methods(_kind(METHODS, method["type"])):
        base = _DEFAULT_METHOD if method["type"] == usual else usual
        inner = method[slot] = {"type": base} | typed(method.get(slot, {}), f"method.{slot}")
        if wrapped_methods(_kind(METHODS, inner["type"])):
            raise UserError(
                f"{method['type']} cannot wrap {inner['type']}, itself a wrapper. Change `method.{slot}`."
            )
    plugins = {name: given for name, given in sorted(own.get("plugins", {}).items()) if given is not None}
    for name in plugins:
        _kind(PLUGINS, name)
    return {"method": method, "plugins": plugins}


def _kind(registry: Registry, name: str) -> Any:
    kind, parent = lookup(registry, name), Method if registry is METHODS else Plugin
    if parent not in getattr(kind, "__mro__", ()):
        raise UserError(f"The {registry.name} {name!r} must be a subclass of ltssl.{parent.__name__}.")
    return kind


def _takes_init(backbone: Config) -> bool:
    """Whether a recipe's `backbone.init` applies. Its presets also reach recipes with another backbone."""
    return "init" in parameters(lookup(BACKBONES, backbone["type"])) and not backbone.get("checkpoint")


def completed(config: Config, data_root: str | Path | None = None) -> Config:
    """Check a merged config, and fill in the defaults."""
    name = config.get("name", default_name(config, config["recipe"]))
    config = config | {"name": str(name) if isinstance(name, int) else name}
    if is_recipe_file(config["recipe"]):
        config["recipe"] = _absolute(config["recipe"])
    config["method"] = _method(config["method"], "method")
    config["plugins"] = {
        name: _arguments(lookup(PLUGINS, name), given, f"plugins.{name}")
        for name, given in sorted(config["plugins"].items())
    }
    config = complete(Top, config, "")
    config["data"] = data_section(config["data"], data_root)
    for key, kind in PLAIN_SECTIONS.items():
        config[key] = complete(kind, config[key], key)
    config["backbone"] = _backbone(config["backbone"])
    if config["adapt"] is not None:
        config["adapt"] = complete(Adapt, config["adapt"], "adapt")
    if not starts_from_weights(config) and config.pop("adapt"):
        raise UserError("`adapt` says how starting weights are trained. Name some, as with --pretrained.")
    config["evaluation"] = evaluation_section(config["evaluation"])
    Augment(**config["augment"])
    check_hooks(config["custom_hooks"])
    check_backends(config["vis_backends"])
    return config


def default_name(config: Config, recipe: Any) -> str:
    """Name a config, resolved or not, after its method, its plug-ins and `recipe`."""
    plugins = sorted(name for name, given in config.get("plugins", {}).items() if given is not None)
    method = config.get("method", {}).get("type", _DEFAULT_METHOD)
    return "_".join(map(str, [method, *plugins, recipe_name(recipe)]))


def _method(keys: Config, where: str) -> Config:
    given = dict(keys)
    kind = lookup(METHODS, name := given.pop("type"))
    inner = {slot: _method(given.pop(slot), f"{where}.{slot}") for slot in wrapped_methods(kind)}
    return {"type": name, **inner, **_arguments(kind, given, where, *inner)}


def _arguments(kind: type, given: Any, where: str, *slots: str) -> Config:
    setup = next(iter(parameters(kind)), "setup")
    return complete(kind, given, where, (setup, *slots))


def data_section(keys: Mapping[str, Any], root: str | Path | None = None) -> Config:
    """Complete a `data` section, and make its paths absolute."""
    given = dict(keys)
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


def _backbone(keys: Mapping[str, Any]) -> Config:
    given = dict(keys)
    name, checkpoint = given.pop("type", ""), given.pop("checkpoint", None)
    arguments, common = complete_with(AnyBackbone, lookup(BACKBONES, name), given, "backbone")
    if "prefix" in common and not checkpoint:
        raise UserError("`backbone.prefix` chooses a network in a file. Set `backbone.checkpoint` too.")
    return {
        "type": name,
        **arguments,
        "checkpoint": _absolute(str(checkpoint)) if checkpoint else None,
    } | common


def evaluation_section(given: Mapping[str, Any]) -> Config:
    """Complete the protocols that every config has, and those that `given` names."""
    for key in given.keys() - (known := entries(EVALUATORS)):
        raise unknown("config key", f"evaluation.{key}", (f"evaluation.{name}" for name in known))
    return {key: settings_of(key, given.get(key, {})) for key in [*usual_sections(), *given]}


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())
