"""The settings that pretrained weights ask for: their architecture, pooling and input."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import timm
from timm.models import parse_model_name

from ltssl.files import is_foreign
from ltssl.formats.identity import starts_from_weights
from ltssl.formats.models import read_about
from ltssl.formats.nested import flatten
from ltssl.formats.own_files import is_export
from ltssl.formats.scrub import file_digest
from ltssl.formats.tensors import read_tensors
from ltssl.logs import log
from ltssl.nets import hub
from ltssl.nets.model_names import architecture_of
from ltssl.nets.open_clip import image_input
from ltssl.nets.timm_models import about_timm_weights, as_published
from ltssl.nets.transformers_input import processor_input
from ltssl.nets.weights import teacher_in, tensors_in

Settings = dict[str, Any]


def stated(backbone: Mapping[str, Any]) -> Settings:
    """Return the `backbone` and `augment` keys that the starting weights of a `backbone` section ask for."""
    if backbone.get("checkpoint"):
        return _of_a_path(
            Path(str(backbone["checkpoint"])).expanduser().absolute(), str(backbone.get("name"))
        )
    if not backbone.get("pretrained") or backbone.get("type") not in ("timm", "transformers"):
        return {}
    name = str(backbone.get("name"))
    if backbone["type"] == "transformers" or parse_model_name(name)[0]:
        source, file = name.partition(":")[2] or name, None
        own, augment = _of_a_saved_model(source)
    else:
        about = about_timm_weights(name)
        source, file = about["hf_hub_id"], about["hf_hub_filename"]
        own, augment = as_published(f"{name.partition('.')[0]}.{about['tag']}", {}), _input_in(about)
    if source:  # a few of timm's weights come from their authors' sites
        files = [Path(file).with_suffix(".safetensors").name, file] if file else []
        own["digest"] = file_digest(hub.weights_file(source, [*files, *hub.WEIGHTS]))
    return {"backbone": own, "augment": augment}


def _of_a_path(path: Path, architecture: str) -> Settings:
    said = _of_a_file(path, path.stat().st_mtime_ns) if path.is_file() else {"backbone": {}}
    if "augment" not in said and (folder := hub.folder_of(path)):
        own, augment = _of_a_saved_model(str(folder))
        return {"backbone": architecture_of(str(folder)) | own, "augment": augment}
    if "type" in said["backbone"]:
        return said
    return {"backbone": as_published(architecture, {}) | said["backbone"]}


def _of_a_saved_model(source: str) -> tuple[Settings, Settings]:
    """The keys of `backbone` beyond the architecture, and those of `augment`, for a folder or repository."""
    if hub.is_open_clip(source):
        return {}, _input_in(image_input(hub.settings_in(source, hub.OPEN_CLIP)))
    config = hub.settings_in(source, "config.json", needed=True)
    if "architecture" in config or "model_type" not in config:  # timm's, also in transformers' wrapper
        about = config.get("pretrained_cfg", config)
        return as_published(f"{config.get('architecture')}.{about.get('tag')}", config), _input_in(about)
    steps = processor_input(source)
    own: Settings = {"bgr": True} if steps.get("bgr") else {}
    if config["model_type"] == "deit":
        own["pool"] = "distilled"
    if config["model_type"] == "data2vec-vision" and config.get("use_mean_pooling", True):
        own["pool"] = "avg"
    return own, _input_in(steps)


def _input_in(about: Mapping[str, Any]) -> Settings:
    """The keys of `augment`. The statistics of one grey channel hold for all three."""
    found: Settings = {key: np.resize(about[key], 3).tolist() for key in ("mean", "std") if about.get(key)}
    if about.get("interpolation") in ("bilinear", "bicubic"):
        found["interpolation"] = about["interpolation"]
    return found


@lru_cache
def _of_a_file(path: Path, modified: int) -> Settings:
    content = read_tensors(path)
    if path.suffix.lower() == ".safetensors" and not is_foreign(path, is_export):
        about = read_about(path, "backbone")
        return _of_our_own(about["config"], not about["uses_labels"])
    if not isinstance(content, dict):
        return {"backbone": {}}
    if content.get("format") == "ltssl-checkpoint":
        config = content["config"]
        clean_start = not starts_from_weights(config) or config["backbone"].get("label_free", False)
        return _of_our_own(content["shared_config"], clean_start and not content["uses_labels"])
    keys = [key for key, _ in tensors_in(content)]
    flags = flatten(
        {key: getattr(value, "__dict__", value) for key, value in content.items() if key == "args"}
    )
    backbone: Settings = {"prefix": teacher} if (teacher := teacher_in(keys)) else {}
    arch = str(content.get("arch", flags.get("args.arch")))
    for name in (arch, f"{arch}_patch{flags.get('args.patch_size', 16)}_224"):
        if timm.is_model(name) and not any(key.endswith("ls1.gamma") for key in keys):
            backbone |= {"type": "timm", "name": name}
    # MoCo v3 gives its ViT-S twice the usual attention heads, which the tensors' shapes do not show.
    if arch == "vit_small" and any("base_encoder." in key for key in keys):
        backbone["options"] = {"num_heads": 12}
        log.info(f"{path.name} is MoCo v3's ViT-S, whose num_heads is 12.")
    # Before it is fine-tuned, BEiT has one table of relative positions for all blocks.
    if any(re.fullmatch(r"(\w+\.)?rel_pos_bias\.relative_position_bias_table", key) for key in keys):
        backbone["options"] = {"use_shared_rel_pos_bias": True, "use_rel_pos_bias": False}
    return {"backbone": backbone}


def _of_our_own(config: Mapping[str, Any], label_free: bool) -> Settings:
    """Read the settings of ltssl's own checkpoint or export. Only these state a size and a squaring."""
    own_start = ("checkpoint", "pretrained", "digest", "prefix", "label_free")
    backbone = {key: value for key, value in config["backbone"].items() if key not in own_start}
    if backbone["type"] == "transformers":
        backbone.setdefault("antialias", False)
    seen = {"size": config["augment"]["size"]}
    if "square" in config["augment"] or config["data"]["type"] == "folder":
        seen["square"] = config["augment"].get("square", "crop")
    return {
        "backbone": backbone | ({"label_free": True} if label_free else {}),
        "augment": _input_in(config["augment"]),
        "trained_on": seen,
    }
