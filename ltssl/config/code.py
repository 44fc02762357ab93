"""The code that a config runs: its revisions, and digests of what the user wrote."""

from collections.abc import Iterator
from typing import Any

from mmengine.registry import HOOKS

from ltssl.config.components import Named, components
from ltssl.config.hooks import changes_nothing
from ltssl.config.layers import Config
from ltssl.errors import UserError
from ltssl.formats.identity import Code, code_key
from ltssl.registry import BACKBONES, EVALUATORS, lookup, revision_of
from ltssl.source import code_digest

_ENGINE = 1  # raise it when a change to the engine or the augmentation alters results beyond rounding


def revisions(config: Config) -> dict[str, int]:
    """Return each component's revision under its config key, and `KEY.own` for each of the user's.

    A backbone or hook is listed only once its revision has been raised.
    """
    found = {key: revision_of(entry) for key, _, _, entry in _others(config) if revision_of(entry) != 1}
    if not config["epochs"]:
        return found
    named = list(components(config))
    found |= {"engine": _ENGINE} | {component.key: revision_of(component.kind) for component in named}
    named.append(Named("backbone", BACKBONES, config["backbone"]["type"]))
    return found | {f"{key}.own": 1 for key, registry, name in named if registry.is_own(name)}


def _others(config: Config) -> Iterator[tuple[str, str, str, Any]]:
    yield "backbone", "backbone", (name := config["backbone"]["type"]), lookup(BACKBONES, name)
    for hook in config["custom_hooks"]:
        if isinstance(name := hook.get("type"), str) and not changes_nothing(hook):
            yield f"custom_hooks.{name}", "hook", name, HOOKS.get(name)


def training_code(config: Config) -> Code:
    found: Code = {}
    for component in components(config) if config["epochs"] else ():
        found |= _code(component.registry.name, component.name, component.kind)
    for _, kind, name, entry in _others(config):
        found |= _code(kind, name, entry)
    return found


def backbone_code(config: Config) -> Code:
    return _code("backbone", name := config["backbone"]["type"], lookup(BACKBONES, name))


def protocol_code(name: str) -> Code:
    return _code("protocol", name, lookup(EVALUATORS, name))


def _code(kind: str, name: str, entry: Any) -> Code:
    """Digest a user's code. Its `same_results` counts only while it lists the present code."""
    if entry is None or getattr(entry, "__module__", "").startswith(("ltssl.", "mmengine.")):
        return {}
    now, same = code_digest(entry), getattr(entry, "same_results", ())
    if not isinstance(same, list | tuple) or not all(type(number) is int for number in same):
        raise UserError(
            f"`same_results` of your {kind} {name} cannot be {same!r}. Remove it and run the command again, "
            "which prints the line to add."
        )
    others = sorted(set(same) - {now}) if now in same else []
    return {code_key(kind, name, revision_of(entry)): [now, *others]}
