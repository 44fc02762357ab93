"""Figure 1 of the S²LA paper: four imbalanced clusters, embedded on a circle with and without S²LA."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from matplotlib.figure import Figure
from sklearn.metrics import normalized_mutual_info_score
from torch import Tensor, nn

from ltssl.contract import Batch, Epoch, Output, Scheduled, Setup
from ltssl.ops import nt_xent, unit
from ltssl.plugins.s2la import S2LA
from ltssl.schedules import Schedule, derive_seed
from ltssl.toys.report import COLOURS, prepare, save, table

# The paper's classifier for two dimensions, where four bins have no simplex ETF. Also our class centres.
CORNERS = torch.tensor([[1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0], [1.0, -1.0]])
MODELS = {"SimCLR": 0.0, "SimCLR + S²LA": 1.0}  # the plug-in's weight


@dataclass(frozen=True)
class Setting:
    counts: tuple[int, int, int, int] = (256, 102, 40, 16)
    spread: float = 0.3  # the standard deviation of a class
    noise: float = 0.3  # the standard deviation of the augmentation
    epochs: int = 400  # S²LA starts half way
    batch_size: int = 128
    lr: float = 0.01
    temperature: float = 0.2
    tau: float = 0.05
    test: int = 500  # fresh points of each class, for the measures


def sample(counts: Sequence[int], spread: float, seed: int) -> tuple[Tensor, Tensor]:
    labels = torch.arange(len(CORNERS)).repeat_interleave(torch.tensor(counts))
    noise = torch.randn(len(labels), 2, generator=torch.Generator().manual_seed(seed))
    return CORNERS[labels] + spread * noise, labels


def train(x: Tensor, weight: float, seed: int, setting: Setting) -> nn.Module:
    """A 2-20-2 ReLU network trained by SimCLR plus S²LA at `weight`. Every draw depends on `seed` alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = nn.Sequential(nn.Linear(2, 20), nn.ReLU(), nn.Linear(20, 2))
        setup = Setup(2, len(x), setting.epochs, seed, labels=None, num_pool=0, resumed=False)
        plugin = S2LA(setup, tau=setting.tau, bins=len(CORNERS), classifier="random", weight=weight)
        plugin.prototypes.copy_(unit(CORNERS).T)
        optimizer = torch.optim.Adam(network.parameters())
        for epoch in range(setting.epochs):
            optimizer.param_groups[0]["lr"] = Schedule().rate(setting.lr, epoch, setting.epochs)
            for module in plugin.modules():
                if isinstance(module, Scheduled):
                    module.advance(epoch)
            with torch.no_grad():
                plugin.begin_epoch(
                    Epoch(epoch, setting.epochs, lambda backbone: backbone(x), lambda: network(x))
                )
            order = torch.randperm(len(x))[: len(x) - len(x) % setting.batch_size]
            for index in order.split(setting.batch_size):
                batch = Batch(x[index] + setting.noise * torch.randn(2, len(index), 2), index)
                _step(network, plugin, optimizer, batch, setting.temperature)
    return network.requires_grad_(False)


def _step(
    network: nn.Module, plugin: S2LA, optimizer: torch.optim.Optimizer, batch: Batch, temperature: float
) -> None:
    z = network(batch.views)
    out = Output(nt_xent(z, temperature).mean(0), z)
    weight = plugin.weight.value
    loss = out.loss + weight * plugin(batch, out) if weight else out.loss
    optimizer.zero_grad()
    loss.mean().backward()
    optimizer.step()
    with torch.no_grad():
        plugin.update(batch.index, out)


def measure(z: Tensor, labels: Tensor) -> dict[str, float]:
    """How the classes share the circle, from embeddings `z [N,2]` of a balanced set."""
    z = unit(z)
    classes = [z[labels == label] for label in range(len(CORNERS))]
    centres = unit(torch.stack([points.mean(0) for points in classes]))
    closest = (centres @ centres.T).fill_diagonal_(-1).max().clamp(max=1)
    return {
        "Arc of the largest class (°)": _arc(classes[0], centres[0]),
        "Arc of the smallest class (°)": _arc(classes[-1], centres[-1]),
        "Closest two class centres (°)": float(closest.acos().rad2deg()),
        "Nearest-centre accuracy (%)": 100 * float(((z @ centres.T).argmax(1) == labels).float().mean()),
        "NMI of the four bins (%)": 100 * normalized_mutual_info_score(labels, (z @ CORNERS.T).argmax(1)),
    }


def _arc(points: Tensor, centre: Tensor) -> float:
    """The angle that holds the middle 90% of `points`."""
    angles = (torch.view_as_complex(points) / torch.view_as_complex(centre)).angle().rad2deg()
    return float(angles.quantile(0.95) - angles.quantile(0.05))


def draw(seeds: Sequence[int], rows: Sequence[tuple[Tensor, Tensor, Mapping[str, Tensor]]]) -> Figure:
    """A row for each seed: its training points, and their embedding by each model."""
    figure = Figure(figsize=(9, 2.9 * len(seeds) + 0.5), layout="constrained")
    grid = figure.subplots(len(seeds), 1 + len(MODELS), squeeze=False)
    for (data, *circles), seed, (x, labels, embeddings) in zip(grid, seeds, rows, strict=True):
        data.set(title=f"Data, seed {seed}", aspect="equal", xlim=(-2.2, 2.2), ylim=(-2.2, 2.2))
        for axes, model in zip(circles, embeddings, strict=True):
            axes.set(title=model, aspect="equal", xlim=(-1.3, 1.3), ylim=(-1.3, 1.3))
            axes.set_axis_off()
            for corner in unit(CORNERS) * 1.25:
                axes.plot([0, corner[0]], [0, corner[1]], color="0.7", linewidth=0.8, linestyle=":")
        for label, count in enumerate(labels.bincount().tolist()):
            style = {"s": 12, "color": COLOURS[label], "alpha": 0.6, "linewidth": 0}
            data.scatter(*x[labels == label].T.numpy(), label=f"{count} samples", **style)
            for axes, z in zip(circles, embeddings.values(), strict=True):
                # A ring for each class, so that none hides another.
                axes.scatter(*(unit(z[labels == label]) * (1.15 - 0.09 * label)).T.numpy(), **style)
    handles = grid[0, 0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=len(CORNERS), frameon=False, markerscale=2)
    return figure


def study(
    out: Path, seeds: Sequence[int] = (0, 1, 2), setting: Setting = Setting(), *, overwrite: bool = False
) -> str:
    files = prepare(out, "embedding", seeds, overwrite)
    runs, rows = [], []
    for seed in seeds:
        x, labels = sample(setting.counts, setting.spread, derive_seed(seed, 0))
        test_x, test_labels = sample([setting.test] * len(CORNERS), setting.spread, derive_seed(seed, 1))
        networks = {model: train(x, weight, seed, setting) for model, weight in MODELS.items()}
        runs.append({model: measure(network(test_x), test_labels) for model, network in networks.items()})
        rows.append((x, labels, {model: network(x) for model, network in networks.items()}))
    save(draw(seeds, rows), files)
    return f"Classes of {', '.join(map(str, setting.counts))}; measured on fresh points\n{table(seeds, runs)}"
