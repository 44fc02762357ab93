"""The five official long-tailed splits of CIFAR (Jiang et al., 2021), and BCL's probe sets for them."""

import hashlib
import json
from pathlib import Path

import numpy as np

from ltssl.data.image_set import Integers
from ltssl.data.readers.list_downloads import BCL_URL, SDCLR_URL, Published
from ltssl.errors import UserError

# Of the training labels as bytes, in the order of the original archive.
_ORDER = {10: "2b7cd2f244873176", 100: "9f11b9f97aad759b"}
FEW_SHOTS = {10: 45, 100: 4}
_PREFIX = {10: "", 100: "cifar100_"}
_BLOBS = json.loads(Path(__file__).with_suffix(".json").read_bytes())  # the git blob id of each file


def require_original_order(labels: Integers, classes: int, root: Path) -> None:
    if hashlib.sha256(labels.astype(np.uint8).tobytes()).hexdigest()[:16] != _ORDER[classes]:
        raise UserError(
            f"The images in {root} are not in the order of the original CIFAR-{classes} archive. Index files "
            "count in that order, so here they would give a nearly balanced set of other images. Use "
            f"cifar-{classes}-python.tar.gz, which is downloaded if no --data-root is given and the default "
            "folder is empty."
        )


def of_split(classes: int, split: int, kind: str) -> Published | None:
    """Return the file whose name ends in `kind`, such as D_i, if there is one."""
    name = f"cifar{classes}_imbSub_with_subsets/{_PREFIX[classes]}split{split}_{kind}.npy"
    url = BCL_URL if kind.startswith("test") else SDCLR_URL
    return Published(name, _BLOBS[name], url) if name in _BLOBS else None


def of_all_splits(classes: int, part: str) -> Published:
    """Return the full probe set, `train`, or the validation list, `val`."""
    name = f"cifar{classes}/{_PREFIX[classes]}{part}IdxList.npy"
    return Published(name, _BLOBS[name], SDCLR_URL)


def read_indices(path: Path, images: int) -> Integers:
    try:
        rows = np.load(path)
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"Cannot read {path} as a .npy file of indices: {error}") from None
    whole = isinstance(rows, np.ndarray) and rows.ndim == 1 and rows.dtype.kind in "iu" and len(rows)
    if not (whole and rows.min() >= 0 and rows.max() < images):
        raise UserError(f"{path} must hold one row of whole numbers from 0 to {images - 1:,}.")
    return rows.astype(np.int64)
