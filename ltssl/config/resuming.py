"""The config with which a stored run goes on."""

from pathlib import Path

from ltssl.config.files import is_recipe_file
from ltssl.config.layers import Config, merged, nested
from ltssl.config.recipes import Recipe, read_recipe
from ltssl.config.starting import gentle_presets
from ltssl.formats.corrections import former_values
from ltssl.formats.nested import flatten
from ltssl.logs import log


def as_begun(config: Config, saved: Config) -> Config:
    """`config`, with the presets that the run `saved` began with where ltssl has corrected them since."""
    recipe = config["recipe"]
    found = Recipe() if is_recipe_file(recipe) and not Path(recipe).is_file() else read_recipe(recipe)
    presets = flatten(found.settings.config)
    presets |= {
        key: value for key, (value, *_) in gentle_presets(found, config).preset_values(config).items()
    }
    if former := former_values(saved, config, presets):
        listing = ", ".join(f"its {k}" if isinstance(v, dict) else f"{k}={v!r}" for k, v in former.items())
        log.warning(f"This run keeps {listing}, as when it began. A new run would take today's presets.")
    for key, value in former.items():  # one by one, since `nested` would spend a `_delete_`
        config = merged(config, nested({key: value}) if "." in key else {key: value})
    return config
