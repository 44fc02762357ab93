"""A run's backbone, made ready to embed, and its features for a whole split."""

import numpy as np
from torch import nn

from ltssl.augment import Augment
from ltssl.data import Splits
from ltssl.data.loading import load_splits
from ltssl.data.streaming.workers import explaining_workers
from ltssl.device import joined, place
from ltssl.engine.building import suited
from ltssl.evaluation import Embedder, Subject
from ltssl.evaluation.settling import settle
from ltssl.registry import BACKBONES, lookup, revision_of
from ltssl.runs.run import Run
from ltssl.source import code_digest


def embedder_of(run: Run, backbone: nn.Module, splits: Splits | None = None) -> Embedder:
    """Moves `backbone` to its device. An untrained one needs the run's images, which are `splits`."""
    config, name = run.config, run.config["backbone"]["type"]
    placement = suited(place(config["runtime"], training=False), backbone, config["augment"]["size"])
    placement.move(backbone)
    if run.training is None and config["method"].get("settled"):
        train, augment = (splits or run.images(load_splits)).train, Augment(**config["augment"])
        settle(backbone, train, augment, config["batch_size"], config["seed"], placement)
    entry = lookup(BACKBONES, name)
    code = revision_of(entry), code_digest(entry) if BACKBONES.is_own(name) else 0
    return Embedder(Augment(**config["augment"]), placement, cached=True, code=code)


@explaining_workers()
def features_of(run: Run, backbone: nn.Module, part: str) -> tuple[np.ndarray, np.ndarray | None]:
    config, runtime = run.config, run.config["runtime"]
    with joined(runtime["device"], runtime["cpu_fallback"]):
        splits = run.images(load_splits)
        embed = embedder_of(run, backbone, splits)
        return Subject(backbone, splits, embed, config["evaluation"], config["seed"]).features(part)
