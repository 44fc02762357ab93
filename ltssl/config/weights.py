"""What starting weights add to a config: the `backbone` section, their input, and the gentle recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import timm

from ltssl.arguments import complete
from ltssl.config.components import Named
from ltssl.config.layers import Config, Layer, Overrides, merge, merged, section
from ltssl.config.origins import Resolved
from ltssl.config.recipes import Recipe, gentle_recipe, layers_of, starts_of
from ltssl.errors import UserError, unknown
from ltssl.formats.identity import starts_from_weights
from ltssl.formats.nested import flatten, same
from ltssl.logs import say_once
from ltssl.nets.adapt import Adapt
from ltssl.nets.model_names import FILES, section_of
from ltssl.nets.pretrained import stated
from ltssl.registry import BACKBONES, entries

WEIGHTS = "the starting weights"


def starting_from(model: str | Path | None, flags: Overrides) -> Overrides:
    """Add to `flags` the keys that start from `model`: a name, a model's or run's folder, or a file."""
    if model is None:
        return flags
    keys: Config = {"backbone": {"type": str(model), "pretrained": True}}
    if (of_run := Path(model).expanduser() / "checkpoint.pth").is_file():
        keys = {"backbone.checkpoint": str(of_run)}
    elif Path(model).expanduser().is_file():
        keys = {"backbone.checkpoint": str(model)}
    elif not section_of(str(model)):
        if Path(model).suffix in FILES or len(Path(model).parts) > 1:
            raise UserError(f"There is no run, model folder or file of weights at {model}.")
        raise unknown("run folder, file or model", str(model), timm.list_pretrained())
    return replace(flags, options=keys | dict(flags.options))


def names_weights(layers: Sequence[Layer]) -> bool:
    backbone = {"type": "timm"} | section(layers, "backbone")
    return starts_from_weights({"backbone": _spelled_out(backbone)})


def architecture(layers: Sequence[Layer]) -> str:
    """Return the name of the model that `layers` choose."""
    backbone = _spelled_out(section(layers, "backbone"))
    return str(backbone.get("name", backbone["type"]))


def chosen_backbone(layers: Sequence[Layer], own: Config) -> tuple[Config, Config]:
    """Return the `backbone` section, and what its weights state. `own` is the user's part of the section."""
    backbone = _spelled_out(section(layers, "backbone"))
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
        saved = {key: saved[key] for key in saved.keys() & {"prefix", "label_free"}}
    options = dict(saved.pop("options", None) or {})
    if not merged(options, backbone.get("options") or {}).get("dynamic_img_size"):
        options.pop("img_size", None)  # it is built for the run's size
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


def _spelled_out(backbone: Mapping[str, Any]) -> Config:
    """Replace a `type` that names a model by the keys that it stands for."""
    given = dict(backbone)
    if (name := str(given.pop("type", ""))) in entries(BACKBONES):
        return dict(backbone)
    if not (found := section_of(name)) or "type" not in found:
        raise unknown("backbone", name, [*entries(BACKBONES), *timm.list_models()])
    if "checkpoint" in found:  # a folder's weights are its file
        given.pop("pretrained", None)
    if given.get("checkpoint"):  # the name then gives the architecture alone
        found.pop("pretrained", None)
    return merged(found, given)


def gentle_layers(recipes: Sequence[Recipe], chosen: Sequence[Named], above: list[Layer]) -> list[Layer]:
    """Return the gentle recipe, and each `from_weights` of `recipes`. `above` is what will lie over them."""
    starts = starts_of(recipes)
    gentle, own = layers_of([gentle_recipe()], chosen), layers_of(starts, chosen)
    # Fine-tuning follows `adapt`, but no method's preset of it, so that all methods are scored alike.
    # Its classifier needs no steps to settle.
    adapt = complete(Adapt, section(layers_of(starts, []) + above, "adapt") or {}, "adapt")
    del adapt["settle_steps"]
    rate = flatten(merge(own + above)[0]).get("evaluation.transfer.backbone_lr", adapt["lr"])
    tuning = {"finetune": {"adapt": adapt}, "transfer": {"backbone_lr": rate, "adapt": adapt | {"lr": rate}}}
    return [*gentle, Layer("adapt", {"evaluation": tuning}), *own]


def tell_overridden(stated_input: Config, augment: Config) -> None:
    """Say where a resolved `augment` section is not what the weights were trained with."""
    if lost := [f"augment.{key}={it}" for key, it in stated_input.items() if not same(augment[key], it)]:
        say_once(f"Your config overrides what the starting weights were trained with: {', '.join(lost)}.")


def check_normalisation(resolved: Resolved) -> None:
    """Stop if neither a transformers model nor its user says how to normalise its images."""
    backbone, keys = resolved.config["backbone"], ("augment.mean", "augment.std")
    known = all(key in resolved.given or resolved.origin(key) == WEIGHTS for key in keys)
    if backbone["type"] == "transformers" and starts_from_weights(resolved.config) and not known:
        raise UserError(
            f"{backbone['name']} comes with no image processor that transformers can read, so its "
            "normalisation is unknown. Add its preprocessor_config.json, or set `augment.mean` and "
            "`augment.std` to those of its training."
        )
