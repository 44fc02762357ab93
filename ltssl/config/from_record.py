"""A record as a config, to run it again."""

from pathlib import Path
from typing import Any

from ltssl.arguments import parameters, value_if_unset
from ltssl.config.layers import Config
from ltssl.config.sections import SECTIONS
from ltssl.formats import read_record
from ltssl.formats.identity import starts_from_weights
from ltssl.registry import BACKBONES, DATASETS, EVALUATORS, METHODS, PLUGINS, entries

_OF_OUTSIDE_WEIGHTS = ("recipe", "seed", "batch_size", "data", "backbone", "augment", "evaluation")


def config_of_record(path: Path) -> Config:
    """A key that the record leaves out had its default, which no preset may now replace."""
    config = {
        key: value for key, value in read_record(path)["config"].items() if key not in ("pool", "runtime")
    }
    if not config["epochs"]:  # the command names the weights
        config = {key: config[key] for key in _OF_OUTSIDE_WEIGHTS}
        config["backbone"] = config["backbone"] | {"checkpoint": None}
    elif starts_from_weights(config):
        config = {"adapt": None} | config | {"backbone": {"digest": None} | config["backbone"]}
    kinds = {key: kind for key, kind in SECTIONS.items() if config.get(key) is not None}
    for key, registry in (("data", DATASETS), ("backbone", BACKBONES), ("method", METHODS)):
        kinds |= {key: entries(registry).get(config[key]["type"])} if key in config else {}
    config |= {key: _filled(kind, config[key]) for key, kind in kinds.items()}
    for key, known in (("evaluation", entries(EVALUATORS)), ("plugins", entries(PLUGINS))):
        config[key] = {name: _filled(known.get(name), own) for name, own in config.get(key, {}).items()}
    return config


def _filled(kind: Any, section: Config) -> Config:
    listed = parameters(kind).values() if kind else ()
    return {item.name: value_if_unset(item) for item in listed if item.default is not item.empty} | section
