"""The sizes that follow from others, once all layers are merged."""

import re
from collections.abc import Container

from timm.layers import to_2tuple

from ltssl.config.layers import Config, merged, nested
from ltssl.formats.identity import starts_from_weights
from ltssl.formats.nested import flatten
from ltssl.logs import say_once
from ltssl.nets.patches import loses_edges
from ltssl.nets.timm_models import about_timm_model
from ltssl.nets.transformers_model import ALIASING

# Without antialiasing, a position embedding that shrinks more than this loses much. Up to it, as for DINOv2
# at 224 px, timm and transformers agree.
_SHRINKING = 2.5


def with_sizes(config: Config, fixed: Container[str], recipe_size: int | None) -> Config:
    """Fit the image, the backbone and the local crops to each other. The `fixed` keys stay."""
    size = config["augment"]["size"]
    if "augment.size" not in fixed:
        size = _in_whole_patches(config["backbone"], size, fixed)
    derived: Config = {"augment.size": size}
    if _is_built_for_another(config["backbone"], size, fixed):
        derived["backbone.options.img_size"] = size
    if _needs_antialias(config, size) and "backbone.antialias" not in fixed:
        derived["backbone.antialias"] = True
    for key, local in flatten(config).items():
        if recipe_size and key.endswith(".local_view.size") and key not in fixed:
            derived[key] = round(local * (size / recipe_size))
    return merged(config, nested(derived))


def _in_whole_patches(backbone: Config, size: int, fixed: Container[str]) -> int:
    options = flatten(backbone.get("options") or {})
    sides = [value for key, value in options.items() if key.endswith("patch_size")]
    sides += map(int, re.findall(r"_patch(\d+)_", str(backbone.get("name"))))
    side = next(iter(sides), 1)
    if not (isinstance(side, int) and side > 0 and loses_edges(size, side)) or "dynamic_img_pad" in options:
        return size
    if backbone["type"] != "transformers" and not _is_built_for_another(backbone, size, fixed):
        return size
    whole = size + -size % side
    say_once(f"The backbone's patches are {side} px, so images are {whole} px and not the recipe's {size}.")
    return whole


def _needs_antialias(config: Config, size: int) -> bool:
    options = config["backbone"].get("options") or {}
    family = str(options.get("model_type")).removesuffix("_vision_model")
    stored = options.get("vision_config", options).get("image_size", 224)
    return starts_from_weights(config) and family in ALIASING and stored > _SHRINKING * size


def _is_built_for_another(backbone: Config, size: int, fixed: Container[str]) -> bool:
    """Whether timm would build the model for one other size of image, which its user did not ask for."""
    options = backbone.get("options") or {}
    if backbone["type"] != "timm" or options.get("dynamic_img_size") or "backbone.options.img_size" in fixed:
        return False
    about = about_timm_model(backbone["name"])
    if not about.get("fixed_input_size"):
        return False
    return to_2tuple(options.get("img_size") or about["input_size"][1:]) != (size, size)
