"""A backbone's features for a whole part of its run's data."""

import numpy as np
from torch import nn

from ltssl.augment import Augment
from ltssl.data.loading import load_splits
from ltssl.data.streaming.workers import explaining_workers
from ltssl.device import joined, place
from ltssl.evaluation import Embedder, Subject
from ltssl.runs.run import Run


@explaining_workers()
def features_of(run: Run, backbone: nn.Module, part: str) -> tuple[np.ndarray, np.ndarray | None]:
    config, runtime = run.config, run.config["runtime"]
    with joined(runtime["device"], runtime["cpu_fallback"]):
        splits = run.images(load_splits)
        placement = place(runtime, training=False)
        placement.move(backbone)
        embed = Embedder(Augment(**config["augment"]), placement)
        return Subject(backbone, splits, embed, config["evaluation"], config["seed"]).features(part)
