"""A network apart from its run: with its preprocessing and, if it has them, its classifier and classes."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from ltssl.augment import Augment
from ltssl.data import ArraySet, ImageSet, open_images
from ltssl.data.pool import in_memory
from ltssl.data.readers.image_files import FoundFiles
from ltssl.data.readers.parquet import LoadedShards
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.errors import UserError
from ltssl.formats.models import read_about, write_model
from ltssl.formats.tensors import read_tensors
from ltssl.logs import log
from ltssl.nets import build_backbone
from ltssl.nets.timm_head import as_timm_head
from ltssl.runs.frequencies import Frequencies
from ltssl.runs.run import Run
from ltssl.runs.stored_images import bit_depth_of

_HEAD = "ltssl_head."  # the classifier's keys, where timm has no place for it
_TIMM_MODES = {"crop": "center", "pad": "border", "squash": "squash"}


def about_network(
    run: Run, backbone: nn.Module, data: Mapping[str, Any] | None = None, like: ImageSet | None = None
) -> dict[str, Any]:
    """An export's metadata. It reads images as `like`, a split of `data`, or else as the run's training."""
    augment, training = run.config["augment"], run.training
    data = data or (training["data"] if training else None)
    depth = bit_depth_of(data) if data else run.config["data"].get("bit_depth")
    resident = bool(training and training["resident"]) if like is None else like.resident
    return {
        "timm": getattr(backbone, "timm_call", None),
        "preprocess": {
            "decode": "RGB, upright by EXIF, transparency on white",
            **_squaring(Augment(**augment), resident, like),
            **{key: augment[key] for key in ("interpolation", "mean", "std")},
            **({"bit_depth": depth} if depth else {}),
        },
        "uses_labels": run.uses_labels,
        "learned": run.learned,
        "config": run.shared_config | ({"runtime": training["shared_config"]["runtime"]} if training else {}),
    }


def _squaring(augment: Augment, resident: bool, like: ImageSet | None) -> dict[str, Any]:
    """How an image gets the network's size. `resize` is the shorter side, both sides, or the longer side."""
    size = augment.size
    if augment.square == "pad":
        return {"square": "pad", "resize": size, "crop": size}
    if augment.square == "crop" and not resident:
        return {"square": "crop", "resize": round(size * 256 / 224), "crop": size}
    steps = {"square": "squash", "resize": [size, size], "crop": size}
    if resident:  # images in memory are never cropped
        steps["stored"] = list(like.images.shape[2:]) if isinstance(like, ArraySet) else [size, size]
    return steps


def open_for(about: Mapping[str, Any], path: str | Path, bit_depth: int | None = None) -> StreamedSet:
    """Every image at `path`, with the bit depth of those that the network knows."""
    known = about["preprocess"].get("bit_depth")
    images = open_images(Path(path).expanduser(), bit_depth or known)
    if known and not bit_depth and isinstance(store := images.store, FoundFiles | LoadedShards):
        own = int(store.peaks(images.rows).max()).bit_length()
        if own > known + 1:
            raise UserError(
                f"The network knows images of {known} bits, and {path} has values of {own} bits. If they "
                f"have another scale, set `data.bit_depth={own}`. If not, set `data.bit_depth={known}`, "
                "which makes greater values white."
            )
    return images


def as_known(about: Mapping[str, Any], images: StreamedSet) -> ImageSet:
    """Hold `images` as the network's own were held, so that they are resized and cropped alike."""
    steps = about["preprocess"]
    if "stored" not in steps:
        return images
    height, width = steps["stored"]
    return in_memory(images, height, width, steps["interpolation"])


def linear(tensors: Mapping[str, Tensor], prefix: str) -> nn.Linear:
    weight, bias = tensors[f"{prefix}weight"].flatten(1), tensors[f"{prefix}bias"]
    head = nn.Linear(weight.shape[1], len(weight), device="meta")
    head.load_state_dict({"weight": weight, "bias": bias}, assign=True)
    return head.requires_grad_(False)


def _shifted(head: nn.Linear, shift: list[float]) -> nn.Linear:
    return linear({"weight": head.weight, "bias": head.bias + head.bias.new_tensor(shift)}, "")


@dataclass(frozen=True)
class Model:
    """`about` is that of `about_network`. `metric` names the accuracy that `head` scored.

    A file holds the `counting_head`. Exports of earlier releases have no `frequencies`.
    """

    backbone: nn.Module
    about: dict[str, Any]
    head: nn.Linear | None = None
    class_names: list[str] = field(default_factory=list)
    metric: str = ""
    frequencies: Frequencies | None = None
    manifest: Path | None = None  # of the user's images that `head` was scored on, which no export holds

    @property
    def counting_head(self) -> nn.Linear:
        """The scored classifier, made to follow the classes' frequencies."""
        assert self.head is not None
        return _shifted(self.head, self.frequencies.shift) if self.frequencies else self.head

    def save(self, path: Path) -> None:
        about, tensors = self.about, dict(self.backbone.state_dict())
        if self.head is not None:
            call, head = about["timm"] and about["timm"] | self._timm_arguments(), self.counting_head
            added = call and as_timm_head(call, self.backbone, head, about["preprocess"]["crop"])
            if not added:
                if call:
                    log.warning("timm has no place for this classifier. Use `ltssl.load_classifier`.")
                call, added = None, {_HEAD + key: it.float() for key, it in head.state_dict().items()}
            prefix = next(key for key, tensor in added.items() if tensor.dim() > 1).removesuffix("weight")
            classifier = {"class_names": self.class_names, "metric": self.metric, "prefix": prefix}
            classifier["frequencies"] = asdict(self.frequencies) if self.frequencies else None
            about = about | {"timm": call, "classifier": classifier | {"tensors": list(added)}}
            tensors |= added
        write_model(path, "backbone", tensors, about)

    def _timm_arguments(self) -> dict[str, Any]:
        """Return the arguments that let `timm.data` make the transform. timm pads with the mean colour."""
        steps = self.about["preprocess"]
        size, whole = steps["crop"], steps["square"] != "crop"
        overlay = {key: steps[key] for key in ("interpolation", "mean", "std")} | {
            "input_size": [3, size, size],
            "crop_mode": _TIMM_MODES[steps["square"]],
            "crop_pct": 1.0 if whole else size / (steps["resize"] + 0.01),  # timm rounds the resize down
            "label_names": self.class_names,
        }
        return {"num_classes": len(self.class_names), "pretrained_cfg_overlay": overlay}

    @classmethod
    def load(cls, path: Path) -> Self:
        about, tensors = read_about(path, "backbone"), read_tensors(path)
        with torch.random.fork_rng([]):
            backbone = build_backbone(about["config"]["backbone"], weights=False)
        classifier = about.pop("classifier", {})
        try:
            backbone.load_state_dict(
                {k: v for k, v in tensors.items() if k not in classifier.get("tensors", ())}
            )
        except RuntimeError as error:
            raise UserError(f"{path} does not fit its backbone, whose code has changed: {error}") from None
        about["timm"] = getattr(backbone, "timm_call", None)
        if not classifier:
            return cls(backbone, about)
        head, frequencies = linear(tensors, classifier["prefix"]), None
        if classifier.get("frequencies"):
            frequencies = Frequencies(**classifier["frequencies"])
            head = _shifted(head, [-it for it in frequencies.shift])
        return cls(backbone, about, head, classifier["class_names"], classifier["metric"], frequencies)
