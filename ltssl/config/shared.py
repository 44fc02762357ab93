"""A config as records hold it, and as `formats.identity` compares it."""

from collections.abc import Mapping
from typing import Any

from ltssl.arguments import without_unset
from ltssl.config.components import wrapped_methods
from ltssl.config.hooks import changes_nothing
from ltssl.config.layers import Config
from ltssl.config.sections import SECTIONS, TYPED, Top
from ltssl.evaluation import DEFAULT, sections_of
from ltssl.formats.scrub import scrub
from ltssl.nets.backbones import about_weights
from ltssl.registry import EVALUATORS, METHODS, PLUGINS, Registry, entries


def shared(config: Mapping[str, Any]) -> Config:
    """Strip any sections of a resolved config of local paths, and of what cannot change a result."""
    kept = {key: value for key, value in without_added(config).items() if key != "vis_backends"}
    if "custom_hooks" in kept:
        kept["custom_hooks"] = [hook for hook in kept["custom_hooks"] if not changes_nothing(hook)]
    kept = scrub(kept)
    if "backbone" in kept and (about := about_weights(kept["backbone"])):
        # The prefix is part of which weights these are. Declaring them label-free changes no result.
        backbone = kept["backbone"] = {
            k: v for k, v in kept["backbone"].items() if k not in about.keys() - {"digest"}
        }
        if "prefix" in about:
            backbone["checkpoint"] += f"#{about['prefix'].strip('.')}"
    return kept


def measured_by(config: Mapping[str, Any], protocol: str = DEFAULT) -> Config:
    """Do as `shared`, and keep only those sections of `evaluation` that `protocol` reads."""
    return shared({**config, "evaluation": sections_of(protocol, config["evaluation"])})


def without_added(config: Mapping[str, Any]) -> Config:
    """Strip any sections of a resolved config of the `Added` keys that hold their defaults."""
    return {key: _section(key, value) for key, value in without_unset(Top, config).items()}


def _section(key: str, value: Any) -> Any:
    if key in TYPED:
        return _component(TYPED[key], value["type"], value)
    if key == "plugins":
        return {name: _component(PLUGINS, name, arguments) for name, arguments in value.items()}
    if key == "evaluation":
        kinds = entries(EVALUATORS)  # a stored run's own protocol may not be imported
        return {
            name: without_unset(kinds[name], own) if name in kinds else own for name, own in value.items()
        }
    return without_unset(SECTIONS[key], value) if key in SECTIONS and value else value


def _component(registry: Registry, name: str, section: Config) -> Config:
    kind = entries(registry).get(name)
    if kind is None:  # like `untrained`, or a stored run's method whose module was not imported
        return section
    slots = wrapped_methods(kind) if registry is METHODS else []
    inner = {slot: _section("method", section[slot]) for slot in slots if slot in section}
    return without_unset(kind, section) | inner
