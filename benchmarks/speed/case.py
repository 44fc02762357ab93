"""Times one case of training.py in a process of its own. The case and its figures are JSON."""

import itertools
import json
import sys
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import torch
from baseline import steps as baseline_steps
from timing import clock, timed

from ltssl import evaluation
from ltssl.config import Config, Overrides, load_config
from ltssl.config.plan import Plan
from ltssl.contract import Batch, Output, SampleState
from ltssl.data import Splits
from ltssl.data.loading import load_splits
from ltssl.data.readers.image_files import FoundFiles, is_image, walk
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.device import place
from ltssl.device.cards import choose_device
from ltssl.device.environment import hardware
from ltssl.device.placement import usable_cores
from ltssl.device.recompute import is_recomputing
from ltssl.engine.building import build_learner
from ltssl.engine.loop import EpochLoop
from ltssl.evaluation import Embedder, Subject


def jpeg_files(folder: str, count: int) -> list[str]:
    root = Path(folder).absolute()
    files = [str(root / name) for name in walk(root) if is_image(root, name)] if root.is_dir() else []
    if not files:
        sys.exit(f"There are no images in {root}. Pass --jpegs with a folder of ImageNet images.")
    return list(itertools.islice(itertools.cycle(files), count))


def arrays(splits: Splits) -> Any:
    """The training images [N, H, W, 3], as Pillow takes them."""
    return splits.train.images.permute(0, 2, 3, 1).numpy().copy()  # type: ignore[attr-defined]


def config_of(case: dict[str, Any]) -> Config:
    """With S²LA's loss on from the first step."""
    options = case["options"] | ({"plugins.s2la.start": 0} if "_s2la_" in case["config"] else {})
    return load_config(case["config"], Overrides(case["data_root"], options=options))


def as_in_mid_run(loop: EpochLoop) -> None:
    """BCL would augment nothing in its first epoch, and fp16 would skip its first steps."""
    for state in loop.learner.modules():
        if isinstance(state, SampleState):
            state.value.normal_()
            state.seen.fill_(True)
    loop.step.scale.scale.fill_(2**10)


def product_steps(
    config: Config, splits: Splits, synthetic: bool, kept: list[EpochLoop]
) -> Generator[None, None, None]:
    """Yields as the baseline does. `synthetic` repeats one batch that is already on the device."""
    loop = EpochLoop(Plan.of(config), splits, build_learner(config, splits, place(config["runtime"])))
    kept.append(loop)
    as_in_mid_run(loop)
    yield
    with loop.learner.placement.memory():
        for loop.epoch in itertools.count():
            loop.begin_epoch()
            batches = loop.feed.batches(loop.epoch)
            for batch in itertools.repeat(next(batches)) if synthetic else batches:
                loop.step(*batch)
                yield


def plugin_seconds(loop: EpochLoop, rounds: int = 20) -> float:
    """Of S²LA alone, eager. On a CPU, whole steps vary by more than it takes."""
    plugin, index = loop.learner.components["s2la"], torch.arange(loop.plan.batch_size)
    out = Output(torch.zeros(len(index)), torch.randn(2, len(index), 128, requires_grad=True))
    started = time.perf_counter()
    for _ in range(rounds):
        plugin(Batch(torch.empty(0), index), out).mean().backward()
        with torch.no_grad():
            plugin.update(index, out)
    return (time.perf_counter() - started) / rounds


def measure(case: dict[str, Any]) -> dict[str, Any]:
    config = config_of(case)
    device = choose_device(config["runtime"]["device"])
    images: Any
    if case["jpegs"]:  # repeated to as many steps an epoch as ImageNet-LT has
        images = jpeg_files(case["jpegs"], config["batch_size"] * 452)
        splits = Splits("jpegs", StreamedSet(FoundFiles(Path("/"), images), None), None, None, [], {})
    else:
        splits = load_splits(config["data"])
        images = arrays(splits)
    loops: list[EpochLoop] = []
    if case["side"] == "baseline":
        steps = baseline_steps(images, config, device, usable_cores())
    else:
        steps = product_steps(config, splits, case["side"] == "synthetic", loops)
    figures = timed(steps, case, device) | {"batch_size": config["batch_size"], "hardware": hardware(device)}
    for loop in loops:
        figures["precision"] = loop.learner.placement.precision
        figures["path"] = loop.learner.placement.describe()
        if is_recomputing(loop.learner) and not loop.learner.placement.activation_checkpointing:
            figures["path"] += ". The step did not fit, so it recomputed activations, with no CUDA graph"
        if config["plugins"] and device.type == "cpu":
            figures["plugin"] = plugin_seconds(loop)
        if case["evaluate"]:
            placement = place(config["runtime"], training=False)
            placement.move(loop.learner.backbone)
            embed, started = Embedder(loop.embed.augment, placement), clock(device)
            evaluation.measure(
                "probe", Subject(loop.learner.backbone, splits, embed, config["evaluation"], 0)
            )
            figures["evaluate"] = clock(device) - started
    return figures


if __name__ == "__main__":
    print(json.dumps(measure(json.loads(sys.argv[1]))))
