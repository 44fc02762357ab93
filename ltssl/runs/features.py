"""A run's backbone, made ready to embed, and its features for a whole split or folder."""

from pathlib import Path

import numpy as np
from torch import nn

from ltssl.augment import Augment
from ltssl.config import Config
from ltssl.data import Splits
from ltssl.data.loading import load_splits
from ltssl.data.streaming.workers import explaining_workers
from ltssl.device import Placement, joined, place
from ltssl.engine.building import build_learner, suited
from ltssl.errors import UserError
from ltssl.evaluation import Embedder, Subject
from ltssl.evaluation.norm_statistics import settle
from ltssl.formats.checkpoint import read_checkpoint
from ltssl.registry import BACKBONES, lookup, revision_of
from ltssl.runs.images import Load
from ltssl.runs.model import about_network, as_known, open_for
from ltssl.runs.run import Run
from ltssl.source import code_digest


def embedder_for(config: Config, backbone: nn.Module) -> Embedder:
    """Moves `backbone` to its device."""
    placement = suited(place(config["runtime"], training=False), backbone, config["augment"]["size"])
    placement.move(backbone)
    entry = lookup(BACKBONES, name := config["backbone"]["type"])
    code = revision_of(entry), code_digest(entry) if BACKBONES.is_own(name) else 0
    return Embedder(Augment(**config["augment"]), placement, cached=True, code=code)


def embedder_of(run: Run, backbone: nn.Module, splits: Splits | None = None) -> Embedder:
    """Make the run's embedder. An untrained backbone first takes its statistics from `splits`."""
    config, embed = run.config, embedder_for(run.config, backbone)
    if run.training is None and config["method"].get("settled"):
        train, augment = (splits or run.images(load_splits)).train, Augment(**config["augment"])
        settle(backbone, train, augment, config["batch_size"], config["seed"], embed.placement)
    return embed


def embedding_network(run: Run, load: Load, placement: Placement) -> nn.Module:
    """Build a trained run's method again, and give its backbone with its projector."""
    assert run.home is not None
    learner = build_learner(run.config, run.images(load), placement, resumed=True, weights=False)
    try:
        learner.load_state_dict(read_checkpoint(run.home.checkpoint)["state_dict"])
    except RuntimeError as error:
        raise UserError(f"{run.home.path} does not fit its method, whose code has changed: {error}") from None
    return learner.method.embedding_network()


@explaining_workers()
def features_of(
    run: Run, backbone: nn.Module, part: str, folder: str | Path | None = None
) -> tuple[np.ndarray, np.ndarray | None, list[str]]:
    """The features, labels and names of a split, or of every image in `folder`."""
    config, runtime = run.config, run.config["runtime"]
    with joined(runtime["device"], runtime["cpu_fallback"]):
        if folder is not None:
            about = about_network(run, backbone)
            found = open_for(about, folder, config["data"].get("bit_depth"))
            return embedder_of(run, backbone)(backbone, as_known(about, found)).numpy(), None, found.names()
        splits = run.images(load_splits)
        subject = Subject(backbone, splits, embedder_of(run, backbone, splits), {}, config["seed"])
        return *subject.features(part), subject.split(part).names()
