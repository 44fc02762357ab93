"""Choosing another method or plug-in by flag, for a config that was printed or taken from a run.

Such a config sets every key, though its user chose few of them. The others must make way for presets.
"""

from collections.abc import Mapping
from typing import Any

from ltssl.arguments import complete, without_unset
from ltssl.augment import Augment
from ltssl.config.layers import Config
from ltssl.config.origins import Traced
from ltssl.config.recipes import Recipe, same
from ltssl.config.resolve import resolve_traced
from ltssl.formats.identity import starts_from_weights
from ltssl.formats.nested import flatten

_CHOICE = ("recipe", "method", "plugins")


def is_printed(written: Config) -> bool:
    """Nobody writes every key of `augment` by hand."""
    every = without_unset(Augment, complete(Augment, {}, "augment")).keys()
    return isinstance(written.get("augment"), Mapping) and written["augment"].keys() >= every


def making_way(user: Traced, written: Config, recipe: Recipe, file: str) -> Traced:
    """`user` is `written` under the flags. It loses what `file` only repeats of the former presets."""
    former, present = (_as_preset(config, written, recipe) for config in (written, user.config))
    then, now, own = flatten(former), flatten(present), flatten(user.config)
    unchosen = {key for key in own if user.origin(key) == file and key in then and same(own[key], then[key])}
    dropped = {key for key in unchosen if not (key in now and same(then[key], now[key]))}
    dropped -= {
        key for key in dropped if key.startswith((*_CHOICE, "backbone.checkpoint", "backbone.pretrained"))
    }
    if former["backbone"]["type"] != present["backbone"]["type"]:  # its arguments stand or fall together
        keys = {key for key in own if key.startswith("backbone.")}
        dropped = dropped | keys if keys <= unchosen else dropped - keys
    origins = {key: origin for key, origin in user.origins.items() if key not in dropped}
    return Traced(_without(user.config, dropped), origins)


def _as_preset(config: Config, written: Config, recipe: Recipe) -> Config:
    """What the recipe gives the components of `config`. `written` supplies what a recipe may lack."""
    lacking = {"epochs", "batch_size", "backbone", "optimizer"} - recipe.settings.config.keys()
    kept = {key: config[key] for key in _CHOICE if key in config}
    kept |= {key: written[key] for key in ("data", *lacking) if key in written}
    kept |= {"backbone": config["backbone"]} if starts_from_weights({"backbone": {}} | config) else {}
    return resolve_traced(Traced.of(kept, ""), recipe).config


def _without(section: Mapping[str, Any], keys: set[str], prefix: str = "") -> Config:
    """A section that has lost all its keys goes too."""
    kept: Config = {}
    for name, value in section.items():
        if isinstance(value, dict) and value:
            kept |= {name: left} if (left := _without(value, keys, f"{prefix}{name}.")) else {}
        elif prefix + name not in keys:
            kept[name] = value
    return kept
