"""What a record says of its model, beyond the config."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from ltssl.nets.model_names import model_folder
from ltssl.nets.transformers_model import TransformersModel

_WORDS = {
    "token": "class token",
    "avg": "mean",
    "map": "attention",
    "distilled": "class and distillation tokens",
}


def describe_model(section: Mapping[str, Any], backbone: nn.Module) -> dict[str, str]:
    """Return the `pooling` of a backbone and the `folder` of its starting weights, where known."""
    found = {"pooling": pooling_of(backbone), "folder": model_folder(section)}
    return {key: value for key, value in found.items() if value}


def pooling_of(backbone: nn.Module) -> str | None:
    """Name the pooling of a model of timm or transformers. That of another backbone is unknown."""
    if isinstance(backbone, TransformersModel):
        return _WORDS[backbone.pooling]
    if not hasattr(backbone, "timm_call"):
        return None
    if getattr(backbone, "dist_token", None) is not None:
        return _WORDS["distilled"]
    head = getattr(backbone, "head", None)
    for pool in (getattr(head, "global_pool", None), getattr(head, "pool_type", None), backbone):
        pool = getattr(pool, "global_pool", pool)
        if isinstance(kind := getattr(pool, "pool_type", pool), str):
            return "attention" if "AttentionPool" in type(head).__name__ else _WORDS.get(kind, kind)
    return None
