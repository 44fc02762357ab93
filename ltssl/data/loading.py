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
from ltssl.data.image_set import ImageSet
from ltssl.data.longtail import groups_by_count, groups_by_rank
from ltssl.data.manifest import Manifest
from ltssl.data.pool import UNUSED, read_pool
from ltssl.data.splits import Splits
from ltssl.data.splitter import hold_out
from ltssl.data.stand_ins import Outline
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


def dataset_of(section: Mapping[str, Any]) -> tuple[Any, AnyData]:
    kind = lookup(DATASETS, section["type"])
    common = not_taken(AnyData, kind, section)
    own = {key: value for key, value in section.items() if key not in ("type", *common)}
    return kind(**own), AnyData(**common)


def outline_if_missing(section: Mapping[str, Any]) -> Outline | None:
    """Return the outline of a data set that has one, if its folder is absent or empty."""
    dataset = dataset_of(section)[0]
    outline = dataset.outline() if hasattr(dataset, "outline") else None
    return outline if outline and outline.is_missing(section.get("root")) else None


def load_splits(section: Mapping[str, Any], manifest: Manifest | None = None) -> Splits:
    """Load the data of a resolved `data` section. A `folder` may come with a `manifest` that is read."""
    dataset, keys = dataset_of(section)
    try:
        splits = dataset.load() if manifest is None else dataset.load(manifest)
    except UserError as error:
        if outline_if_missing(section) is None:
            raise
        raise UserError(f"{error} To try a run without its images, pass --trial to train or sweep.") from None
    if ratio := rounded_ratio(section, splits.class_counts):
        sizes = [count for count in splits.class_counts if count]
        warning = (
            f"The imbalance ratio is {ratio:g}, not {section['imbalance_ratio']:g}, because class sizes are "
            f"rounded to whole images: they run from {max(sizes):,} down to {min(sizes):,}."
        )
        splits.findings.warnings.append(warning)
    splits = _with_validation(_grouped(splits, keys.group_by), keys.validation, section.get("split_seed", 0))
    splits = _with_pool(splits, keys)
    if splits.validation is None or (manifest and manifest.rows["trained"].any()):
        return splits
    if splits.train.groups is None and keys.train_on_validation:
        return splits
    train = _without(splits.train, splits.validation)
    if splits.manifest is not None:
        others = set(splits.train.names()) - {*train.names(), *splits.validation.names()}
        splits.findings.ignore("images of a validation image's group", sorted(others))
    return replace(splits, train=train)


def _without(images: ImageSet, others: ImageSet) -> ImageSet:
    return images.subset(np.flatnonzero(~_shared(images, others)))


def _shared(images: ImageSet, others: ImageSet) -> NDArray[np.bool_]:
    """Say of each of the `images` whether `others` has it, a copy of it or another of its group."""
    if images.groups is not None and others.groups is not None:
        return np.isin(images.groups, others.groups)
    held = set(others.digests())
    return np.array([digest in held for digest in images.digests()], bool)


def in_validation(splits: Splits) -> NDArray[np.bool_]:
    """Say of each training image whether the validation split has it too."""
    if splits.validation is None:
        return np.zeros(len(splits.train), bool)
    return _shared(splits.train, splits.validation)


def check_validation_unseen(splits: Splits) -> None:
    """Refuse validation images that a pre-training with labels would see."""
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
        return replace(splits, pool=cache(partial(_own_pool, Path(keys.pool), root, splits)))
    if splits.unused is None:
        raise UserError(
            f"`data.pool={UNUSED}` takes the images that a long-tailed cut leaves out, and {splits.name} "
            "offers none. Name a folder or a file instead."
        )
    return replace(splits, pool=cache(splits.unused))


def _own_pool(path: Path, root: Path | None, splits: Splits) -> ImageSet:
    """Read the pool, without a user's held-out images."""
    pool = read_pool(path, root, splits.train)
    for held in (splits.test, splits.validation):
        pool = _without(pool, held) if held and held.groups is not None else pool
    if not len(pool):
        raise UserError(f"{path} holds only held-out images. Name others as `data.pool`.")
    return pool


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
    rows, begun = splits.manifest, None
    if rows is not None:
        begun = (rows["split"] == "validation").to_numpy()[splits.manifest_rows(splits.probe)]
    if not (held := hold_out(labels, splits.probe.groups, float(share), [seed, 3], begun=begun)).any():
        raise UserError(
            "The probe has one image or one group a class, so `data.validation` finds none to hold out. "
            "Leave that key out, or label more images."
        )
    probe, validation = (splits.probe.subset(np.flatnonzero(side)) for side in (~held, held))
    known = splits.labelled_train and _without(splits.labelled_train, validation)
    if rows is not None:
        rows.loc[splits.manifest_rows(validation), "split"] = "validation"
    return replace(splits, probe=probe, validation=validation, labelled_train=known)
