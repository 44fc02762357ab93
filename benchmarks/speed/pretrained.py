"""Feature extraction beside timm's own, and an adaptation step of four blocks beside one of all.

    python benchmarks/speed/pretrained.py --jpegs FOLDER

The two sides take turns, and each is given its fastest round.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
from timing import fastest
from torch.utils.data import DataLoader, Dataset

from ltssl.config import Overrides, load_config
from ltssl.config.plan import Plan
from ltssl.data.loading import load_splits
from ltssl.device import place
from ltssl.engine.building import build_learner
from ltssl.engine.loop import EpochLoop
from ltssl.runs import load_any
from ltssl.runs.features import features_of

MODELS: dict[str, Any] = {"vit_small_patch14_dinov2.lvd142m": {"img_size": 224}, "resnet50.a1_in1k": {}}


class Pictures(Dataset[Any]):
    def __init__(self, paths: list[Path], transform: Any) -> None:
        self.paths, self.transform = paths, transform

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, row: int) -> Any:
        return self.transform(Image.open(self.paths[row]).convert("RGB"))


def extraction(name: str, folder: Path, args: argparse.Namespace) -> None:
    run, ours = load_any(name, None, Overrides(folder))
    placement = place(run.config["runtime"], training=False)
    theirs = (
        timm.create_model(name, pretrained=True, num_classes=0, **MODELS[name]).eval().to(placement.device)
    )
    about = timm.data.resolve_data_config({"input_size": (3, 224, 224), "crop_pct": 0.875}, model=theirs)
    pictures = Pictures(sorted(folder.iterdir()), timm.data.create_transform(**about))

    @torch.inference_mode()
    def by_timm() -> torch.Tensor:
        loader = DataLoader(pictures, args.batch_size, num_workers=placement.workers)
        return torch.cat([theirs(images.to(placement.device)).cpu() for images in loader])

    def by_ltssl() -> torch.Tensor:
        with tempfile.TemporaryDirectory() as os.environ["LTSSL_CACHE"]:  # empty, so that all is computed
            return torch.from_numpy(features_of(run, ours, "train")[0])

    seconds, found = fastest({"timm": by_timm, "ltssl": by_ltssl}, args.rounds)
    rates = ", ".join(f"{side} {len(pictures) / each:.1f}" for side, each in seconds.items())
    cosine = torch.cosine_similarity(*found.values())
    print(
        f"{name}: {rates} images/s, {seconds['timm'] / seconds['ltssl']:.2f}x; "
        f"cosine {cosine.mean():.5f} on average and {cosine.min():.5f} at least"
    )


def adaptation(args: argparse.Namespace) -> None:
    def step(blocks: int | str) -> Callable[[], float]:
        flags = Overrides(args.cifar, options={"adapt.blocks": blocks})
        config = load_config("simclr_cifar100_lt_adapt", flags)
        splits, placement = load_splits(config["data"]), place(config["runtime"])
        loop = EpochLoop(Plan.of(config), splits, build_learner(config, splits, placement))
        loop.begin_epoch()
        batch = next(iter(loop.feed.batches(0)))

        def once() -> float:
            with placement.memory():
                loop.step(*batch)
                return float(loop.step.loss)

        return once

    seconds, _ = fastest({blocks: step(blocks) for blocks in (4, "all")}, args.rounds + 1)
    print(f"A step: {seconds[4]:.3f} s with four blocks, {seconds['all']:.3f} s with all, ", end="")
    print(f"{seconds['all'] / seconds[4]:.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jpegs", type=Path, required=True)
    parser.add_argument("--cifar", type=Path)
    parser.add_argument("--images", type=int, default=64)
    parser.add_argument("--batch-size", type=int, default=32, help="of timm's loader")
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for path in sorted(args.jpegs.absolute().iterdir())[: args.images]:
            Path(scratch, path.name).symlink_to(path)
        for name in MODELS:
            extraction(name, Path(scratch), args)
    adaptation(args)
