"""The bare backbone as a safetensors file that says how to build it and to preprocess for it."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torchvision.transforms import InterpolationMode, v2

from ltssl.config import Overrides
from ltssl.data.decode import FULL_DEPTH, upright_rgb
from ltssl.data.streaming.crops import middle
from ltssl.errors import UserError
from ltssl.files import atomic, check_output, explaining_write
from ltssl.formats.own_files import is_export
from ltssl.formats.tensors import read_tensors
from ltssl.nets import build_backbone
from ltssl.runs import load_run

FORMAT, VERSION = "ltssl-backbone", 1
_SUFFIX = ".safetensors"


def export(
    run_dir: str | Path,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    custom_imports: Sequence[str] = (),
) -> Path:
    """Write the backbone of a finished run, by default as `backbone.safetensors` in its folder."""
    path = Path(out or Path(run_dir) / f"backbone{_SUFFIX}").expanduser()
    if path.suffix != _SUFFIX:
        raise UserError(f"The export is a safetensors file. Name it {path.stem}{_SUFFIX}, not {path.name}.")
    check_output(path, is_export, overwrite)
    run, backbone = load_run(run_dir, Overrides(custom_imports=custom_imports))
    assert run.training is not None
    config, augment = run.shared_config, run.config["augment"]
    whole = run.training["resident"]  # such images are resized whole, and others cropped in the centre
    about = {
        "version": VERSION,
        "timm": getattr(backbone, "timm_call", None),
        "preprocess": {
            "decode": "RGB, upright by EXIF, transparency on white",
            "resize": [augment["size"]] * 2 if whole else round(augment["size"] * 256 / 224),
            "crop": augment["size"],
            **{key: augment[key] for key in ("interpolation", "mean", "std")},
            **({"bit_depth": depth} if (depth := _bit_depth(config["data"])) else {}),
        },
        "uses_labels": run.uses_labels,
        "config": config,
    }
    tensors = {name: tensor.contiguous() for name, tensor in backbone.state_dict().items()}
    content = save(tensors, {"format": "pt", FORMAT: json.dumps(about)})
    with explaining_write(path), atomic(path) as temporary:
        temporary.write_bytes(content)
    return path


def _bit_depth(data: dict[str, Any]) -> int | None:
    return data.get("bit_depth") if data["type"] == "folder" else None


def _middle(image: Image) -> Image:
    left, top, width, height = middle(*image.size)
    return image.crop((left, top, left + width, top + height))


def describe_export(path: str | Path) -> dict[str, Any]:
    """The `version`, `timm` call, `preprocess` settings and `config` that an export carries."""
    try:
        with safe_open(path, "pt") as file:
            about = json.loads((file.metadata() or {})[FORMAT])
    except (OSError, SafetensorError, KeyError, ValueError):
        raise UserError(f"{path} is missing, damaged, or was not written by `ltssl export`.") from None
    if about["version"] > VERSION:
        raise UserError(
            f"{path} has format version {about['version']}, and this release reads up to {VERSION}. "
            "Upgrade ltssl."
        )
    return about


def load_backbone(path: str | Path) -> tuple[nn.Module, Callable[[Image], Tensor]]:
    """An exported backbone in evaluation mode, and the transform from a Pillow image to its input."""
    path = Path(path).expanduser()
    about = describe_export(path)
    backbone = build_backbone(about["config"]["backbone"], weights=False)
    backbone.load_state_dict(read_tensors(path))
    steps = about["preprocess"]
    transform = v2.Compose(
        [
            partial(upright_rgb, bit_depth=steps.get("bit_depth", FULL_DEPTH)),
            *([_middle] if isinstance(steps["resize"], int) else []),
            v2.Resize(steps["resize"], InterpolationMode(steps["interpolation"])),
            v2.CenterCrop(steps["crop"]),
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize(steps["mean"], steps["std"]),
        ]
    )
    return backbone.eval(), transform
