"""A network as a safetensors file that says how to build it and to preprocess for it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor, nn
from torchvision.transforms import InterpolationMode, v2
from torchvision.transforms.functional import pil_to_tensor

from ltssl.config import Overrides
from ltssl.data.decode import FULL_DEPTH, upright_rgb
from ltssl.data.streaming.crops import middle
from ltssl.errors import UserError
from ltssl.files import check_output, explaining_write
from ltssl.formats.models import SUFFIX
from ltssl.formats.own_files import is_export
from ltssl.ops.squares import border_colour, fitted, padded
from ltssl.runs import RunFolder, load_any
from ltssl.runs.classifiers import is_evaluation, load_scored
from ltssl.runs.model import Model, about_network

Transform = Callable[[Image], Tensor]


def export(
    run_dir: str | Path,
    out: str | Path | None = None,
    *,
    classifier: bool = False,
    metric: str | None = None,
    overwrite: bool = False,
    cfg_options: Mapping[str, Any] | None = None,
    custom_imports: Sequence[str] = (),
) -> Path:
    """Write the backbone of a run or model, with the `classifier` that an evaluation scored if asked."""
    source = Path(run_dir).expanduser()
    home = source if source.is_dir() and is_evaluation(source) else Path()
    path = Path(out or home / f"{'classifier' if classifier else 'backbone'}{SUFFIX}").expanduser()
    if path.suffix != SUFFIX:
        raise UserError(f"The export is a safetensors file. Name it {path.stem}{SUFFIX}, not {path.name}.")
    check_output(path, is_export, overwrite)
    if path.exists() and source.exists() and path.samefile(source):
        raise UserError(f"The export would replace {source} itself. Pass another --out.")
    folder = RunFolder(source)
    evaluated = folder.evaluations.is_dir() and not folder.checkpoint.exists()
    if classifier or metric or evaluated or source.suffix == ".json":
        if cfg_options:
            raise UserError("A scored network is exported as it was scored. Leave --cfg-options out.")
        model = load_scored(run_dir, metric, tuple(custom_imports))
        model = model if classifier else replace(model, head=None)
    else:
        run, backbone = load_any(
            run_dir, None, Overrides(options=cfg_options or {}, custom_imports=custom_imports)
        )
        model = Model(backbone, about_network(run, backbone))
    with explaining_write(path):
        model.save(path)
    return path


def load_backbone(path: str | Path) -> tuple[nn.Module, Transform]:
    """An exported backbone in evaluation mode, and the transform from a Pillow image to its input."""
    model = Model.load(Path(path).expanduser())
    return model.backbone.eval(), _transform(model.about["preprocess"])


def load_classifier(path: str | Path, *, balanced: bool = False) -> tuple[nn.Module, Transform, list[str]]:
    """An exported network that gives logits, in evaluation mode, with its transform and its class names.

    Its answer is the `label` of `predict`, or with `balanced` the `balanced_label`.
    """
    if (model := Model.load(Path(path).expanduser())).head is None:
        raise UserError(f"{path} holds a bare backbone. Export it again with --classifier.")
    network = nn.Sequential(model.backbone, model.head if balanced else model.counting_head).eval()
    return network, _transform(model.about["preprocess"]), model.class_names


def _transform(steps: Mapping[str, Any]) -> Transform:
    interpolation = InterpolationMode(steps["interpolation"])
    resize = v2.Resize(steps["resize"], interpolation)
    squaring = {
        "crop": [_middle, resize, v2.CenterCrop(steps["crop"])],
        "pad": [partial(_padded, size=steps["resize"], interpolation=interpolation)],
        "squash": [resize],
    }
    return v2.Compose(
        [
            partial(upright_rgb, bit_depth=steps.get("bit_depth", FULL_DEPTH)),
            *squaring[steps["square"]],
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize(steps["mean"], steps["std"]),
        ]
    )


def _padded(image: Image, size: int, interpolation: InterpolationMode) -> Tensor:
    small = v2.Resize(fitted(image.height, image.width, size), interpolation)(image)
    return padded(pil_to_tensor(small), border_colour(pil_to_tensor(image)))


def _middle(image: Image) -> Image:
    left, top, width, height = middle(*image.size)
    return image.crop((left, top, left + width, top + height))
