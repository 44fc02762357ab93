"""How the classes of each group lie on the unit sphere. docs/guides/geometry.md has the formulas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from ltssl.errors import UserError
from ltssl.evaluation.protocol import Protocol, Sections
from ltssl.evaluation.subject import Subject
from ltssl.formats.geometry import GROUPS, MEASURES, metric_name
from ltssl.formats.metrics import Metric
from ltssl.ops import rank
from ltssl.registry import EVALUATORS

_MOST = 50  # images a class, unless the user asks for more
_BLOCK = 1024  # points whose distances to all others are in memory together


@EVALUATORS.register_module("geometry")
@dataclass(frozen=True, kw_only=True)
class Geometry(Protocol):
    """Spread, separation, alignment, uniformity and effective rank of unit features, by class group."""

    space: Literal["backbone", "projector"] = "backbone"
    split: Literal["test", "probe"] = "test"  # where the images come from
    per_class: Annotated[int, Field(ge=2)] | None = None  # default: as many as every class has, up to 50

    def __call__(self, subject: Subject) -> dict[str, Any]:
        classes, rows = self._draw(subject)
        images = subject.split(self.split).subset(rows.flatten())
        subject = subject.projected() if self.space == "projector" else subject
        features = subject.embedded(images)
        if rank() > 0:
            return {}
        groups = {name: np.flatnonzero(np.isin(classes, own)) for name, own in subject.splits.groups.items()}
        groups = {"all": np.arange(len(classes))} | {name: own for name, own in groups.items() if len(own)}
        return geometry_of(features.unflatten(0, rows.shape), subject.views(images), groups)

    def describe(self, subject: Subject, sections: Sections) -> Sections:
        return {"geometry": sections["geometry"] | {"per_class": self._draw(subject)[1].shape[1]}}

    def declare(self, subject: Subject) -> Mapping[str, Metric]:
        classes, count = self._draw(subject)[1].shape
        which = f"all {classes:,}" if classes == subject.classes else f"{classes:,} of {subject.classes:,}"
        note = (
            f"The {self.space}'s unit features of {count} {self.split} images a class, for {which} classes."
        )
        return {
            metric_name(name, group): replace(metric, title=f"{metric.title} ({group})", note=note)
            for name, metric in MEASURES.items()
            for group in GROUPS
        }

    def _draw(self, subject: Subject) -> tuple[np.ndarray, np.ndarray]:
        """The classes [K] that have enough images, and the rows [K, n] of those that are measured.

        Images are taken in the order of their digests, so every run gets the same ones. Copies count once.
        """
        images = subject.split(self.split)
        order = np.unique(np.array(images.digests()), return_index=True)[1]
        labels = np.asarray(images.labels)[order]
        sizes = np.bincount(labels)
        count = self.per_class or int(sizes[sizes >= 2].min(initial=_MOST))
        if len(classes := np.flatnonzero(sizes >= count)) < 2:
            raise UserError(
                f"Geometry needs two classes with {self.per_class or 2} {self.split} images or more. "
                "Label more images, or change `evaluation.geometry.per_class` or `evaluation.geometry.split`."
            )
        return classes, np.stack([order[labels == own][:count] for own in classes])


def geometry_of(
    features: Tensor, views: Tensor, groups: Mapping[str, Sequence[int] | np.ndarray]
) -> dict[str, float]:
    """Measure each group of classes, from `features` [K, n, D] and those of two `views` [2, K × n, D]."""
    features, views = F.normalize(features.double(), dim=2), F.normalize(views.double(), dim=2)
    centres = F.normalize(features.mean(1), dim=1)
    between = torch.cdist(centres, centres).fill_diagonal_(torch.inf)
    of_class = {
        "spread": torch.stack([torch.pdist(own).mean() for own in features]),
        "nearest": between.amin(1),
        "alignment": (views[0] - views[1]).square().sum(1).view(features.shape[:2]).mean(1),
    }
    crowding = _potential(between).sum(1) / (len(centres) - 1)
    found: dict[str, float] = {}
    for group, members in groups.items():
        rows = torch.as_tensor(members)
        points = features[rows].flatten(0, 1)
        values = {name: each[rows].mean() for name, each in of_class.items()}
        values["uniformity"] = _uniformity(points)
        values["centre_uniformity"] = crowding[rows].mean().log()
        values["effective_rank"] = _effective_rank(points)
        found |= {metric_name(name, group): float(value) for name, value in values.items()}
    return found


def _potential(distances: Tensor) -> Tensor:
    """The Gaussian potential of Wang and Isola (2020)."""
    return (-2 * distances.square()).exp()


def _uniformity(points: Tensor) -> Tensor:
    count, points = len(points), points.float()
    total = torch.zeros((), dtype=torch.float64)
    for first in range(0, count, _BLOCK):  # each pair once
        distances = torch.cdist(points[first : first + _BLOCK], points[first:])
        total += _potential(distances).triu_(1).sum(dtype=torch.float64)
    return (total / (count * (count - 1) / 2)).log()


def _effective_rank(points: Tensor) -> Tensor:
    """The exponential of the entropy of the singular values (Roy and Vetterli 2007)."""
    return torch.special.entr(F.normalize(torch.linalg.svdvals(points), p=1, dim=0)).sum().exp()
