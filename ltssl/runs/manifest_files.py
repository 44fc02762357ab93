"""Which file in a run's folder holds each manifest, and writing it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ltssl.config.shared import without_added
from ltssl.data import Splits
from ltssl.formats.manifest import key_of, read_manifest, write_manifest
from ltssl.formats.nested import digest
from ltssl.runs.run_folder import RunFolder
from ltssl.runs.stored_images import Section, has_trained

TRAINING = "run"  # the key of the manifest that a run trained with
_BESIDE_THE_SPLITS = ("name", "probe_shots", "group_by", "bit_depth", "pool", "pool_root")


def manifest_key(section: Section, stored: Section | None = None, at_home: bool = True) -> str:
    """Return what tells apart the manifests in one folder: a digest of the keys that decide the splits."""

    def deciding(data: Section) -> dict[str, Any]:
        kept = without_added({"data": dict(data)})["data"]
        return {
            key: value for key, value in kept.items() if key not in _BESIDE_THE_SPLITS and value is not None
        }

    if not (stored and has_trained(stored)):
        return digest(deciding(section))[:8]
    if at_home and deciding({**stored["config"]["data"], "root": section.get("root")}) == deciding(section):
        return TRAINING
    return digest([deciding(section), stored["data"]["fingerprints"]])[:8]


def manifest_file(folder: RunFolder, key: str) -> Path:
    """Return manifest.csv, unless that is about other data or is the user's own."""
    first, other = folder.path / "manifest.csv", folder.path / f"manifest-{key}.csv"
    return other if other.exists() or (first.exists() and key_of(first) != key) else first


def keep_manifest(splits: Splits, folder: RunFolder, key: str) -> None:
    """Write the manifest of a user's images, unless the folder already has those very rows."""
    if splits.manifest is None:
        return
    path = manifest_file(folder, key)
    rows = with_training(splits) if key == TRAINING else splits.manifest
    if not (path.exists() and read_manifest(path).astype(str).equals(rows.astype(str))):
        write_manifest(rows, path, key)


def keep_training_images(splits: Splits, folder: RunFolder) -> None:
    """Write which images a run begins with."""
    if splits.manifest is None:
        return
    with folder.writing():
        keep_manifest(splits, folder, TRAINING)
    parts = {"test": splits.test, "train": splits.train}
    folder.write_held_out({role: images.names() for role, images in parts.items() if images})


def with_training(splits: Splits) -> pd.DataFrame:
    """Return the manifest with each image's place in the training set."""
    assert splits.manifest is not None
    places = np.zeros(len(splits.manifest), int)
    places[splits.manifest_rows(splits.train)] = np.arange(len(splits.train)) + 1
    return splits.manifest.assign(trained=places)
