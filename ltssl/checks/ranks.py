"""Training on fixed views, as one process or as one of two ranks: `python -m ltssl.checks.ranks FOLDER`."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from ltssl.checks.trial import EPOCHS, State, Trial, snapshot
from ltssl.config import import_custom
from ltssl.contract import Batch
from ltssl.device import Placement
from ltssl.device.global_norm import trained_norms
from ltssl.engine.trial_pass import made_up_batch

_TIMEOUT = 300


def comparable(trial: Trial, placement: Placement | None = None) -> State:
    """Gradients and state after one step of each epoch, with nothing in it that depends on the split.

    A frozen network's BatchNorm sees one rank's images only, so it is held in evaluation mode. Rounding
    must stay small: SGD runs at a low rate, and a smooth function replaces ReLU, whose gradient jumps at 0.
    """
    loop = trial.loop(placement, optimizer=trial.config["optimizer"] | {"type": "sgd", "lr": 0.002})
    for module in loop.learner.modules():
        module._modules |= {
            key: nn.SiLU() for key, child in module._modules.items() if type(child) is nn.ReLU
        }
    torch.manual_seed(0)
    fixed = made_up_batch(loop.learner.method, torch.arange(len(loop.feed.dataset)))

    def batch(images: torch.Tensor, index: torch.Tensor) -> Batch:
        groups = {name: views[:, index] for name, views in fixed.groups.items()}
        return Batch(
            fixed.views[:, index], index, groups, None if fixed.noise is None else fixed.noise[index]
        )

    vars(loop.learner)["batch"] = batch
    shared = {norm for _, _, norm in trained_norms(loop.learner)}
    for loop.epoch in range(EPOCHS):
        loop.begin_epoch()
        for module in loop.learner.modules():
            if isinstance(module, _BatchNorm) and module not in shared:
                module.eval()
        loop.step(*next(loop.feed.batches(loop.epoch)))
    state = snapshot(loop)
    # By layer, because the gradient of a bias in front of a BatchNorm is rounding alone.
    for name, layer in loop.learner.named_modules():
        if gradients := [p.grad.flatten() for p in layer.parameters(recurse=False) if p.grad is not None]:
            state[f"{name}.grad"] = torch.cat(gradients)
    return state


def on_two_ranks(trials: Sequence[Trial]) -> list[State]:
    """What `comparable` gives on the second of two gloo ranks. A failure raises RuntimeError."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "configs.json").write_text(json.dumps([trial.config for trial in trials]))
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
        launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
        command = [*launch, "--local-addr=127.0.0.1", "-m", __name__, folder]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=_TIMEOUT)
        if done.returncode:
            causes = [
                line.partition("]: ")[2] for line in done.stderr.splitlines() if line.startswith("[rank")
            ]
            raise RuntimeError(next((line for line in causes if "Error" in line), done.stderr[-2000:]))
        return torch.load(Path(folder, "states.pt"), weights_only=True)


def _main(folder: Path) -> None:
    dist.init_process_group("gloo")
    states = []
    for config in json.loads((folder / "configs.json").read_text()):
        import_custom(config["custom_imports"])
        states.append(comparable(Trial(config)))
    if dist.get_rank() == 1:
        torch.save(states, folder / "states.pt")
    dist.destroy_process_group()


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
