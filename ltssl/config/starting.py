"""The layer of a config that its starting weights give: over the recipe, and under the user's own keys."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import timm

from ltssl.arguments import complete
from ltssl.config.layers import Config, Overrides, merged, nested
from ltssl.config.origins import Traced
from ltssl.config.recipes import Preset, Recipe
from ltssl.errors import UserError, unknown
from ltssl.formats.identity import starts_from_weights
from ltssl.formats.nested import flatten
from ltssl.logs import log
from ltssl.nets.adapting import Adapt
from ltssl.nets.model_names import FILES, section_of
from ltssl.nets.patches import loses_edges
from ltssl.nets.pretrained import stated
from ltssl.nets.timm_models import about_timm_model
from ltssl.registry import BACKBONES, METHODS, entries

ORIGIN = "the starting weights"
_SIZES = {"img_size", "dynamic_img_size"}  # timm's options
_ADAMW: Config = {"lr": 1e-3, "weight_decay": 0.05}
_GENTLE: Config = {
    "epochs": 5,
    "optimizer": {"_delete_": True, "type": "adamw", "decay_norms_and_biases": False, **_ADAMW},
    "schedule": {"_delete_": True, "by_step": True, "final_lr": 0.0},
}
# These methods score their teacher, which would not leave the start of so short a run. DINO's new head also
# collapses without its norms, a centre that keeps up with the teacher, and sharper targets. Until that head
# has learnt something, its gradient only hurts the backbone.
_DINO = {"momentum": 0.9, "centre_momentum": 0.5, "head_norm": True, "teacher_temperature": (0.02, 0.02)}
_PRESETS = (
    Preset(METHODS, "dino", ORIGIN, _DINO, {"adapt": {"settle_steps": 20}}),
    Preset(METHODS, "msn", ORIGIN, {"momentum": 0.9}, {}),
)


def starting_from(model: str | Path | None, flags: Overrides) -> Overrides:
    """`flags`, with the keys that start from `model`: a name, a model's or run's folder, or a file."""
    if model is None:
        return flags
    keys: Config = {"backbone": {"_delete_": True, "type": str(model), "pretrained": True}}
    if (of_run := Path(model).expanduser() / "checkpoint.pth").is_file():
        keys = {"backbone.checkpoint": str(of_run)}
    elif Path(model).expanduser().is_file():
        keys = {"backbone.checkpoint": str(model)}
    elif not section_of(str(model)):
        if Path(model).suffix in FILES or len(Path(model).parts) > 1:
            raise UserError(f"There is no run, model folder or file of weights at {model}.")
        raise unknown("run folder, file or model", str(model), timm.list_pretrained())
    return replace(flags, options=keys | dict(flags.options))


def with_weights(laid: Traced, user: Traced, recipe: Recipe) -> Traced:
    """`user` over what `recipe` has `laid`. A recipe that was written for weights keeps its values."""
    backbone, said = _backbone(laid.config, user.config)
    if starts_from_weights({"backbone": backbone}):
        augment = said.get("augment", {})
        _tell_overridden(augment, user.config)
        layer = _gentle(merged(laid.config, user.config), user.config) | {"augment": augment}
        files, gentle = tuple(f" {file}" for file in _written_for_weights(recipe)), laid.under(layer, ORIGIN)
        for own in laid, recipe.settings:  # a preset of a recipe under them may have hidden a setting
            lost = (key for key in own.origins if gentle.origins.get(key, ORIGIN) == ORIGIN)
            origins = {key: own.origins[key] for key in lost if own.origins[key].endswith(files)}
            gentle = gentle.under(
                nested({k: v for k, v in flatten(own.config).items() if k in origins}), origins
            )
        laid = gentle
    laid = laid.under(user.config, user.origins)
    return Traced(laid.config | {"backbone": backbone}, laid.origins)


def gentle_presets(recipe: Recipe, config: Config) -> Recipe:
    """`recipe`, with the methods' presets for a gentle start, if the laid `config` is one."""
    if config.get("adapt") is None or not starts_from_weights(config):
        return recipe
    files = _written_for_weights(recipe)
    kept = [preset for preset in recipe.presets if preset.recipe in files]
    return replace(recipe, presets=(*recipe.presets, *_PRESETS, *kept))


def with_gentle_settings(laid: Traced, presets: list[Preset]) -> Traced:
    """`laid`, with the settings of the gentle ones among `presets`, where nothing else has set them."""
    for preset in presets:
        if preset.recipe == ORIGIN:
            unset = {key: value for key, value in flatten(preset.settings).items() if key not in laid.origins}
            laid = laid.under(nested(unset), preset.origin)
    return laid


def in_its_patches(laid: Traced) -> Traced:
    """`laid`, with its recipe's size raised to a whole number of the patches that the backbone names."""
    backbone, size = laid.config["backbone"], laid.config["augment"].get("size")
    options = flatten(backbone.get("options") or {})
    sides = [value for key, value in options.items() if key.endswith("patch_size")]
    sides += map(int, re.findall(r"_patch(\d+)_", str(backbone.get("name"))))
    side = next(iter(sides), 1)
    counts = all(isinstance(value, int) and value > 0 for value in (size, side))
    if options.keys() & {*_SIZES, "dynamic_img_pad"} or not (counts and loses_edges(size, side)):
        return laid
    if backbone["type"] != "transformers" and sized(backbone, size) == backbone:  # ltssl does not size it
        return laid
    whole = size + -size % side
    _say_once(f"The backbone's patches are {side} px, so images are {whole} px and not the recipe's {size}.")
    return laid.under({"augment": {"size": whole}}, "the backbone's patches")


def sized(backbone: Config, size: int) -> Config:
    """A timm model that is built for one size of image gets `size`, unless its options say otherwise."""
    options = backbone.get("options") or {}
    if backbone["type"] != "timm" or options.keys() & _SIZES:
        return backbone
    about = about_timm_model(backbone["name"])
    if about.get("fixed_input_size") and tuple(about["input_size"][1:]) != (size, size):
        return backbone | {"options": options | {"img_size": size}}
    return backbone


def _gentle(config: Config, user: Config) -> Config:
    if config.get("adapt", {}) is None:
        return {}
    adapt = complete(Adapt, config.get("adapt", {}), "adapt")
    del adapt["settle_steps"]  # those are for the method's head, and not for a classifier
    tuning = _ADAMW | {"optimizer": "adamw", "layer_decay": 1.0, "adapt": adapt}
    rate = flatten(user).get("evaluation.transfer.backbone_lr", adapt["lr"])
    transfer = tuning | {"backbone_lr": rate, "adapt": {**adapt, "lr": rate}}
    return _GENTLE | {"adapt": {}, "evaluation": {"finetune": tuning, "transfer": transfer}}


def _written_for_weights(recipe: Recipe) -> tuple[str, ...]:
    """The recipe's file that names weights, and those that build on it."""
    config, origins = recipe.settings.config, recipe.settings.origins
    if not starts_from_weights({"backbone": _spelled_out(config.get("backbone", {"type": "timm"}))}):
        return ()
    key = next(key for key in ("checkpoint", "pretrained", "type") if f"backbone.{key}" in origins)
    return recipe.files[recipe.files.index(origins[f"backbone.{key}"].removeprefix("recipe ")) :]


def _backbone(recipe: Config, user: Config) -> tuple[Config, Config]:
    """The whole `backbone` section, and what its weights say of themselves."""
    own = user.get("backbone", {})
    backbone = _spelled_out(merged(recipe, user).get("backbone", {}))
    if str(file := backbone.get("checkpoint")).startswith("sha256:"):
        raise UserError(
            f"A record holds only the digest of its starting weights, {file}. Name their file with "
            "--cfg-options backbone.checkpoint=FILE."
        )
    said = stated(backbone)
    saved = dict(said.get("backbone", {}))
    if "type" in saved and not own.keys() & {"type", "name"}:  # the file's architecture beats the recipe's
        backbone = {"type": saved["type"], "checkpoint": backbone["checkpoint"]} | own
    if saved.get("type", backbone["type"]) != backbone["type"]:
        saved = {key: saved[key] for key in saved.keys() & {"prefix"}}
    # The size is the run's to choose.
    options = {key: value for key, value in (saved.pop("options", None) or {}).items() if key != "img_size"}
    if (pinned := backbone.get("digest")) and saved.get("digest", pinned) != pinned:
        raise UserError(
            f"The weights of {backbone['name']} are not those of `backbone.digest`. To take the present "
            f"ones, pass --cfg-options backbone.digest={saved['digest']}"
        )
    backbone = saved | backbone
    if options:
        backbone["options"] = merged(options, backbone.get("options") or {})
    if backbone.get("checkpoint") and backbone["type"] == "transformers":
        backbone["pretrained"] = False
    return backbone, said


def _spelled_out(section: Mapping[str, Any]) -> Config:
    """`section` with a registered `type`, in place of the name of a model."""
    given = dict(section)
    if (name := str(given.pop("type", ""))) in entries(BACKBONES):
        return dict(section)
    if not (found := section_of(name)) or "type" not in found:
        raise unknown("backbone", name, [*entries(BACKBONES), *timm.list_models()])
    if "checkpoint" in found:  # a folder's weights are its file
        given.pop("pretrained", None)
    if given.get("checkpoint"):  # the name then gives the architecture alone
        found.pop("pretrained", None)
    return merged(found, given)


def _tell_overridden(augment: Config, user: Config) -> None:
    chosen = flatten(user)
    differing = [
        f"augment.{key}={value}"
        for key, value in augment.items()
        if (own := chosen.get(f"augment.{key}", value)) != value and list(own or ()) != value
    ]
    if differing:
        _say_once(
            f"Your config overrides what the starting weights were trained with: {', '.join(differing)}."
        )


@cache
def _say_once(message: str) -> None:
    log.info(message)
