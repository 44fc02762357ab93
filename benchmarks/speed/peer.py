"""SimCLR as lightly's examples write it, with lightly's own transform, data set, head and loss.

training.py starts this in a process that never imports ltssl. The case and its figures are JSON.
"""

import os

os.environ["LIGHTLY_DID_VERSION_CHECK"] = "True"  # or importing lightly before 1.6 contacts its server

import json
import sys
from collections.abc import Generator
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from baseline import network
from lightly.data import LightlyDataset
from lightly.loss import NTXentLoss
from lightly.models.modules import SimCLRProjectionHead
from lightly.transforms import SimCLRTransform
from PIL import Image
from timing import timed
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Arrays(Dataset[Any]):
    """Images [H, W, 3] in memory, as torchvision holds CIFAR."""

    transform: Any = None

    def __init__(self, images: np.ndarray) -> None:
        self.images = images

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.transform(Image.fromarray(self.images[index])), 0


def resnet18(config: dict[str, Any]) -> nn.Module:
    net = network(small=True)
    net.fc = SimCLRProjectionHead(512, 512, config["method"]["dim"])
    return net


def loss_of(config: dict[str, Any]) -> nn.Module:
    return NTXentLoss(config["method"]["temperature"])


def steps(
    images: np.ndarray, config: dict[str, Any], device: torch.device, net: nn.Module, workers: int
) -> Generator[None, None, None]:
    """Yields once when ready to train, and then after each step."""
    torch.backends.cudnn.benchmark = True
    augment = config["augment"]
    transform = SimCLRTransform(
        augment["size"],
        cj_strength=0.5,
        min_scale=augment["crop_area"][0],
        gaussian_blur=augment["blur"],
        normalize={key: augment[key] for key in ("mean", "std")},
    )
    loader = DataLoader(
        LightlyDataset.from_torch_dataset(Arrays(images), transform),
        config["batch_size"],
        shuffle=True,
        drop_last=True,
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=device.type == "cuda",
    )
    criterion = loss_of(config)
    optimizer = torch.optim.SGD(net.to(device).parameters(), 0.05, momentum=0.9, weight_decay=5e-4)
    yield
    while True:
        for views, *_ in loader:
            criterion(*(net(view.to(device, non_blocking=True)) for view in views)).backward()
            optimizer.step()
            optimizer.zero_grad()
            yield


if __name__ == "__main__":
    case = json.loads(sys.argv[1])
    config, device = case["resolved"], torch.device(case["device"])
    workers = min(len(os.sched_getaffinity(0)), 16)
    figures = timed(steps(np.load(case["images"]), config, device, resnet18(config), workers), case, device)
    print(json.dumps(figures | {"batch_size": config["batch_size"], "version": version("lightly")}))
