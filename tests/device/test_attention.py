"""Attention that trains in bf16 on a CPU takes a faster path to the same gradients."""

import copy

import timm
import torch
import torch.nn.functional as F
from torch.profiler import profile

from ltssl.device import Placement


def test_only_training_leaves_the_fused_kernel():
    torch.manual_seed(0)
    plain = timm.create_model("vit_tiny_patch16_224", depth=2, embed_dim=48, img_size=48, num_classes=0)
    placed, images, placement = copy.deepcopy(plain), torch.randn(4, 3, 48, 48), Placement(bf16=True)
    placement.move(placed)
    plain(images)[:, 0].sum().backward()
    with profile() as seen, placement.autocast():
        placed(images)[:, 0].sum().backward()
    assert not any("scaled_dot_product" in event.key for event in seen.key_averages())
    found, expected = (net.blocks[0].attn.qkv.weight.grad.flatten() for net in (placed, plain))
    assert F.cosine_similarity(found, expected, 0) > 0.999
    with torch.no_grad():
        torch.testing.assert_close(placed(images), plain(images))
    assert placed.blocks[0].attn.fused_attn
