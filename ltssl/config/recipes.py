"""Recipes: the settings that a config starts from, and their presets for some methods and plug-ins."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from ltssl.arguments import parameters
from ltssl.catalog import built_in
from ltssl.config.components import Named, components
from ltssl.config.files import is_recipe_file, module_names, read_config
from ltssl.config.layers import Config, Layer, expanded, merge
from ltssl.config.sections import Top
from ltssl.errors import UserError, unknown
from ltssl.formats.nested import flatten, same
from ltssl.registry import METHODS, PLUGINS, Registry, entries

_PRESETS = {"method_presets": METHODS, "plugin_presets": PLUGINS}
_OF_A_CONFIG = ("name", "recipe", "method", "plugins", "custom_imports")


@dataclass(frozen=True)
class Recipe:
    """One recipe file, without those that it builds on. It is `own` if the user wrote it.

    A preset is a component's arguments, and settings elsewhere. Only a `from_weights` has a `method`.
    """

    name: str
    own: bool
    settings: Config
    presets: dict[Registry, dict[str, tuple[Config, Config]]]
    from_weights: "Recipe | None" = None
    method: str | None = None
    modules: Sequence[str] = ()


def starts_of(recipes: Sequence[Recipe]) -> list[Recipe]:
    """Return the `from_weights` of those `recipes` that have one."""
    return [recipe.from_weights for recipe in recipes if recipe.from_weights]


def layers_of(recipes: Sequence[Recipe], chosen: Sequence[Named]) -> list[Layer]:
    """Return the settings of `recipes`, and then their presets for the `chosen` components."""
    settings = [Layer(f"recipe {recipe.name}", recipe.settings, recipe.own) for recipe in recipes]
    return settings + [layer for component in chosen for layer in presets_of(recipes, component)]


def presets_of(recipes: Sequence[Recipe], component: Named) -> Iterator[Layer]:
    """Yield the presets of a component's ancestors, and then its own."""
    kind, registry = component.kind, component.registry
    known = entries(registry)
    for ancestor in reversed(kind.__mro__):
        for recipe in recipes:
            owners = known if recipe.own else registry.built_in  # never a user's namesake of a built-in
            for name, (arguments, settings) in recipe.presets[registry].items():
                if owners.get(name) is ancestor:
                    taken = {key: value for key, value in arguments.items() if key in parameters(kind)}
                    values = settings | _placed(taken, component.key)
                    yield Layer(f"preset {name} of {recipe.name}", values, recipe.own)


def _placed(arguments: Config, key: str) -> Config:
    """Nest a preset's `arguments` under `key`. One that is a dict replaces the inherited one."""
    values = {name: it | {"_delete_": True} if isinstance(it, dict) else it for name, it in arguments.items()}
    for part in reversed(key.split(".")):
        values = {part: values}
    return values


def check_presets(recipe: Recipe) -> None:
    """Refuse a preset for an unknown component or argument. Import the config's modules first."""
    for registry, presets in recipe.presets.items():
        known = entries(registry)
        for name, (arguments, _) in presets.items():
            if name not in known:
                raise UserError(
                    f"{recipe.name} has a preset that nothing takes. {unknown(registry.name, name, known)} "
                    "If it is your own, list its module in that recipe's `custom_imports`."
                )
            valid = list(parameters(known[name]))[1:]
            for key in arguments.keys() - valid:
                mistake = unknown(f"argument of the {registry.name} {name}:", key, valid)
                raise UserError(f"In the recipe {recipe.name}: {mistake}")
    if recipe.from_weights:
        check_presets(recipe.from_weights)


def describe_presets(config: Config) -> Iterator[str]:
    """Yield a line for each component whose presets a resolved config has taken."""
    recipes, flat = recipes_of(config), flatten(config)
    if config.get("adapt"):
        recipes = [*recipes, gentle_recipe(), *starts_of(recipes)]
    for component in components(config):
        values = flatten(merge(presets_of(recipes, component))[0])
        if taken := {key.partition(".")[0] for key in values if same(flat.get(key), values[key])}:
            yield f"Presets of {component.name} change {', '.join(sorted(taken))}. See --show-origin."


def recipe_name(recipe: Any) -> str:
    """Return a config's `recipe` as a word, for the names of runs."""
    return Path(recipe).stem if is_recipe_file(recipe) else str(recipe)


def is_gone(recipe: Any) -> bool:
    return is_recipe_file(recipe) and not Path(recipe).expanduser().is_file()


def recipes_of(config: Config) -> list[Recipe]:
    """Read the recipes of a resolved config, which outlives their files."""
    return [] if is_gone(config["recipe"]) else read_recipes(config["recipe"])


def read_recipes(recipe: Any, chain: tuple[Path, ...] = ()) -> list[Recipe]:
    """Read a recipe, after those that it builds on. `chain` is the files that build on it."""
    if not is_recipe_file(recipe):
        return [_built_in(str(recipe))]
    if is_gone(recipe):
        raise UserError(f"There is no recipe file at {recipe}. A config names it from its own folder.")
    if (path := Path(recipe).expanduser().resolve()) in chain:
        raise UserError(f"The recipe {path} builds on itself. Change its `recipe`.")
    content = read_config(path, "recipe")[0]
    bases = read_recipes(content.pop("recipe"), (*chain, path)) if "recipe" in content else []
    modules = [_beside(path, module) for module in module_names(content.pop("custom_imports", None))]
    try:
        return [*bases, replace(_recipe(content, path.name, own=True), modules=modules)]
    except UserError as error:
        raise UserError(f"In the recipe {path}: {error}") from None


@cache
def _built_in(name: str) -> Recipe:
    if name not in built_in("recipe"):
        mistake = unknown("recipe", name, built_in("recipe"))
        raise UserError(f"{mistake} Name one of your own by its file, as in recipe='my_recipe.py'.")
    return _recipe(read_config(built_in("recipe")[name], "recipe")[0], name)


@cache
def gentle_recipe() -> Recipe:
    """Read the recipe that every start from weights takes."""
    path = resources.files("ltssl.configs") / "recipes" / "_gentle.py"
    return _recipe(read_config(str(path), "recipe")[0], "gentle")


def _beside(recipe: Path, module: str) -> str:
    """Name `module` so that it is also found from the folder of a config that uses `recipe`."""
    file = recipe.parent / f"{module.removesuffix('.py')}.py"
    return str(file) if file.is_file() else module


def _recipe(content: Config, name: str, own: bool = False) -> Recipe:
    from_weights = None
    if start := _dict(content.pop("from_weights", {}), "from_weights"):
        method = start.pop("method", None)
        if "backbone" in start or not isinstance(method, str | None):
            raise UserError("`from_weights` takes no `backbone`, and only the name of a `method`.")
        from_weights = replace(_recipe(start, f"{name}, from weights", own), method=method)
    presets: dict[Registry, Config] = {registry: {} for registry in _PRESETS.values()}
    for key, registry in _PRESETS.items():
        for owner, preset in _dict(content.pop(key, {}), key).items():
            settings = _dict(preset, f"{key}.{owner}")
            arguments = _dict(settings.pop("arguments", {}), f"{key}.{owner}.arguments")
            presets[registry][owner] = arguments, _settings(settings, f"{key}.{owner}.")
    return Recipe(name, own, _settings(content, ""), presets, from_weights)


def _dict(value: Any, where: str) -> Config:
    if not isinstance(value, Mapping):
        raise UserError(f"`{where}` must be a dict, not {value!r}.")
    return dict(value)


def _settings(given: Config, prefix: str) -> Config:
    valid = [key for key in parameters(Top) if key not in _OF_A_CONFIG]
    for key in given.keys() & _OF_A_CONFIG:
        raise UserError(
            f"`{prefix}{key}` belongs in a config. A recipe gives a component's arguments as a preset, as in "
            "method_presets=dict(simclr=dict(arguments=dict(temperature=0.5)))."
        )
    for key in given.keys() - valid:
        hint = ["arguments"] if prefix else [*_PRESETS, "from_weights"]
        raise unknown("key", prefix + key, (prefix + name for name in [*valid, *hint]))
    return expanded(given)
