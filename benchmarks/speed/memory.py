"""The GPU memory that each recipe's step needs, by a count of its live tensors. It computes nothing.

See docs/guides/gpus.md.
"""

import argparse
import weakref
from typing import Any

import torch
from torch import Tensor
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ltssl.config import load_config
from ltssl.data.loading import load_splits
from ltssl.device import Placement
from ltssl.device.recompute import checkpoint_blocks
from ltssl.engine.building import build_learner
from ltssl.engine.learner import Learner
from ltssl.engine.trial_pass import made_up_batch


class Peak(TorchDispatchMode):
    """The most bytes that operations' results have held at once, without the tensors that `existed`."""

    def __init__(self, existed: list[Tensor]) -> None:
        super().__init__()
        self.seen = weakref.WeakSet(tensor.untyped_storage() for tensor in existed)
        self.live = self.most = 0

    def _add(self, size: int) -> None:
        self.live += size
        self.most = max(self.most, self.live)

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        for tensor in tree_leaves(result):
            if isinstance(tensor, Tensor) and (storage := tensor.untyped_storage()) not in self.seen:
                self.seen.add(storage)
                self._add(storage.nbytes())
                weakref.finalize(storage, self._add, -storage.nbytes())
        return result


def step_bytes(learner: Learner, batch_size: int, moments: int) -> int:
    """Weights, buffers, the optimizer's moments, and the peak of an eager forward and backward pass."""
    state = [*learner.parameters(), *learner.buffers()]
    trained = sum(weight.nbytes for weight in learner.parameters() if weight.requires_grad)
    with Peak(state) as peak:
        batch = made_up_batch(learner.method, torch.zeros(batch_size, dtype=torch.long))
        learner(batch)[0].mean().backward()
    learner.zero_grad()
    return sum(tensor.nbytes for tensor in state) + moments * trained + peak.most


def row(name: str) -> str:
    config = load_config(name)
    if config["backbone"].get("pretrained"):
        config["backbone"] = config["backbone"] | {"pretrained": False}
    learner = build_learner(config, load_splits({"type": "digits_lt"}), Placement(bf16=True))
    learner.train()
    moments = 2 if config["optimizer"]["type"].startswith("adam") else 1
    mode = FakeTensorMode(allow_non_fake_inputs=True)
    for layer in learner.modules():
        for tensors in (layer._parameters, layer._buffers):
            fake: Any = {key: mode.from_tensor(x) for key, x in tensors.items() if x is not None}
            tensors.update(fake)
    with mode:
        plain = step_bytes(learner, config["batch_size"], moments)
        checkpoint_blocks(learner)
        least = step_bytes(learner, config["batch_size"], moments)
    return f"| `{name}` | {config['batch_size']} | {plain / 2**30:.1f} | {least / 2**30:.1f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="+", help="names or files")
    names = parser.parse_args().configs
    print("| Config | Batch | GiB | Recomputed |\n|---|---|---|---|")
    for name in names:
        print(row(name), flush=True)
