"""CIFAR's five official long-tailed splits (Jiang et al., 2021), BCL's probes, and users' indices."""

import hashlib
import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ltssl.data.image_set import ImageSet, Integers
from ltssl.data.longtail import Cut, few_shot, groups_by_rank, require_balanced
from ltssl.data.readers.list_downloads import BCL_URL, SDCLR_URL, Published, blob_id, fetch
from ltssl.data.splits import Splits, Uncut
from ltssl.errors import UserError

# Of the training labels as bytes, in the order of the original archive.
_ORDER = {10: "2b7cd2f244873176", 100: "9f11b9f97aad759b"}
_FEW_SHOTS = {10: 45, 100: 4}
_BLOBS = json.loads(Path(__file__).with_suffix(".json").read_bytes())  # the git blob id of each file


@dataclass(frozen=True)
class IndexFiles:
    """The user has `given` the files of some parts. The others are those of the published `split`."""

    classes: int
    split: int | None
    given: dict[str, str]

    def splits(self, pool: Uncut, test: ImageSet, names: list[str], cut: Cut, shots: int | str) -> Splits:
        """Build the splits. A part without a file is made as it would be with no files at all."""
        labels = np.asarray(pool.labels)
        if hashlib.sha256(labels.astype(np.uint8).tobytes()).hexdigest()[:16] != _ORDER[self.classes]:
            raise UserError(
                f"The images are not in the order of the original CIFAR-{self.classes} archive. Index files "
                "count in that order, so here they would give a nearly balanced set of other images. Use "
                f"cifar-{self.classes}-python.tar.gz, which is downloaded if no --data-root is given and the "
                "default folder is empty."
            )
        train, counts = self._training(labels, cut)
        kind = "S_b" if shots == _FEW_SHOTS[self.classes] else f"test_{shots}shot"
        probe = self._rows("probe", self._published(kind) or self._published("train"), len(labels))
        probe = np.arange(len(labels)) if probe is None else probe
        probe = probe[np.sort(few_shot(labels[probe], shots, cut.seed))]

        def validation() -> ImageSet:
            return pool.subset(np.asarray(self._rows("validation", self._published("val"), len(labels))))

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
            tail = _read_indices(fetch(long_tail, "train"), len(labels))
        return train, np.bincount(labels[tail], minlength=self.classes)

    def _published(self, kind: str) -> Published | None:
        """Return the split's file of a `kind` such as D_i, or the `train` or `val` list of all splits."""
        prefix = "cifar100_" if self.classes == 100 else ""
        name = f"cifar{self.classes}_imbSub_with_subsets/{prefix}split{self.split}_{kind}.npy"
        if kind in ("train", "val"):
            name = f"cifar{self.classes}/{prefix}{kind}IdxList.npy"
        url = BCL_URL if kind.startswith("test") else SDCLR_URL
        return Published(name, _BLOBS[name], url) if self.split and name in _BLOBS else None

    def _rows(self, role: str, published: Published | None, images: int) -> Integers | None:
        if role in self.given:
            return _read_indices(Path(self.given[role]), images)
        return _read_indices(fetch(published, role), images) if published else None


def _read_indices(path: Path, images: int) -> Integers:
    try:
        rows = np.load(path)
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"Cannot read {path} as a .npy file of indices: {error}") from None
    whole = isinstance(rows, np.ndarray) and rows.ndim == 1 and rows.dtype.kind in "iu" and len(rows)
    if not (whole and rows.min() >= 0 and rows.max() < images):
        raise UserError(f"{path} must hold one row of whole numbers from 0 to {images - 1:,}.")
    return rows.astype(np.int64)


def _check_list(path: Path, published: Published | None, balanced: bool, counts: Integers) -> None:
    """Refuse a training list that is not what the other keys say it is."""
    if published and blob_id(path.read_bytes()) != published.blob:
        raise UserError(
            f"{path} is not {Path(published.path).name}, which `data.published_split` and `data.profile` "
            "name. For other images, set data.published_split=None."
        )
    if balanced:
        require_balanced(counts, path)
