"""Where the outside components of a run come from, as its records say it."""

from collections.abc import Mapping
from typing import Any

from ltssl.installed import origin_of
from ltssl.registry import BACKBONES, DATASETS, EVALUATORS, METHODS, PLUGINS, entries


def origins(config: Mapping[str, Any], evaluator: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    """Give the origin of each, under `KIND.NAME`. One that this process has not imported is left out."""
    base = config["method"].get("base")
    used = [
        ("method", METHODS, [config["method"]["type"], base.get("type") if isinstance(base, dict) else None]),
        ("plugin", PLUGINS, config["plugins"]),
        ("backbone", BACKBONES, [config["backbone"]["type"]]),
        ("data", DATASETS, [config["data"]["type"]]),
        ("protocol", EVALUATORS, [evaluator["name"]]),
    ]
    return {
        f"{kind}.{name}": origin_of(entry, registry.installed.get(name))
        for kind, registry, names in used
        for name, entry in entries(registry).items()
        if name in names and registry.is_own(name)
    }
