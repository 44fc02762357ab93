"""Image models of the transformers library as backbones. A model's own code is never run."""

import inspect
import math
from functools import partial
from pathlib import Path
from typing import Any, Literal

import torch
from timm.layers import resample_abs_pos_embed
from torch import Tensor, nn

from ltssl.arguments import Added
from ltssl.errors import UserError, some
from ltssl.registry import BACKBONES

# The families whose position embedding transformers resizes without antialiasing, unlike timm.
ALIASING = ("vit", "vit_mae", "vit_msn", "deit", "dinov2", "ijepa", "clip", "siglip")


@BACKBONES.register_module("transformers")
class TransformersModel(nn.Module):
    """An image model of transformers, without its head. `options` are the keys of its config.json.

    `pool` takes a vision transformer's class token, the mean of its patches, or the mean of DeiT's two
    tokens. None takes the library's pooled output. Pretrained weights set it where their authors' differs,
    and set `bgr` if they take blue first. `antialias` resizes the position embedding as timm does.
    """

    def __init__(
        self,
        name: str,
        pretrained: bool = True,
        options: dict[str, Any] | None = None,
        pool: Added[Literal["token", "avg", "distilled"] | None] = None,
        bgr: Added[bool] = False,
        antialias: Added[bool] = False,
    ) -> None:
        super().__init__()
        self.name, self.pool, self.bgr, self.antialias = name, pool, bgr, antialias
        transformers = library()
        given = {key: value for key, value in (options or {}).items() if _of_the_architecture(key)}
        if given.get("model_type") not in transformers.CONFIG_MAPPING:
            raise UserError(
                f"{name} is a {given.get('model_type')!r} model, which transformers "
                f"{transformers.__version__} does not know. ltssl never runs code that comes with a model. "
                "Upgrade transformers, or register the network as a backbone of your own."
            )
        self.config = transformers.AutoConfig.for_model(**given)
        if hasattr(self.config, "mask_ratio"):  # MAE would hide most of each image
            self.config.mask_ratio = 0.0
        if pretrained:
            self.load(name)
        else:
            self._keep(transformers.AutoModel.from_config(self.config, trust_remote_code=False))

    def load(self, source: str | Path) -> None:
        """Take the weights of a repository or folder, if they are all there and all used."""
        transformers = library()
        transformers.logging.set_verbosity_error()  # it would list the head as unexpected
        transformers.logging.disable_progress_bar()
        try:
            model, report = transformers.AutoModel.from_pretrained(
                source,
                config=self.config,
                dtype=torch.float32,
                trust_remote_code=False,
                use_kernels=False,  # they are code from the Hub
                output_loading_info=True,
            )
        except Exception as error:  # a damaged file can fail in any way
            raise UserError(f"transformers cannot load {source}: {error}") from None
        self._keep(model)
        used = {tensor for tensor in self.model.parameters() if tensor.requires_grad}  # so no text tower
        trained = {name for name, tensor in model.named_parameters() if tensor in used}
        # Self-supervised BEiT has a norm before its head, and none after the pooling. That one starts plain.
        trained -= {"pooler.layernorm.weight", "pooler.layernorm.bias"} if self._averages else set()
        stages = tuple(f"{name}." for name, stage in model.named_children() if type(stage) is not nn.Identity)
        unused = [key.removeprefix(f"{model.base_model_prefix}.") for key in report["unexpected_keys"]]
        wrong = [key for key in report["missing_keys"] if key in trained]
        wrong += [key for key in unused if key.startswith(stages)]
        if wrong:
            raise UserError(
                f"The weights of {source} do not fit its config.json: {len(wrong)} tensors are missing or "
                f"would be left unused, such as {some(sorted(wrong), 3)}"
            )

    def _keep(self, model: Any) -> None:
        self.model = model = getattr(model, "vision_model", model).float().train()
        takes = inspect.signature(model.forward).parameters
        if "pixel_values" not in takes:
            raise UserError(f"{self.name} is a {self.config.model_type} model, which takes no images.")
        self._any_size = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in takes else {}
        layer = getattr(model, "embeddings", None)
        if self.antialias and hasattr(layer, "interpolate_pos_encoding"):
            vars(layer)["interpolate_pos_encoding"] = partial(_positions, layer, model.config.patch_size)
        if hasattr(getattr(model, "pooler", None), "dense"):  # a head, which most files do not hold
            model.pooler = None
        self._averages = getattr(model.config, "use_mean_pooling", False) and model.pooler is not None
        self._has_token = False
        for key, tensor in model.named_parameters():
            tensor.requires_grad_(not key.endswith("mask_token"))
            self._has_token |= key.endswith(("cls_token", "class_embedding"))
        if self.pool and not self._has_token:
            raise UserError(f"{self.name} has no class token, so it has one pooling. Remove `backbone.pool`.")

    @property
    def pooling(self) -> str:
        """The pooling in effect, as timm would call it."""
        if self.pool:
            return self.pool
        if hasattr(self.model, "head"):
            return "map"
        gives_a_map = self.config.model_type == "cvt"  # though it has a class token
        return "token" if self._has_token and not (self._averages or gives_a_map) else "avg"

    def forward(self, images: Tensor) -> Tensor:
        out = self.model(pixel_values=images.flip(1) if self.bgr else images, **self._any_size)
        if not self.pool and getattr(out, "pooler_output", None) is not None:
            return out.pooler_output.flatten(1)
        last = out.last_hidden_state
        if last.dim() == 4:
            return last.mean((2, 3))
        if self.pool == "distilled":
            return last[:, :2].mean(1)
        if self.pool == "avg":
            tokens = 1 + getattr(self.config, "num_register_tokens", 0) + (self.config.model_type == "deit")
            return last[:, tokens:].mean(1)
        return last[:, 0] if self._has_token else last.mean(1)


def _positions(layer: Any, patch: int, tokens: Tensor, height: int, width: int) -> Tensor:
    """Resize the position embedding of `layer` for an image."""
    clip = getattr(layer, "position_embedding", None)
    table = layer.position_embeddings if clip is None else clip.weight[None]
    prefix = table.shape[1] - math.isqrt(table.shape[1]) ** 2
    return resample_abs_pos_embed(table, [height // patch, width // patch], num_prefix_tokens=prefix)


def architecture_in(config: dict[str, Any]) -> dict[str, Any]:
    """Return the keys of a config.json that say how to build the network."""
    return {
        key: architecture_in(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if _of_the_architecture(key)
    }


def _of_the_architecture(key: str) -> bool:
    # An implementation can name a repository of kernels, which is code.
    others = ("id2label", "label2id", "architectures", "auto_map", "transformers_version")
    return key not in others and not key.startswith("_") and not key.endswith(("dtype", "implementation"))


def library() -> Any:
    """Import transformers, which is optional."""
    try:
        import transformers
    except ImportError:
        raise UserError(
            "This model needs the transformers library. Install it: pip install 'ltssl[transformers]'"
        ) from None
    return transformers
