"""Masked autoencoders (He et al., 2022)."""

from typing import Annotated, Any

import torch
import torch.nn.functional as F
from pydantic import Field
from timm.layers import build_sincos2d_pos_embed
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from ltssl.arguments import Count
from ltssl.contract import Batch, Method, MethodSetup, Output
from ltssl.errors import UserError
from ltssl.nets.patches import encode_patches, patch_side, pick, require_vit
from ltssl.registry import METHODS


@METHODS.register_module("mae")
class MAE(Method):
    """Encode a few of an image's patches, and reconstruct the pixels of the others."""

    num_views = 1
    positions: Tensor

    def __init__(
        self,
        setup: MethodSetup,
        mask: Annotated[float, Field(gt=0, lt=1)] = 0.75,
        decoder_width: Annotated[int, Field(ge=4, multiple_of=4)] = 512,
        decoder_depth: Count = 8,
        decoder_heads: Count = 16,
        normalise: bool = True,
    ) -> None:
        super().__init__(setup)
        vit: Any = self.backbone
        require_vit(vit, "MAE masks patches")
        self.patch, self.normalise = patch_side(self.backbone), normalise
        side = self.augment.size // self.patch
        self.noise_shape, self.visible = (side * side,), int(side * side * (1 - mask))
        if self.visible == 0:
            raise UserError(
                f"MAE would mask all {side * side} patches. Lower `method.mask` or the patch size."
            )
        if decoder_width % decoder_heads or vit.attn_pool is not None:
            raise UserError(
                "MAE needs a `decoder_width` that `decoder_heads` divides, and a backbone without attention "
                "pooling, which it would not train."
            )
        self.entry, self.blank = nn.Linear(setup.dim, decoder_width), nn.Parameter(torch.zeros(decoder_width))
        blocks = (Block(decoder_width, decoder_heads, qkv_bias=True) for _ in range(decoder_depth))
        self.decoder = nn.Sequential(*blocks, nn.LayerNorm(decoder_width))
        self.pixels = nn.Linear(decoder_width, 3 * self.patch**2)
        positions = build_sincos2d_pos_embed([side, side], decoder_width)
        self.register_buffer("positions", positions, persistent=False)

    def reconstruct(self, tokens: Tensor, order: Tensor) -> Tensor:
        """The pixels [b, M, P] of the masked patches, which follow the visible ones in `order`."""
        seen = self.entry(tokens).float()
        patches = torch.cat(
            [seen[:, -self.visible :], self.blank.expand(*order[:, self.visible :].shape, -1)], 1
        )
        # Attention knows places only by these positions, so the patches need not be put back in order.
        decoded = self.decoder(torch.cat([seen[:, : -self.visible], patches + self.positions[order]], 1))
        return self.pixels(decoded[:, seen.shape[1] :])

    def forward(self, batch: Batch) -> Output:
        assert batch.noise is not None
        vit: Any = self.backbone
        images, order = batch.views[0], batch.noise.argsort(1)
        tokens = encode_patches(vit, images, order[:, : self.visible])
        patches = images.unfold(2, self.patch, self.patch).unfold(3, self.patch, self.patch)
        target = pick(patches.permute(0, 2, 3, 1, 4, 5).flatten(3).flatten(1, 2), order[:, self.visible :])
        if self.normalise:
            variance, mean = torch.var_mean(target, -1, keepdim=True)
            target = (target - mean) * (variance + 1e-6).rsqrt()
        loss = F.mse_loss(self.reconstruct(vit.fc_norm(tokens), order).float(), target, reduction="none")
        return Output(loss.mean((1, 2)), vit.forward_head(tokens)[None])
