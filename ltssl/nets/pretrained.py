"""What the name of a model stands for, and what pretrained weights say of themselves."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import timm
from safetensors import safe_open
from timm.models import parse_model_name, split_model_name_tag

from ltssl.errors import UserError, unknown
from ltssl.formats.nested import flatten
from ltssl.formats.scrub import file_digest
from ltssl.formats.tensors import read_tensors
from ltssl.nets import hub
from ltssl.nets.transformers_model import architecture_in
from ltssl.nets.weights import teacher_in, tensors_in

Layer = dict[str, Any]
FILES = (".pth", ".pt", ".ckpt", ".safetensors", ".bin", ".tar")
_PILLOW = {2: "bilinear", 3: "bicubic"}


def is_timm_name(name: str) -> bool:
    return name.startswith(("hf-hub:", "hf_hub:")) or ("/" not in name and timm.is_model(name))


def is_model_folder(path: Path) -> bool:
    """A run's folder may hold a config.json of its user's."""
    return (path / "config.json").is_file() and not (path / "checkpoint.pth").exists()


def is_repository(name: str) -> bool:
    """Whether `name` has the form of OWNER/MODEL, and is no mistyped path."""
    file = name.endswith(FILES)
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not file and not Path(name).parent.exists()


def section_of(name: str) -> Layer | None:
    """The `backbone` keys that the name of a model or of its folder stands for, if it is one."""
    if is_model_folder(folder := Path(name).expanduser().absolute()):
        return {"checkpoint": str(hub.weights_file(str(folder)))} | _architecture(str(folder))
    if is_timm_name(own := name.removeprefix("timm/")):
        tagged = own != name or "." in own or ":" in own  # such a name is one of weights
        return {"type": "timm", "name": own} | ({"pretrained": True} if tagged else {})
    if is_repository(name):
        found = _architecture(name)
        section = {"type": "timm", "name": f"hf-hub:{name}"} if found["type"] == "timm" else found
        return section | {"pretrained": True}
    return None


def model_name(backbone: Mapping[str, Any]) -> str:
    """A word for the starting weights of a resolved `backbone` section."""
    if not backbone.get("checkpoint"):
        return re.split("[:/]", backbone.get("name", backbone["type"]))[-1]
    path = Path(backbone["checkpoint"])
    return path.parent.name if path.name in hub.WEIGHTS and is_model_folder(path.parent) else path.stem


def stated(backbone: Mapping[str, Any]) -> Layer:
    """The config that the starting weights of a `backbone` section ask for."""
    if file := backbone.get("checkpoint"):
        path = Path(str(file)).expanduser().absolute()
        said = _stated_in(path, path.stat().st_mtime_ns) if path.is_file() else {}
        if "augment" not in said and path.name in hub.WEIGHTS and is_model_folder(path.parent):
            return {"backbone": _architecture(str(path.parent)), "augment": _input_of(str(path.parent))}
        return said
    if not backbone.get("pretrained") or backbone.get("type") not in ("timm", "transformers"):
        return {}
    name = str(backbone.get("name"))
    if backbone["type"] == "transformers" or parse_model_name(name)[0]:
        source, file = name.partition(":")[2] or name, None
        augment = _input_of(source)
    else:
        about = _known_to_timm(name)
        source, file, augment = about["hf_hub_id"], about["hf_hub_filename"], _input_in(about)
    if not source:  # a few of timm's weights come from their authors' sites
        return {"augment": augment}
    files = [Path(file).with_suffix(".safetensors").name, file] if file else []
    weights = hub.weights_file(source, [*files, *hub.WEIGHTS])
    return {"backbone": {"digest": file_digest(weights)}, "augment": augment}


def about_timm_model(name: str) -> Mapping[str, Any]:
    """timm's description of a model's weights and input, if it has one."""
    if parse_model_name(name)[0]:
        config = hub.settings_in(name.partition(":")[2], "config.json", needed=True)
        return config.get("pretrained_cfg", config)
    found = timm.get_pretrained_cfg(split_model_name_tag(name)[0]) if timm.is_model(name) else None
    return vars(found) if found else {}


def _known_to_timm(name: str) -> dict[str, Any]:
    architecture, tag = split_model_name_tag(name)
    tagged = timm.list_pretrained(f"{architecture}.*")
    if not timm.is_model(architecture) or (tag and name not in tagged):
        raise unknown("timm model", name, tagged or timm.list_models())
    if not timm.is_model_pretrained(name):
        raise UserError(f"timm has no pretrained weights for {name}. Name a file with `backbone.checkpoint`.")
    return vars(timm.get_pretrained_cfg(name))


def _architecture(source: str) -> Layer:
    config = hub.settings_in(source, "config.json", needed=True)
    if "architecture" in config:
        options = {key: value for key, value in config.get("model_args", {}).items() if key != "num_classes"}
        return {"type": "timm", "name": config["architecture"], "options": options or None}
    if "model_type" in config:
        name = Path(source).name if Path(source).is_absolute() else source
        return {"type": "transformers", "name": name, "options": architecture_in(config)}
    return {}


def _input_of(source: str) -> Layer:
    config = hub.settings_in(source, "config.json", needed=True)
    if "model_type" not in config:
        return _input_in(config.get("pretrained_cfg", config))
    steps = hub.settings_in(source, "preprocessor_config.json")
    found = {"mean": steps.get("image_mean"), "std": steps.get("image_std")}
    if steps.get("do_normalize") is False:
        found = {"mean": [0.0], "std": [1.0]}
    return _input_in(found | {"interpolation": _PILLOW.get(steps.get("resample", 0))})


def _input_in(about: Mapping[str, Any]) -> Layer:
    """The keys of `augment`. The statistics of one grey channel hold for all three."""
    found: Layer = {key: np.resize(about[key], 3).tolist() for key in ("mean", "std") if about.get(key)}
    if about.get("interpolation") in _PILLOW.values():
        found["interpolation"] = about["interpolation"]
    return found


@lru_cache
def _stated_in(path: Path, modified: int) -> Layer:
    content = read_tensors(path)
    if path.suffix.lower() == ".safetensors":
        with safe_open(path, "pt") as file:
            if export := (file.metadata() or {}).get("ltssl-backbone"):
                return _stated_by_ltssl(json.loads(export)["config"])
    if not isinstance(content, dict):
        return {}
    if content.get("format") == "ltssl-checkpoint":
        return _stated_by_ltssl(content["shared_config"])
    keys = [key for key, _ in tensors_in(content)]
    flags = flatten(
        {key: getattr(value, "__dict__", value) for key, value in content.items() if key == "args"}
    )
    backbone: Layer = {"prefix": teacher} if (teacher := teacher_in(keys)) else {}
    arch = str(content.get("arch", flags.get("args.arch")))
    for name in (arch, f"{arch}_patch{flags.get('args.patch_size', 16)}_224"):
        if timm.is_model(name) and not any(key.endswith("ls1.gamma") for key in keys):
            backbone |= {"type": "timm", "name": name}
    # MoCo v3 gives its ViT-S twice the usual attention heads, which the tensors' shapes do not show.
    if arch == "vit_small" and any("base_encoder." in key for key in keys):
        backbone["options"] = {"num_heads": 12}
    return {"backbone": backbone}


def _stated_by_ltssl(config: Mapping[str, Any]) -> Layer:
    own_start = ("checkpoint", "pretrained", "digest", "prefix", "label_free")
    backbone = {key: value for key, value in config["backbone"].items() if key not in own_start}
    return {
        "backbone": backbone,
        "augment": _input_in(config["augment"]) | {"size": config["augment"]["size"]},
    }
