"""From a config's `data` section to its data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ltssl.arguments import not_taken
from ltssl.data.longtail import draw, groups_by_count, groups_by_rank
from ltssl.data.pool import UNUSED, read_pool
from ltssl.data.splits import Splits
from ltssl.errors import UserError
from ltssl.formats.ratio import rounded_ratio
from ltssl.registry import DATASETS, lookup


@dataclass(frozen=True)
class AnyData:
    """The keys that every data set takes."""

    group_by: Literal["rank", "count"] | None = None
    pool: str | None = None
    pool_root: str | None = None
    validation: Annotated[float, Field(gt=0, lt=1)] | Literal["list"] | None = None
    train_on_validation: bool = True  # False leaves the validation images out of pre-training


def load_splits(section: Mapping[str, Any]) -> Splits:
    """The data of a resolved `data` section."""
    kind = lookup(DATASETS, section["type"])
    common = not_taken(AnyData, kind, section)
    splits = kind(**{key: value for key, value in section.items() if key not in ("type", *common)}).load()
    if ratio := rounded_ratio(section, splits.class_counts):
        sizes = [count for count in splits.class_counts if count]
        warning = (
            f"The imbalance ratio is {ratio:g}, not {section['imbalance_ratio']:g}, because class sizes are "
            f"rounded to whole images: they run from {max(sizes):,} down to {min(sizes):,}."
        )
        splits.findings.warnings.append(warning)
    return _completed(splits, AnyData(**common), section.get("split_seed", 0)) if common else splits


def _completed(splits: Splits, keys: AnyData, seed: int) -> Splits:
    splits = _with_validation(_with_pool(_grouped(splits, keys.group_by), keys), keys.validation, seed)
    if not keys.train_on_validation:
        splits = replace(splits, train=splits.train.subset(np.flatnonzero(~in_validation(splits))))
    if (old := splits.draw) is None:
        return splits
    return replace(splits, draw=replace(old, again=lambda names: _completed(old.again(names), keys, seed)))


def in_validation(splits: Splits) -> NDArray[np.bool_]:
    """For each training image, whether the validation split has it too."""
    if splits.validation is None:
        return np.zeros(len(splits.train), bool)
    held = set(splits.validation.digests())
    return np.array([digest in held for digest in splits.train.digests()], bool)


def check_validation_unseen(splits: Splits) -> None:
    """For a pre-training that reads labels."""
    if seen := int(in_validation(splits).sum()):
        raise UserError(
            f"This pre-training learns from labels, and {seen:,} of its images are also validation images, "
            "so the validation score would not be that of new images. Train with "
            "data.train_on_validation=False, which leaves them out, or do without `data.validation`."
        )


def _grouped(splits: Splits, group_by: str | None) -> Splits:
    if group_by is None or not splits.groups:
        return splits
    counts = np.array(splits.group_counts or splits.class_counts, dtype=np.int64)
    return replace(splits, groups=(groups_by_count if group_by == "count" else groups_by_rank)(counts))


def _with_pool(splits: Splits, keys: AnyData) -> Splits:
    if keys.pool is None:
        return splits
    if keys.pool != UNUSED:
        root = Path(keys.pool_root) if keys.pool_root else None
        return replace(splits, pool=cache(partial(read_pool, Path(keys.pool), root, splits.train)))
    if splits.unused is None:
        raise UserError(
            f"`data.pool={UNUSED}` takes the images that a long-tailed cut leaves out, and {splits.name} "
            "offers none. Name a folder or a file instead."
        )
    return replace(splits, pool=cache(splits.unused))


def _with_validation(splits: Splits, share: float | str | None, seed: int) -> Splits:
    if share is None:
        return splits
    if share == "list":
        if splits.listed_validation is None:
            raise UserError(
                f"{splits.name} has no validation list of its own here. Set `data.validation` to a share of "
                "the probe's images, such as 0.2."
            )
        return replace(splits, validation=splits.listed_validation())
    if splits.probe is None or (labels := splits.probe.labels) is None:
        raise UserError("`data.validation` holds out labelled images, and these images have no labels.")
    counts = np.bincount(labels)
    wanted = np.minimum(np.maximum(1, np.round(counts * float(share))), np.maximum(counts - 1, 0))
    if len(held := np.sort(draw(labels, wanted.astype(np.int64), [seed, 3]))) == 0:
        raise UserError("The probe has one image a class, so `data.validation` finds none to hold out.")
    kept = np.setdiff1d(np.arange(len(labels)), held)
    return replace(splits, probe=splits.probe.subset(kept), validation=splits.probe.subset(held))
