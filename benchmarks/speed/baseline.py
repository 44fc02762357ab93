"""Training as a plain script does it: per-image Pillow transforms in a DataLoader, fp32, eager.

It takes the usual care: all cores, persistent workers, pinned memory, cuDNN's autotuner, both views in one
pass, one backward pass for SDCLR, and Sinkhorn as matrix-vector products. It shares no code with ltssl.
"""

import random
from collections.abc import Callable, Generator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image, ImageFilter
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import models
from torchvision import transforms as T

SINKHORN_ITERATIONS = 300


def blur(image: Image.Image) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2))) if random.random() < 0.5 else image


class TwoViews(Dataset[Any]):
    """`images` are arrays [H, W, 3] or paths."""

    def __init__(self, images: Sequence[Any], config: dict[str, Any]) -> None:
        augment, method = config["augment"], config["method"]
        resample = T.InterpolationMode(augment["interpolation"])
        steps: list[Callable[..., Any]] = [
            T.RandomResizedCrop(augment["size"], augment["crop_area"], interpolation=resample),
            T.RandomHorizontalFlip(),
            T.RandomApply([T.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8),
            T.RandomGrayscale(0.2),
        ]
        steps += [blur] if augment["blur"] else []
        # BCL's scores average about a half.
        steps += [T.RandomApply([T.RandAugment(1, 20)], 0.5)] * method.get("operations", 0)
        self.transform = T.Compose([*steps, T.ToTensor(), T.Normalize(augment["mean"], augment["std"])])
        self.images = images

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor, int]:
        stored = self.images[index]
        image = Image.open(stored).convert("RGB") if isinstance(stored, str) else Image.fromarray(stored)
        return self.transform(image), self.transform(image), index


def network(small: bool) -> nn.Module:
    net = models.resnet18() if small else models.resnet50()
    if small:
        net.conv1, net.maxpool = nn.Conv2d(3, 64, 3, padding=1, bias=False), nn.Identity()
    width = net.fc.in_features
    hidden = nn.Linear(width, width), nn.BatchNorm1d(width), nn.ReLU(inplace=True)
    net.fc = nn.Sequential(*hidden, nn.Linear(width, 128, bias=False), nn.BatchNorm1d(128))
    return net


def contrastive(z: Tensor, focal: bool) -> Tensor:
    """The loss of each row of `z`, which holds all first views and then all second ones."""
    z, rows = F.normalize(z), torch.arange(len(z), device=z.device)
    logits = (z @ z.T / 0.2).masked_fill(rows[:, None] == rows, -torch.inf)
    loss = F.cross_entropy(logits, rows.roll(len(z) // 2), reduction="none")
    return (1 - (-loss).exp()) ** 2 * loss if focal else loss


@torch.no_grad()
def allocate(logits: Tensor, prior: Tensor) -> Tensor:
    kernel, columns = (logits / 0.05).exp(), torch.ones_like(prior)
    for _ in range(SINKHORN_ITERATIONS):
        rows = 1 / (kernel @ columns)
        columns = prior * len(rows) / (rows @ kernel)
    return F.normalize(kernel * columns, p=1)


def adjustment(logits: Tensor, prior: Tensor) -> Tensor:
    first, second = logits.chunk(2)
    pairs = (first, second), (second, first)
    return torch.stack([F.cross_entropy(own / 0.1, allocate(other, prior)) for own, other in pairs]).sum()


def steps(
    images: Sequence[Any], config: dict[str, Any], device: torch.device, workers: int
) -> Generator[None, None, None]:
    """Yields once when ready to train, and then after each step."""
    torch.backends.cudnn.benchmark = True
    method = config["method"]["type"]
    loader = DataLoader(
        TwoViews(images, config),
        config["batch_size"],
        shuffle=True,
        drop_last=True,
        num_workers=workers,
        persistent_workers=True,
        pin_memory=device.type == "cuda",
    )
    net = network(config["augment"]["size"] <= 64).to(device)
    optimizer = torch.optim.SGD(net.parameters(), 0.05, momentum=0.9, weight_decay=5e-4)
    convolutions = {name: weight for name, weight in net.named_parameters() if weight.dim() == 4}
    masks = {
        name: torch.rand_like(weight) > 0.9 for name, weight in convolutions.items() if method == "sdclr"
    }
    prototypes = F.normalize(torch.randn(128, 100, device=device), dim=0)
    prior = torch.full((100,), 0.01, device=device)
    losses, memory = torch.zeros(len(images), device=device), torch.zeros(len(images), 100, device=device)
    yield
    while True:
        for batch in loader:
            first, second, index = (tensor.to(device, non_blocking=True) for tensor in batch)
            if masks:
                pruned = {name: convolutions[name] * mask for name, mask in masks.items()}
                z = torch.cat([net(first), torch.func.functional_call(net, pruned, second)])
            else:
                z = net(torch.cat([first, second]))
            each = contrastive(z, method == "focal")
            loss = each.mean()
            if method == "bcl":
                losses[index] = 0.97 * losses[index] + 0.03 * each.detach().view(2, -1).mean(0)
            if config["plugins"]:
                logits = F.normalize(z @ prototypes)
                memory[index] = 0.999 * memory[index] + 0.001 * logits[: len(index)].detach()
                loss = loss + adjustment(logits, prior)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            yield
