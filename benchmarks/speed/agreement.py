"""Checks that the fast path trains as eager code of its precision does. The case and figures are JSON."""

import itertools
import json
import sys
from typing import Any

import torch
from case import as_in_mid_run, config_of
from torch import Tensor

from ltssl.config import Config
from ltssl.config.plan import Plan
from ltssl.data import Splits
from ltssl.data.loading import load_splits
from ltssl.device import Placement, place
from ltssl.engine.building import build_learner
from ltssl.engine.loop import EpochLoop

# Rounding to 16 bits changes an untrained network's gradient far more than its loss.
MAX_LOSS_GAP, MIN_COSINE = 0.03, 0.7
ROUNDINGS = 2  # two paths that each round their own way may drift this many times as far as one


def first_steps(config: Config, splits: Splits, placement: Placement, steps: int) -> tuple[Tensor, Tensor]:
    """The loss of each step, and how the first one moved the weights."""
    loop = EpochLoop(Plan.of(config), splits, build_learner(config, splits, placement))

    def weights() -> Tensor:
        return torch.cat([parameter.detach().flatten() for parameter in loop.learner.parameters()])

    as_in_mid_run(loop)
    loop.begin_epoch()
    before, losses, move = weights(), [], torch.empty(0)
    for batch in itertools.islice(loop.feed.batches(0), steps):
        loop.step(*batch)
        losses.append(loop.step.loss.item())
        if len(losses) == 1:
            move = weights() - before
    if placement.graph and not loop.step.replay.enabled:
        sys.exit("The step was not recorded as a CUDA graph.")
    loop.close()
    return torch.tensor(losses), move.double()


def compare(case: dict[str, Any]) -> dict[str, Any]:
    """The fast path beside eager code of its precision, and what that precision alone does to the loss."""
    config = config_of(case)
    splits, fast = load_splits(config["data"]), place(config["runtime"])
    eager = Placement(fast.device, bf16=fast.bf16, fp16=fast.fp16)
    (exact, _), (expected, wanted), (losses, moved) = (
        first_steps(config, splits, placement, case["steps"])
        for placement in (Placement(fast.device), eager, fast)
    )
    return {
        "loss_gap": float((losses / expected - 1).abs().max()),
        "rounding_gap": float((expected / exact - 1).abs().max()),
        "cosine": float(torch.cosine_similarity(moved, wanted, dim=0)),
        "length_ratio": float(moved.norm() / wanted.norm()),
        "path": fast.describe(),
    }


def agrees(figures: dict[str, Any]) -> bool:
    same_move = figures["cosine"] >= MIN_COSINE and 0.5 < figures["length_ratio"] < 2
    return same_move and figures["loss_gap"] <= max(MAX_LOSS_GAP, ROUNDINGS * figures["rounding_gap"])


if __name__ == "__main__":
    figures = compare(json.loads(sys.argv[1]))
    print(json.dumps(figures))
    if not agrees(figures):
        sys.exit("The fast path does not follow eager code of the same precision.")
