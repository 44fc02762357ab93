"""Building timm's models, and what timm knows of their weights."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import timm
from timm.models import parse_model_name, split_model_name_tag
from torch import nn

from ltssl.errors import UserError, unknown
from ltssl.nets import hub


def is_timm_name(name: str) -> bool:
    return name.startswith(("hf-hub:", "hf_hub:")) or ("/" not in name and timm.is_model(name))


def create_model(call: Mapping[str, Any]) -> nn.Module:
    """Create a timm model. An argument like `mlp_layer` may name a class of timm.layers or torch.nn."""
    layers = {key: _layer(value) for key, value in call.items() if key.endswith(("_layer", "_fn"))}
    return timm.create_model(**{**call, **layers})


def _layer(name: Any) -> Any:
    module, _, last = str(name).rpartition(".")
    found = getattr(nn if module.endswith("nn") else timm.layers, last, getattr(nn, last, None))
    return found if isinstance(found, type | partial) else name  # timm knows short names like "quick_gelu"


def about_timm_model(name: str) -> Mapping[str, Any]:
    """Return timm's description of a model's weights and input, or nothing if it has none."""
    if parse_model_name(name)[0]:
        config = hub.settings_in(name.partition(":")[2], "config.json", needed=True)
        return config.get("pretrained_cfg", config)
    found = timm.get_pretrained_cfg(split_model_name_tag(name)[0]) if timm.is_model(name) else None
    return vars(found) if found else {}


def about_timm_weights(name: str) -> dict[str, Any]:
    """Return timm's description of the weights that `name` stands for, which must exist."""
    architecture, tag = split_model_name_tag(name)
    tagged = timm.list_pretrained(f"{architecture}.*")
    if not timm.is_model(architecture) or (tag and name not in tagged):
        raise unknown("timm model", name, tagged or timm.list_models())
    if not timm.is_model_pretrained(name):
        raise UserError(f"timm has no pretrained weights for {name}. Name a file with `backbone.checkpoint`.")
    return vars(timm.get_pretrained_cfg(name))


def as_published(name: str, saved: Mapping[str, Any]) -> dict[str, str]:
    """Return the `pool` and `activation` of a model's authors, where timm would build it with others.

    `name` is ARCHITECTURE or ARCHITECTURE.TAG, and `saved` is the model's config.json, if it has one.
    """
    about = vars(timm.get_pretrained_cfg(name)) if "." in name and timm.is_model_pretrained(name) else {}
    options = saved.get("model_args") or {}
    if saved.get("num_classes", 0) not in (0, about.get("num_classes")):
        return {}  # someone has trained it further, as timm builds it
    found = {}
    unpooled = name.startswith("vit_") and options.get("global_pool") == ""
    if unpooled or (re.match(r"vit_\w+_(dinov3|sapiens2)", name) and "global_pool" not in options):
        found["pool"] = "token"
    if "QuickGELU" in str(about.get("notes")) and "quickgelu" not in name and "act_layer" not in options:
        found["activation"] = "quick_gelu"
    return found
