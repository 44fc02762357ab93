"""The linear probe."""

from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ltssl.arguments import Count, NonNegative, Positive
from ltssl.device import Placement, Replay
from ltssl.device.cards import free_memory
from ltssl.device.cpu.denormals import without_denormals
from ltssl.evaluation.features import View
from ltssl.logs import progress_bar
from ltssl.optim import OptimizerSettings, set_rates, trained_state


@dataclass(frozen=True, kw_only=True)
class Probe(View):
    """Adam on features that are extracted once, with a rate that decays exponentially by epoch."""

    epochs: Count = 500
    batch_size: Count = 1000
    lr: Positive = 1e-2
    final_lr: Positive = 1e-6
    weight_decay: NonNegative = 5e-6

    def rate(self, epoch: int) -> float:
        return self.lr * (self.final_lr / self.lr) ** (epoch / max(self.epochs - 1, 1))


def fit_linear(
    features: Tensor, labels: Tensor, classes: int, probe: Probe, placement: Placement, balanced: bool = False
) -> nn.Linear:
    """A classifier of `features`, on the CPU. It starts at zero and its batches have a fixed seed.

    If `balanced`, each class has the same total weight in the loss.
    """
    device, counts = placement.device, labels.bincount(minlength=classes)
    weights = (len(labels) / (counts.count_nonzero() * counts.clamp(min=1))).to(device)
    fits = device.type != "cuda" or features.nbytes < free_memory(device) / 2
    if fits:
        features, labels = features.to(device), labels.to(device)
    head = nn.utils.skip_init(nn.Linear, features.shape[1], classes, device=device)
    for parameter in head.parameters():
        nn.init.zeros_(parameter)
    optimizer = OptimizerSettings(probe.lr, "adam", weight_decay=probe.weight_decay).build(head.parameters())

    def one_epoch(order: Tensor) -> None:
        for rows in order.split(probe.batch_size):
            optimizer.zero_grad()
            logits, truth = head(features[rows].to(device)), labels[rows].to(device)
            if balanced:  # not torch's weighted mean, which would weigh each batch equally
                F.cross_entropy(logits, truth, weights, reduction="none").mean().backward()
            else:
                F.cross_entropy(logits, truth).backward()
            optimizer.step()

    run_epoch = Replay(one_epoch, partial(trained_state, head, optimizer), placement.graph and fits)
    generator = torch.Generator().manual_seed(0)
    with progress_bar(probe.epochs, "Linear probe") as bar, without_denormals(device) as run:
        for epoch in range(probe.epochs):
            set_rates(optimizer, probe.rate(epoch))
            run(run_epoch, torch.randperm(len(features), generator=generator).to(features.device))
            bar.update()
    return head.requires_grad_(False).cpu()


def standardized(train: Tensor, test: Tensor) -> tuple[Tensor, Tensor]:
    """Both sets, with each feature at mean 0 and variance 1 over `train`. A constant one is only centred."""
    std, mean = torch.std_mean(train, dim=0, correction=0)
    std = torch.where(std > 1e-8, std, 1)
    return (train - mean).div_(std), (test - mean).div_(std)
