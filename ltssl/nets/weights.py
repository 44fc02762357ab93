"""Reading weights that may come from anyone."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from ltssl.errors import UserError


def read_tensors(path: Path) -> Any:
    """The content of a torch or safetensors file. No code in it is run."""
    if not path.is_file():
        raise UserError(f"There is no checkpoint file at {path}. Check the path.")
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged file can fail in any way
        raise UserError(
            f"Cannot read {path} ({type(error).__name__}): it is damaged, or holds more than tensors and "
            "plain values. Copy it again, or save its state dict alone."
        ) from None


def _flatten(content: Any, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    if isinstance(content, Mapping):
        for key, value in content.items():
            if isinstance(value, Tensor):
                yield f"{prefix}{key}", value
            else:
                yield from _flatten(value, f"{prefix}{key}.")


def load_weights(backbone: nn.Module, path: Path) -> None:
    """Load the first whole copy of `backbone` in the file, under whatever prefix it was saved."""
    stored = dict(_flatten(read_tensors(path)))
    own = backbone.state_dict()
    needed = {key: value.shape for key, value in own.items() if not key.endswith("num_batches_tracked")}
    first = next(iter(needed))
    prefixes = [key.removesuffix(first) for key in stored if key == first or key.endswith(f".{first}")]
    fewest = list(needed)
    for prefix in prefixes:
        wrong = [key for key in needed if getattr(stored.get(prefix + key), "shape", None) != needed[key]]
        # A deeper network holds every tensor of a shallower one: look for surplus ones in the same stages.
        stages = tuple(f"{prefix}{key.split('.')[0]}." for key in needed)
        wrong += [key for key in stored if key.startswith(stages) and key.removeprefix(prefix) not in own]
        if not wrong:
            backbone.load_state_dict({key: stored.get(prefix + key, value) for key, value in own.items()})
            return
        fewest = min(fewest, wrong, key=len)
    raise UserError(
        f"{path} does not fit the backbone: {len(fewest)} tensors are missing, surplus or of another shape, "
        f"such as {', '.join(fewest[:3])}. Set `backbone` to the architecture that was saved."
    )
