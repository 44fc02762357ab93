"""The steps of the two CPU recipes on one core, beside the limit of their arithmetic and beside lightly.

The limit is a step's arithmetic at the rate of a large matrix product. All sides take turns in one process,
and each gets its fastest round in CPU seconds, so a busy machine slows them alike.
"""

import argparse
import time
from typing import Any

import peer
import torch
from case import arrays, product_steps
from lightly.models.modules import SimCLRProjectionHead
from timing import fastest
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from ltssl.cli.flags import cfg_options
from ltssl.config import Config, Overrides, load_config
from ltssl.data.loading import load_splits
from ltssl.device import place
from ltssl.device.environment import hardware
from ltssl.engine.trial_pass import feature_width
from ltssl.nets import build_backbone

# With every block training from the first step.
CASES: dict[str, dict[str, Any]] = {
    "simclr_cifar100_lt_cpu": {},
    "simclr_cifar100_lt_adapt": {"adapt.settle": 0},
}
SIDE = 2048  # of the matrices


def plain_network(config: Config) -> nn.Module:
    backbone = build_backbone(config["backbone"])
    width = feature_width(backbone, config["augment"]["size"])
    return nn.Sequential(backbone, SimCLRProjectionHead(width, width, config["method"]["dim"]))


def arithmetic(network: nn.Module, config: Config) -> float:
    """The floating-point operations of a step's convolutions and matrix products."""
    size = config["augment"]["size"]
    with FlopCounterMode(display=False) as counter:
        network(torch.randn(2, 3, size, size)).sum().backward()
    network.zero_grad()
    return counter.get_total_flops() * config["batch_size"]  # two views an image


def row(config: Config, rounds: int) -> str:
    splits, network = load_splits(config["data"]), plain_network(config)
    operations, placement = arithmetic(network, config), place(config["runtime"])
    matrix = torch.randn(SIDE, SIDE, dtype=torch.bfloat16 if placement.bf16 else torch.float32)
    ours = product_steps(config, splits, synthetic=False, kept=[])
    theirs = peer.steps(arrays(splits), config, placement.device, network, workers=0)
    for ready in (ours, theirs):
        next(ready)
    sides = {
        "torch": lambda: matrix @ matrix,
        "oneDNN": lambda: nn.functional.linear(matrix.to_mkldnn(), matrix.to_mkldnn()),
        "ltssl": lambda: next(ours),
        "lightly": lambda: next(theirs),
    }
    seconds, _ = fastest(sides, rounds, time.process_time)
    rate = 2 * SIDE**3 / min(seconds["torch"], seconds["oneDNN"])
    limit, step = operations / rate, seconds["ltssl"]
    cells = [f"`{config['name']}`", placement.precision, f"{operations / 1e9:.0f}", f"{rate / 1e9:.0f}"]
    cells += [f"{limit:.2f}", f"{step:.2f}", f"{step / limit:.2f}×", f"{seconds['lightly']:.2f}"]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-root", help="CIFAR-100's folder")
    parser.add_argument("--configs", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cfg-options", nargs="+", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    torch.set_num_threads(1)
    print("| Config | Precision | GFLOP | GFLOP/s | Limit, s | ltssl, s | Over the limit | lightly, s |")
    print("|---" * 8 + "|")
    for name in args.configs:
        options = CASES[name] | {"runtime.device": "cpu"} | cfg_options(args)
        print(row(load_config(name, Overrides(args.data_root, options=options)), args.rounds), flush=True)
    print(f"\n{hardware(torch.device('cpu'))}; torch {torch.__version__}")
