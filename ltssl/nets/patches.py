"""How a backbone cuts an image into patches, and running a vision transformer on some of them."""

from typing import Any

import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from ltssl.errors import UserError


def can_drop_patches(backbone: nn.Module) -> bool:
    return isinstance(backbone, VisionTransformer) and hasattr(backbone.patch_embed, "patch_size")


def require_vit(backbone: nn.Module, why: str, otherwise: str = "") -> None:
    """Refuse a backbone that cannot leave patches out. `why` says who needs that."""
    if not can_drop_patches(backbone):
        raise UserError(
            f"{why}, so it needs one of timm's plain vision transformers, and the backbone is a "
            f"{type(backbone).__name__}. Give a pretrained one its timm name, or set backbone=small_vit or "
            f"backbone=vit_small_patch16_224{otherwise}."
        )


def patch_side(vit: Any) -> int:
    return vit.patch_embed.patch_size[0]


def in_whole_patches(backbone: nn.Module, size: int) -> int:
    """The nearest size that `backbone` takes, if it is a vision transformer of timm's."""
    cutter: Any = getattr(backbone, "patch_embed", None)
    if not hasattr(cutter, "patch_size") or getattr(cutter, "dynamic_img_pad", True):
        return size
    return max(round(size / patch_side(backbone)), 1) * patch_side(backbone)


def loses_edges(size: int, side: int) -> bool:
    """Whether over 5% of an image fills no patch. Some models were made to lose less, like SigLIP at 384."""
    return (1 - size % side / size) ** 2 < 0.95


def check_whole_patches(backbone: nn.Module, size: int) -> None:
    side = _unpadded_patch(backbone)
    if loses_edges(size, side) and (seen := size - size % side):
        raise UserError(
            f"The backbone cuts an image into patches of {side} px, so at {size} px it would not see "
            f"{1 - (seen / size) ** 2:.0%} of each. Set `augment.size` to {seen} or {seen + side}."
        )


def _unpadded_patch(backbone: nn.Module) -> int:
    """The side of the tiles that the first convolution takes, or 1 if it overlaps them or pads the image."""
    first = next((layer for layer in backbone.modules() if isinstance(layer, nn.Conv2d)), None)
    pads = any(getattr(m, "dynamic_img_pad", False) or hasattr(m, "maybe_pad") for m in backbone.modules())
    if first is None or pads or first.kernel_size != first.stride or first.padding != (0, 0):
        return 1
    return first.stride[0]


def pick(tokens: Tensor, places: Tensor) -> Tensor:
    """Gather each row's `places` [N, K] from `tokens` [N, L, D]."""
    return tokens.gather(1, places[..., None].expand(-1, -1, tokens.shape[-1]))


def encode_patches(vit: Any, images: Tensor, kept: Tensor) -> Tensor:
    """The output tokens for the patches `kept` [N, K], after the class token. `forward_head` pools them."""
    tokens, prefix = vit._pos_embed(vit.patch_embed(images)), vit.num_prefix_tokens
    tokens = torch.cat([tokens[:, :prefix], pick(tokens[:, prefix:], kept)], 1)
    return vit.norm(vit.blocks(vit.norm_pre(tokens)))
