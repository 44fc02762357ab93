"""CIFAR's parts from files of indices."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ltssl.data.image_set import ImageSet, Integers
from ltssl.data.longtail import Cut, few_shot, groups_by_rank, require_balanced
from ltssl.data.readers.cifar_indices import FEW_SHOTS, of_all_splits, of_split, read_indices
from ltssl.data.readers.list_downloads import Published, blob_id, fetch
from ltssl.data.splits import Splits, Uncut
from ltssl.errors import UserError


@dataclass(frozen=True)
class IndexFiles:
    """The user has `given` the files of some parts. The others are those of the published `split`."""

    classes: int
    split: int | None
    given: dict[str, str]

    def splits(self, pool: Uncut, test: ImageSet, names: list[str], cut: Cut, shots: int | str) -> Splits:
        """Build the splits. A part without a file is made as it would be with no files at all."""
        labels = np.asarray(pool.labels)
        train, counts = self._training(labels, cut)
        kind = "S_b" if shots == FEW_SHOTS[self.classes] else f"test_{shots}shot"
        probe = self._rows(
            "probe", self._published(kind) or of_all_splits(self.classes, "train"), len(labels)
        )
        probe = np.arange(len(labels)) if probe is None else probe
        probe = probe[np.sort(few_shot(labels[probe], shots, cut.seed))]

        def validation() -> ImageSet:
            rows = self._rows("validation", of_all_splits(self.classes, "val"), len(labels))
            return pool.subset(np.asarray(rows))

        return Splits(
            f"cifar{self.classes}_lt",
            pool.subset(train),
            pool.subset(probe),
            test,
            list(names),
            groups_by_rank(counts),
            counts.tolist(),
            unused=partial(pool.subset, np.setdiff1d(np.arange(len(labels)), train)),
            listed_validation=validation if self.split or "validation" in self.given else None,
        )

    def _training(self, labels: Integers, cut: Cut) -> tuple[Integers, Integers]:
        """Return the rows, and the class sizes that decide the groups: a control's are its long tail's."""
        balanced = cut.profile == "balanced"
        published = self._published("D_b" if balanced else "D_i")
        if (train := self._rows("train", published, len(labels))) is None:
            return cut.apply(labels, self.classes)[0], cut.long_tail(labels, self.classes)
        if "train" in self.given:
            _check_list(Path(self.given["train"]), published, balanced, np.bincount(labels[train]))
        tail = train
        if balanced and (long_tail := self._published("D_i")):
            tail = read_indices(fetch(long_tail, "data.train_list"), len(labels))
        return train, np.bincount(labels[tail], minlength=self.classes)

    def _published(self, kind: str) -> Published | None:
        return of_split(self.classes, self.split, kind) if self.split else None

    def _rows(self, role: str, published: Published | None, images: int) -> Integers | None:
        if role in self.given:
            return read_indices(Path(self.given[role]), images)
        return (
            read_indices(fetch(published, f"data.{role}_list"), images) if self.split and published else None
        )


def _check_list(path: Path, published: Published | None, balanced: bool, counts: Integers) -> None:
    """Refuse a training list that is not what the other keys say it is."""
    if published and blob_id(path.read_bytes()) != published.blob:
        raise UserError(
            f"{path} is not {Path(published.path).name}, which `data.published_split` and `data.profile` "
            "name. For other images, set data.published_split=None."
        )
    if balanced:
        require_balanced(counts, path)
