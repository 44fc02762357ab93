"""Recipes: the settings that a config starts from, and their presets for some methods and plug-ins."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from ltssl.arguments import parameters
from ltssl.catalog import built_in
from ltssl.config.components import Named, components
from ltssl.config.files import is_recipe_file, module_names, read_config
from ltssl.config.layers import Config, expanded, merged, nested
from ltssl.config.origins import Traced
from ltssl.config.sections import Top
from ltssl.errors import UserError, unknown
from ltssl.formats.nested import canonical, flatten, plain
from ltssl.registry import METHODS, PLUGINS, Registry, entries

_PRESETS = {"method_presets": METHODS, "plugin_presets": PLUGINS}
_OF_A_CONFIG = ("name", "recipe", "method", "plugins", "custom_imports")


@dataclass(frozen=True)
class Preset:
    """What a recipe changes for the component `name`: its `arguments`, and `settings` elsewhere."""

    registry: Registry
    name: str
    recipe: str
    arguments: Config
    settings: Config

    @property
    def origin(self) -> str:
        return f"preset {self.name} of {self.recipe}"

    @property
    def owner(self) -> Any:
        """A built-in recipe's presets are for built-in classes, and never for a user's namesake."""
        known = entries(self.registry)
        return (known if is_recipe_file(self.recipe) else self.registry.built_in).get(self.name)

    def arguments_of(self, kind: type) -> Config:
        return {key: value for key, value in self.arguments.items() if key in parameters(kind)}

    def values(self, component: Named) -> Config:
        """All that it sets for `component`, under dotted keys."""
        return flatten(merged(self.settings, nested({component.key: self.arguments_of(component.kind)})))


@dataclass(frozen=True)
class Recipe:
    settings: Traced = field(default_factory=Traced)
    presets: tuple[Preset, ...] = ()
    modules: tuple[str, ...] = ()  # its `custom_imports`
    files: tuple[str, ...] = ()  # its name, after those of the recipes that it builds on

    def presets_of(self, component: Named) -> Iterator[Preset]:
        """A class takes the presets of its ancestors, and then its own."""
        owners = [(preset, preset.owner) for preset in self.presets if preset.registry is component.registry]
        for ancestor in reversed(component.kind.__mro__):
            yield from (preset for preset, owner in owners if owner is ancestor)

    def check_owners(self) -> None:
        """Call it once all of a config's modules are imported."""
        for preset in self.presets:
            if preset.owner is None:
                mistake = unknown(preset.registry.name, preset.name, entries(preset.registry))
                raise UserError(
                    f"{preset.recipe} has a preset that nothing takes. {mistake} If it is your own, list "
                    "its module in that recipe's `custom_imports`."
                )
            _check_arguments(preset)

    def preset_values(self, config: Config) -> dict[str, tuple[Any, Named, Preset]]:
        """For each key that a preset sets in a resolved config: the value, for whom, and by which preset."""
        return {
            key: (value, component, preset)
            for component in components(config)
            for preset in self.presets_of(component)
            for key, value in preset.values(component).items()
        }


def recipe_name(recipe: Any) -> str:
    """A config's `recipe` as a word, for the names of runs."""
    return Path(recipe).stem if is_recipe_file(recipe) else str(recipe)


def read_recipe(recipe: Any, chain: tuple[Path, ...] = ()) -> Recipe:
    """A built-in by name, or a user's file, which is read afresh. `chain` is the files that build on it."""
    if not is_recipe_file(recipe):
        return _built_in(str(recipe))
    path = Path(recipe).expanduser().resolve()
    if not path.is_file():
        raise UserError(f"There is no recipe file at {recipe}. A config names it from its own folder.")
    if path in chain:
        raise UserError(f"The recipe {path} builds on itself. Change its `recipe`.")
    content = read_config(path, "recipe")[0]
    base = read_recipe(content.pop("recipe"), (*chain, path)) if "recipe" in content else Recipe()
    modules = [_beside(path, module) for module in module_names(content.pop("custom_imports", None))]
    try:
        return _over(base, content, path.name, modules)
    except UserError as error:
        raise UserError(f"In the recipe {path}: {error}") from None


@cache
def _built_in(name: str) -> Recipe:
    if name not in built_in("recipe"):
        mistake = unknown("recipe", name, built_in("recipe"))
        raise UserError(f"{mistake} Name one of your own by its file, as in recipe='my_recipe.py'.")
    return _over(Recipe(), read_config(built_in("recipe")[name], "recipe")[0], name, [])


def _beside(recipe: Path, module: str) -> str:
    """`module`, as a name that also works from the folder of a config that uses `recipe`."""
    file = recipe.parent / f"{module.removesuffix('.py')}.py"
    return str(file) if file.is_file() else module


def _over(base: Recipe, content: Config, name: str, modules: list[str]) -> Recipe:
    presets = []
    for key, registry in _PRESETS.items():
        for owner, preset in _dict(content.pop(key, {}), key).items():
            settings = _dict(preset, f"{key}.{owner}")
            arguments = _dict(settings.pop("arguments", {}), f"{key}.{owner}.arguments")
            presets.append(Preset(registry, owner, name, arguments, _settings(settings, f"{key}.{owner}.")))
    laid = base.settings.under(_settings(content, ""), f"recipe {name}")
    return Recipe(laid, (*base.presets, *presets), (*base.modules, *modules), (*base.files, name))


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
        hint = ["arguments"] if prefix else list(_PRESETS)
        raise unknown("key", prefix + key, (prefix + name for name in [*valid, *hint]))
    return expanded(given)


def _check_arguments(preset: Preset) -> None:
    valid = list(parameters(preset.owner))[1:]
    for key in preset.arguments.keys() - valid:
        mistake = unknown(f"argument of the {preset.registry.name} {preset.name}:", key, valid)
        raise UserError(f"In the recipe {preset.recipe}: {mistake}")


def same(first: Any, second: Any) -> bool:
    """Whether two settings are equal, however they are spelled."""
    return canonical(plain(first)) == canonical(plain(second))


def describe_presets(config: Config) -> str:
    """A line for the log: which values of a resolved config are presets, and which presets it overrides."""
    if is_recipe_file(config["recipe"]) and not Path(config["recipe"]).is_file():
        return f"Presets in effect: unknown, because {config['recipe']} is gone."
    flat, taken, overridden = flatten(config), defaultdict(list), []
    for key, (value, _, preset) in read_recipe(config["recipe"]).preset_values(config).items():
        if same(flat.get(key), value):
            taken[preset.name].append(f"{key}={value!r}")
        else:
            overridden.append(f"{preset.name}'s {key}={value!r}")
    listing = "; ".join(f"{name} ({', '.join(values)})" for name, values in taken.items()) or "none"
    return f"Presets in effect: {listing}." + f" Overridden: {', '.join(overridden)}." * bool(overridden)
