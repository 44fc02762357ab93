"""A loaded data set: what to pre-train on, what to probe with and what to test on."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ltssl.data.image_set import ImageSet, Integers
from ltssl.data.longtail import Cut, few_shot
from ltssl.errors import UserError, some


@dataclass
class Findings:
    """What a user should know of how their files were read.

    `origins` says where each split came from, and `counts` is what a record keeps of the reading.
    The `questions` must be answered before the images are used.
    """

    origins: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    counts: dict[str, Any] = field(default_factory=dict)
    questions: list[str] = field(default_factory=list)

    def copy(self) -> "Findings":
        return deepcopy(self)

    def ignore(self, what: str, names: Sequence[str]) -> None:
        if len(names):
            self.ignored.append(f"{what} ({some(names, 3)}; {len(names):,} in all)")

    def ask(self) -> None:
        if self.questions:
            raise UserError(self.questions[0])


@dataclass(frozen=True)
class Splits:
    """`probe` trains the evaluators. Unlabelled data has no probe, test, class names or groups.

    If only some training images have labels, `train` has none, and `labelled_train` holds those that do.
    `group_counts` are the class sizes that decide the groups, where those differ from `class_counts`.
    `manifest` has the rows of a manifest's file, if the images are a user's own.
    `validation` is there only if the config asks for it. The last three fields load on demand: `data.pool`,
    the images that the cut leaves out, and the data set's own validation list.
    """

    name: str
    train: ImageSet
    probe: ImageSet | None
    test: ImageSet | None
    class_names: list[str]
    groups: dict[str, list[int]]
    group_counts: list[int] | None = None
    findings: Findings = field(default_factory=Findings)
    manifest: pd.DataFrame | None = None
    validation: ImageSet | None = None
    labelled_train: ImageSet | None = None
    pool: Callable[[], ImageSet] | None = None
    unused: Callable[[], ImageSet] | None = None
    listed_validation: Callable[[], ImageSet] | None = None

    @property
    def parts(self) -> dict[str, ImageSet | None]:
        return {"train": self.train, "probe": self.probe, "test": self.test}

    @property
    def labelled(self) -> ImageSet | None:
        """The images to learn from with labels: the training images that have one, else the probe's."""
        if self.train.labels is not None:
            return self.train
        return self.probe if self.labelled_train is None else self.labelled_train

    @property
    def class_counts(self) -> list[int]:
        """The `labelled` images of each class."""
        if self.labelled is None or self.labelled.labels is None:
            return []
        return np.bincount(self.labelled.labels, minlength=len(self.class_names)).tolist()

    def manifest_rows(self, images: Any) -> Integers:
        """Return where the `manifest` has each of the `images` of a split."""
        return images.rows

    def chosen(self, images: ImageSet) -> NDArray[np.bool_]:
        """Say of each image whether a rule of `ltssl select` chose it. The others are a fair sample."""
        if self.manifest is None:
            return np.zeros(len(images), bool)
        return self.manifest["chosen"].to_numpy(bool)[self.manifest_rows(images)]

    def as_stored(self, fingerprints: Mapping[str, str | None]) -> "Splits":
        """Return each split under the fingerprint that a run stored for it: see `ImageSet.as_stored`."""
        known: dict[str, Any] = {
            role: images.as_stored(fingerprints.get(role)) for role, images in self.parts.items() if images
        }
        if (pool := self.pool) and (stored := fingerprints.get("pool")):
            known["pool"] = cache(lambda: pool().as_stored(stored))
        if self.validation and (stored := fingerprints.get("validation")):
            known["validation"] = self.validation.as_stored(stored)
        return replace(self, **known)

    def describe(self) -> dict[str, Any]:
        """Return what a record keeps about the data: JSON values, and no local path."""
        parts = self.parts.items()
        return {
            "name": self.name,
            "fingerprints": {role: None if part is None else part.fingerprint() for role, part in parts},
            "sizes": {role: None if part is None else len(part) for role, part in parts},
            "class_names": list(self.class_names),
            "class_counts": self.class_counts,
            "groups": {name: list(classes) for name, classes in self.groups.items()},
            "decode": " | ".join(dict.fromkeys(part.decode for _, part in parts if part is not None)),
            **({} if self.validation is None else {"validation": describe_part(self.validation)}),
            **({"reading": dict(self.findings.counts)} if self.findings.counts else {}),
        }


def describe_part(images: ImageSet) -> dict[str, Any]:
    return {"fingerprint": images.fingerprint(), "size": len(images)}


class Uncut(Protocol):
    """Labelled images to choose from, which need not be decoded until chosen."""

    labels: Integers | None

    def subset(self, indices: Integers) -> ImageSet: ...


def cut_splits(
    name: str, pool: Uncut, test: ImageSet, class_names: list[str], cut: Cut, probe_shots: int | str
) -> Splits:
    """Cut the training set from `pool`, and draw the probe's images from all of it."""
    assert pool.labels is not None
    rows, groups = cut.apply(pool.labels, len(class_names))
    probe = pool.subset(few_shot(pool.labels, probe_shots, cut.seed))
    counts = cut.long_tail(pool.labels, len(class_names)).tolist()
    others = np.setdiff1d(np.arange(len(pool.labels)), rows)
    unused = partial(pool.subset, others) if len(others) else None
    return Splits(name, pool.subset(rows), probe, test, list(class_names), groups, counts, unused=unused)
