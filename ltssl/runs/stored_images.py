"""Recognising a stored run's images, by the fingerprints and class names in its checkpoint or record."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ltssl.data import Splits
from ltssl.data.decode import FULL_DEPTH
from ltssl.data.manifest import Manifest
from ltssl.formats import old_images

Section = Mapping[str, Any]


def has_trained(stored: Section | None) -> bool:
    return bool(stored and stored.get("config", {}).get("epochs"))


def trained_on(stored: Section, fingerprint: str) -> bool:
    """Say whether a `stored` run trained on these images. Their labels count only if it used them."""
    data = stored["data"]
    bare = None if stored.get("uses_labels", True) else data.get("reading", {}).get("train_images")
    return fingerprint in (data["fingerprints"]["train"], bare)


def bit_depth_of(data: Section) -> int | None:
    """Return how the 16-bit files of a described data set were read. None if it is not known to have any."""
    if "bit_depth" not in (reading := data.get("reading", {})):
        return old_images.bit_depth(data)
    return reading["bit_depth"] if reading["bit_depth"] < FULL_DEPTH or "deep_images" in reading else None


def with_stored_rows(
    manifest: Manifest, rows: pd.DataFrame, section: Section, stored: Section | None
) -> Manifest:
    """Join the stored `rows`. Their splits yield to a key and, if nothing trained, to the user's files."""
    if section["label_column"] is False:
        rows = rows.assign(label="")
    named = section.get("test_list") or section.get("test_part")
    regrouped = (rows["group"] == "").all() and (manifest.rows["group"] != "").any()
    yields = manifest.stated and named if stored else manifest.stated or regrouped
    manifest = manifest.joined(rows, keeps_splits=not yields)
    if stored is None:
        return manifest
    # Fingerprints cover the numbers of the classes, so the run's own keep theirs.
    first = [name for name in stored["data"]["class_names"] if name in manifest.class_names]
    names = list(dict.fromkeys([*first, *manifest.class_names]))
    if column := stored["data"].get("reading", {}).get("group_column"):
        manifest.findings.counts.setdefault("group_column", column)
    closed = bool(stored["data"]["sizes"]["test"])
    return replace(manifest, class_names=names, closed=closed)


def as_begun(splits: Splits, stored: Section | None) -> Splits:
    """Give the splits the fingerprints of a `stored` run, where they still have its images."""
    if stored is None:
        return splits
    extras = {"pool": stored.get("pool"), "validation": stored["data"].get("validation")}
    prints = stored["data"]["fingerprints"] | {key: it["fingerprint"] for key, it in extras.items() if it}
    splits = splits.as_stored(prints)
    if (
        splits.manifest is None
        or splits.train.labels is None
        or splits.train.fingerprint() == prints["train"]
    ):
        return splits
    # Labels have been added or corrected since.
    bare = splits.train.subset(np.arange(len(splits.train)))
    bare.labels = None
    if not trained_on(stored, (bare := bare.as_stored(prints["train"])).fingerprint()):
        return splits
    return replace(splits, train=bare, labelled_train=splits.train)
