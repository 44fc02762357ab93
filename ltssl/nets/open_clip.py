"""The image tower of a model that open_clip saved, as a timm model."""

from collections.abc import Mapping
from typing import Any

from timm.data import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from ltssl.errors import UserError

# open_clip's defaults for the keys that its files may leave out.
_TOWER = {"layers": 12, "width": 768, "head_width": 64, "mlp_ratio": 4.0, "patch_size": 16}
_INPUT = {"mean": OPENAI_CLIP_MEAN, "std": OPENAI_CLIP_STD, "interpolation": "bicubic"}
# timm's CLIP has no counterpart of these.
_UNKNOWN = (
    "attentional_pool",
    "global_average_pool",
    "no_ln_pre",
    "act_kwargs",
    "norm_kwargs",
    "scaled_cosine_attn",
)


def image_tower(config: Mapping[str, Any], source: str) -> dict[str, Any]:
    """Return the `backbone` keys for the content of an open_clip_config.json, without the projection."""
    model = config.get("model_cfg", config)
    if "vision_cfg" not in model:
        raise UserError(f"The open_clip_config.json of {source} has no `vision_cfg`. Copy the model again.")
    tower = _TOWER | model["vision_cfg"]
    if name := tower.get("timm_model_name"):
        pool = tower.get("timm_pool", "avg")
        options = (tower.get("timm_model_kwargs") or {}) | ({"global_pool": pool} if pool else {})
        if (
            pool == "avg"
            and name.startswith("vit_")
            and tower.get("timm_proj", "linear") in ("linear", "mlp")
        ):
            options["fc_norm"] = False  # open_clip changes the pooling after timm has placed the norm
        return {"type": "timm", "name": name, "options": options or None}
    if not isinstance(tower["layers"], int):
        raise UserError(
            f"{source} is one of CLIP's ResNets. Name its file of weights, and set `backbone` to the "
            "architecture, such as resnet50_clip, with its `augment.mean` and `augment.std`."
        )
    averages = tower.get("pool_type") == "avg"
    refused = [*_UNKNOWN, "final_ln_after_pool"] if averages else _UNKNOWN
    if unknown := [key for key in refused if tower.get(key)]:
        raise UserError(
            f"timm cannot build the image tower of {source}, which sets {unknown[0]}. Register the network "
            "as a backbone of your own."
        )
    options = {
        "patch_size": tower["patch_size"],
        "embed_dim": tower["width"],
        "depth": tower["layers"],
        "num_heads": tower["width"] // tower["head_width"],
        "mlp_ratio": tower["mlp_ratio"],
    }
    if averages:
        options |= {"global_pool": "avg", "fc_norm": False}
    name = "vit_base_patch16_clip_quickgelu_224" if model.get("quick_gelu") else "vit_base_patch16_clip_224"
    return {"type": "timm", "name": name, "options": options}


def image_input(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `mean`, `std` and `interpolation` that an open_clip_config.json asks for."""
    return _INPUT | (config.get("preprocess_cfg") or {})
