"""Putting a linear classifier where a timm model has its own."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ltssl.nets.timm_models import create_model


def as_timm_head(
    call: Mapping[str, Any], backbone: nn.Module, head: nn.Linear, size: int
) -> dict[str, Tensor] | None:
    """Return the tensors that the model of `call` needs beside the backbone's, to give `head`'s logits.

    None if it cannot, as when timm puts a hidden layer before its classifier.
    """
    own = backbone.state_dict()
    with torch.no_grad(), torch.random.fork_rng([]):
        model = create_model(call).eval()
        state = model.state_dict()
        if any(key not in state or state[key].shape != tensor.shape for key, tensor in own.items()):
            return None
        added = {key: tensor for key, tensor in state.items() if key not in own}
        for key, tensor in added.items():  # a distilled model has two classifiers, and some are convolutions
            if tensor.dim() > 1 and tensor.numel() == head.weight.numel():
                tensor.copy_(head.weight.view_as(tensor))
                added.get(key.removesuffix("weight") + "bias", head.bias.clone()).copy_(head.bias)
        model.load_state_dict(own | added)
        images = torch.randn(2, 3, size, size)
        features = backbone.eval()(images).to(head.weight.dtype)
        rounding = 1e-4 * (features.abs() @ head.weight.abs().T + head.bias.abs())
        return added if ((model(images) - head(features)).abs() <= rounding).all() else None
