"""The configs that records and runs stored, as configs of today."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ltssl.arguments import unset_values
from ltssl.config.components import wrapped_methods
from ltssl.config.layers import Config, is_retyped
from ltssl.config.resolve import completed
from ltssl.config.sections import SECTIONS, TYPED
from ltssl.errors import some
from ltssl.formats import differences, read_record
from ltssl.formats.identity import starts_from_weights
from ltssl.logs import log
from ltssl.registry import EVALUATORS, PLUGINS, entries

_OF_OUTSIDE_WEIGHTS = ("recipe", "seed", "batch_size", "data", "backbone", "augment", "evaluation")
# A command that resumes a run always decides these, whether or not its user set them.
_OF_THE_COMMAND = {"name", "recipe", "data", "evaluation", "runtime", "custom_hooks", "custom_imports"}
_OF_THE_COMMAND |= {"vis_backends", "backbone.name", "backbone.checkpoint", "backbone.label_free"}


def config_of_record(path: Path) -> Config:
    """Return the config that repeats a record."""
    config = {
        key: value for key, value in read_record(path)["config"].items() if key not in ("pool", "runtime")
    }
    if not config["epochs"]:  # the command names the weights
        config = {key: config[key] for key in _OF_OUTSIDE_WEIGHTS}
        config["backbone"] = config["backbone"] | {"checkpoint": None}
    elif starts_from_weights(config):
        config = {"adapt": None} | config | {"backbone": {"digest": None} | config["backbone"]}
    return with_added_keys(config)


def as_begun(config: Config, given: Iterable[str], checkpoint: Mapping[str, Any]) -> Config:
    """Return a run's own config, changed only where its user sets a key now, or set one when it began.

    `config` is what the command resolves to today, and `given` has the dotted keys that the user set in it.
    """
    begun = with_added_keys(checkpoint["config"])
    asked = {*given, *checkpoint.get("given", ()), *_OF_THE_COMMAND}
    asked |= {f"plugins.{name}" for name in config["plugins"].keys() - begun["plugins"].keys()}
    kept = completed(_kept(begun, config, asked, ""))
    if changed := [line.partition(":")[0] for line in differences(kept, config)]:
        log.warning(f"This run keeps the {some(changed)} that it began with. A new run would take today's.")
    return kept


def _kept(then: Config, now: Config, asked: set[str], prefix: str) -> Config:
    kept = {}
    for name, value in now.items():
        key = prefix + name
        if key not in asked and isinstance(value, dict) and isinstance(old := then.get(name), dict):
            kept[name] = value if is_retyped(key, old, value) else _kept(old, value, asked, f"{key}.")
        elif any(f"{one}.".startswith(f"{key}.") for one in asked):
            kept[name] = value
        elif name in then:
            kept[name] = then[name]
    return kept


def with_added_keys(config: Config) -> Config:
    """Give each `Added` key that a stored config lacks the value that was in effect, so no preset sets it."""
    config = dict(config)
    for key in SECTIONS.keys() & config.keys():
        config[key] = _filled(SECTIONS[key], config[key])
    for key in TYPED.keys() & config.keys():
        config[key] = _filled(entries(TYPED[key]).get(config[key].get("type")), config[key])
    for key, known in (("evaluation", entries(EVALUATORS)), ("plugins", entries(PLUGINS))):
        config[key] = {name: _filled(known.get(name), own) for name, own in config.get(key, {}).items()}
    return config


def _filled(kind: Any, keys: Any) -> Any:
    if kind is None or not isinstance(keys, dict):  # the user's module may not be imported
        return keys
    inner = {slot: with_added_keys({"method": keys[slot]})["method"] for slot in wrapped_methods(kind)}
    return unset_values(kind) | keys | inner
