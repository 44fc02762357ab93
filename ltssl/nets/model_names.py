"""What the name of a model or of its folder stands for, and what to call starting weights."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ltssl.nets import hub
from ltssl.nets.open_clip import image_tower
from ltssl.nets.timm_models import is_timm_name
from ltssl.nets.transformers_model import architecture_in

FILES = (".pth", ".pt", ".ckpt", ".safetensors", ".bin", ".tar")


def section_of(name: str) -> dict[str, Any] | None:
    """Return the `backbone` keys that the name of a model or of its folder stands for, if it is one."""
    if hub.is_model_folder(folder := Path(name).expanduser().absolute()):
        return {"checkpoint": str(hub.weights_file(str(folder)))} | architecture_of(str(folder))
    on_hub = re.sub("^hf[-_]hub:", "", name)
    if (on_hub != name or _is_repository(name)) and not name.startswith("timm/") and hub.is_open_clip(on_hub):
        return {"checkpoint": str(hub.weights_file(on_hub))} | architecture_of(on_hub)
    if is_timm_name(own := name.removeprefix("timm/")):
        tagged = own != name or "." in own or ":" in own  # such a name is one of weights
        return {"type": "timm", "name": own} | ({"pretrained": True} if tagged else {})
    if _is_repository(name):
        found = architecture_of(name)
        section = {"type": "timm", "name": f"hf-hub:{name}"} if found.get("type") == "timm" else found
        return section | {"pretrained": True}
    return None


def _is_repository(name: str) -> bool:
    """Whether `name` has the form of OWNER/MODEL, and is no mistyped path."""
    file = name.endswith(FILES)
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not file and not Path(name).parent.exists()


def architecture_of(source: str) -> dict[str, Any]:
    """Return the `backbone` keys that build the model of a folder or repository."""
    if hub.is_open_clip(source):
        return image_tower(hub.settings_in(source, hub.OPEN_CLIP), source)
    config = hub.settings_in(source, "config.json", needed=True)
    if "architecture" in config:
        options = dict(config.get("model_args") or {})
        options.pop("num_classes", None)
        if options.get("global_pool") == "":  # it would give a vector for each patch
            del options["global_pool"]
        return {"type": "timm", "name": config["architecture"], "options": options or None}
    if "model_type" in config:
        name = Path(source).name if Path(source).is_absolute() else source
        return {"type": "transformers", "name": name, "options": architecture_in(config)}
    return {}


def model_name(backbone: Mapping[str, Any]) -> str:
    """Return a word for the starting weights of a resolved `backbone` section."""
    if not backbone.get("checkpoint"):
        return re.split("[:/]", backbone.get("name", backbone["type"]))[-1]
    named = _named_path(backbone["checkpoint"])
    return named.stem if named == Path(backbone["checkpoint"]) else named.name


def model_folder(backbone: Mapping[str, Any]) -> str | None:
    """Return the last two folders above starting weights on disk, which tell apart those of one name."""
    if not backbone.get("checkpoint"):
        return None
    above = _named_path(backbone["checkpoint"]).parent
    root = Path.home() if above.is_relative_to(Path.home()) else above.anchor  # a record names no user
    return "/".join(above.relative_to(root).parts[-2:]) or None


def _named_path(checkpoint: str) -> Path:
    """The file, the folder of a saved model, or OWNER/MODEL for one in the Hub's cache."""
    if cached := re.search(r"/models--([^/]+?)--([^/]+)/snapshots/", checkpoint):
        return Path(*cached.groups())
    return hub.folder_of(Path(checkpoint)) or Path(checkpoint)
