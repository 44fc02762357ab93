"""The user's images whose labels a network has learned from, so that it is never scored on them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ltssl.data import ImageSet, Splits
from ltssl.data.splitter import Mask
from ltssl.errors import UserError
from ltssl.files import is_foreign
from ltssl.formats import own_files
from ltssl.formats.checkpoint import read_checkpoint
from ltssl.formats.models import read_about
from ltssl.logs import warn_once

# The starts of the images' digests, end to end. None: they are the training images of an earlier release.
Learned = str | None
_DIGITS = 16


def _starts(learned: Learned) -> set[str]:
    return {learned[at : at + _DIGITS] for at in range(0, len(learned), _DIGITS)} if learned else set()


def with_labels_of(learned: Learned, *parts: ImageSet | None) -> Learned:
    """Add the `parts` that are a user's images. Only those have groups."""
    own = [part for part in parts if part is not None and part.groups is not None]
    added = {digest.hex()[:_DIGITS] for part in own for digest in part.digests()}
    return "".join(sorted(_starts(learned) | added)) if added else learned


def has_learned(learned: Learned, digests: pd.Series) -> Mask:
    return digests.str[:_DIGITS].isin(_starts(learned)).to_numpy()


def count_learned(learned: Learned, images: ImageSet | None) -> int:
    if not learned or images is None or images.groups is None:
        return 0
    return int(np.sum(has_learned(learned, pd.Series([digest.hex() for digest in images.digests()]))))


def check_unlearned(learned: Learned, splits: Splits) -> None:
    """Refuse to score weights on images whose labels they were trained on."""
    if count := count_learned(learned, splits.test) + count_learned(learned, splits.validation):
        raise UserError(
            f"These weights were trained on the labels of {count:,} of the test or validation images, so "
            "their score would be too high. Test on other images: evaluate in a new --work-dir with no "
            "stated split and no `data.validation`, or name their run's manifest.csv as `data.train_list`."
        )


def learned_by_start(config: Mapping[str, Any]) -> Learned:
    """Return what the starting weights have learned, if ltssl wrote their file."""
    path = Path(config["backbone"].get("checkpoint") or ".").expanduser()
    if not (path.is_file() and path.stat().st_size):
        return ""
    if not is_foreign(path, own_files.is_export):
        about = read_about(path, "backbone")
    elif not is_foreign(path, own_files.is_checkpoint):
        about = read_checkpoint(path)
    else:
        return ""
    if (learned := learned_in(about)) is None and config["data"]["type"] == "folder":
        warn_once(
            f"{path} does not say which images' labels it was trained on, so ltssl draws the test images as "
            "the release that wrote it did. If the folder has changed since, evaluate its run instead."
        )
    return learned


def learned_in(about: Mapping[str, Any]) -> Learned:
    """Return what a checkpoint or an export says that it has learned."""
    unknown = about["uses_labels"] and about["config"]["data"]["type"] == "folder"
    return about.get("learned", None if unknown else "")
