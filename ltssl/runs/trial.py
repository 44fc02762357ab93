"""What a run would cost on this machine, from a few real steps. A trial writes nothing."""

import time
from dataclasses import dataclass

from ltssl.augment import Augment
from ltssl.config import Config
from ltssl.data import Splits
from ltssl.data.loading import load_splits, outline_if_missing
from ltssl.device import place
from ltssl.device.launch import launched_ranks
from ltssl.engine.building import check_batch_size
from ltssl.engine.timing import Pace, measure_pace, some_of
from ltssl.errors import UserError
from ltssl.evaluation import Embedder
from ltssl.formats.identity import starts_from_weights
from ltssl.logs import duration
from ltssl.nets import build_backbone

SECONDS = 60  # of steps


@dataclass(frozen=True)
class Estimate:
    """`pace` is None for a config that trains nothing. `embedding` is the seconds to embed one image."""

    pace: Pace | None
    embedding: float

    def epoch(self, config: Config, splits: Splits) -> float:
        if (pace := self.pace) is None:
            return 0.0
        images = len(splits.train)
        return images // config["batch_size"] * pace.step + pace.epoch + images * pace.image

    def evaluation(self, config: Config, splits: Splits) -> float:
        """The seconds to embed the images that one backbone is scored on."""
        on_train = config["evaluation"].get("logistic", {}).get("labels") == "train"
        parts = splits.probe, splits.validation, splits.test, splits.labelled if on_train else None
        return self.embedding * sum(len(part or ()) for part in parts) if splits.test else 0.0


def images_to_try(config: Config) -> tuple[Splits, bool]:
    """The config's images, and whether they are stand-ins."""
    if outline := outline_if_missing(config["data"]):
        return outline.stand_ins(config["data"]), True
    return load_splits(config["data"]), False


def try_config(config: Config, splits: Splits, seconds: float = SECONDS) -> Estimate:
    if launched_ranks() > 1:
        raise UserError("A trial times one device. Start it without torchrun.")
    pace = None
    if config["epochs"]:
        check_batch_size(config["batch_size"], len(splits.train))
        pace = measure_pace(config, splits, place(config["runtime"]), seconds)
    return Estimate(pace, _embedding(config, splits))


def _embedding(config: Config, splits: Splits) -> float:
    placement, backbone = place(config["runtime"], training=False), build_backbone(config["backbone"])
    placement.move(backbone)
    bf16 = config["evaluation"].get("logistic", {}).get("precision") == "bf16"
    embed = Embedder(Augment(**config["augment"]), placement, bf16=bf16)
    images = some_of(splits.test or splits.train, embed.batch_size)
    embed(backbone, some_of(images, 8))
    started = time.perf_counter()
    embed(backbone, images)
    return (time.perf_counter() - started) / len(images)


def describe_trial(config: Config) -> str:
    """Try `config`, and say what the whole run would cost."""
    splits, made_up = images_to_try(config)
    trial, batch, epochs = try_config(config, splits), config["batch_size"], config["epochs"]
    if (pace := trial.pace) is None:
        raise UserError("This config trains for no epoch, so there is no step to try.")
    images = "stand-ins, since its images are missing" if made_up else "its own images"
    lines = [f"Tried {config['name']} on {images}. {pace.placement.describe()}."]
    if pace.tried < batch:
        why = "does not fit in memory" if pace.peak > pace.capacity else "is too much for a short trial"
        lines.append(f"The batch of {batch} {why}, so the figures are scaled from a batch of {pace.tried}.")
    training = pace.preparing + epochs * trial.epoch(config, splits)
    evaluation = trial.evaluation(config, splits) * (2 if starts_from_weights(config) else 1)
    steps = f"{epochs:,} epochs of {len(splits.train) // batch:,} steps"
    return "\n".join(
        [
            *lines,
            f"  Peak memory  {pace.peak / 2**30:.1f} GiB, of {pace.capacity / 2**30:.1f} available",
            f"  A step       {pace.step:.3g} s",
            f"  Training     {duration(training)}, for {steps}",
            f"  Evaluation   {duration(evaluation)} to embed the images; fitting classifiers comes on top",
            f"  Whole run    about {duration(training + evaluation)}",
        ]
    )
