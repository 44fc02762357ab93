"""The manifest of a run from a release that stored none: the candidate that gives the run's fingerprints."""

import json
from contextlib import suppress
from functools import cache, partial

import numpy as np
import pandas as pd

from ltssl.data.image_set import Integers
from ltssl.data.loading import dataset_of, load_splits
from ltssl.data.manifest import Manifest
from ltssl.data.readers.image_files import walk
from ltssl.data.readers.paths import Finder
from ltssl.data.readers.tables import FORMATS, as_text, opened_text, read_table, suffix_of
from ltssl.data.roots import find_root
from ltssl.data.splitter import Mask, hold_out
from ltssl.errors import UserError
from ltssl.formats import old_images, old_tables
from ltssl.runs.manifest_files import with_training
from ltssl.runs.run_folder import RunFolder
from ltssl.runs.stored_images import (
    Section,
    as_begun,
    has_trained,
    trained_on,
    with_stored_rows,
)

_MOST_TABLES = 100  # a folder with more has a caption for each image


def manifest_of_old_run(manifest: Manifest, section: Section, stored: Section, folder: RunFolder) -> Manifest:
    """Return the candidate of `formats.old_images` that fits the run's fingerprints best."""
    data, fits = stored["data"], []
    column = data.get("reading", {}).get("group_column")
    if column and "group_column" not in manifest.findings.counts:
        with suppress(UserError):
            manifest = dataset_of({**section, "group_column": column})[0].read()
    # The first two releases left unlabelled images out, and drew with no regard to groups.
    recent = "reading" in data
    section = section if recent else {**section, "unlabelled": False}

    def draw(labels: Integers) -> Mask:
        return old_draw(manifest, section, labels, recent)

    names = folder.read_held_out() if has_trained(stored) else {}
    tables = cache(partial(_old_columns, section, manifest.rows["path"]))
    for rows in old_images.manifests(manifest.rows, data, names, draw, tables):
        with suppress(UserError):
            splits = as_begun(load_splits(section, with_stored_rows(manifest, rows, section, stored)), stored)
            prints = splits.describe()["fingerprints"]
            if trained_on(stored, prints["train"]):
                fit = [prints[role] == data["fingerprints"][role] for role in ("train", "test", "probe")]
                fits.append((fit, with_training(splits) if data["sizes"]["test"] else rows))
                if all(fit):
                    break
    if not fits:
        return manifest
    fit, rows = max(fits, key=lambda it: it[0])
    if not any(fit):  # the labels are not the run's, so it answers no question about them
        manifest.findings.ask()
    return with_stored_rows(manifest, rows, section, stored)


def _old_columns(section: Section, paths: pd.Series) -> dict[str, pd.Series]:
    """Return each image's cell in each column of the tables that an earlier release may have read."""
    root, finder, tables = find_root(section["root"], "folder", "images"), Finder(paths.tolist()), []
    named = dataset_of(section)[0].layout.lists.values()
    for file in [*named, *(root / name for name in walk(root) if suffix_of(name) in FORMATS)][:_MOST_TABLES]:
        with suppress(UserError):
            tables.append(read_table(file, finder.knows))
            continue
        with (
            suppress(UserError, ValueError, TypeError, AttributeError, RecursionError),
            opened_text(file) as text,
        ):
            tables += [
                it.astype(object).fillna("").map(as_text)
                for it in old_tables.json_tables(json.load(text))
                if it.size
            ]
    return old_tables.columns_by_image(tables, paths, lambda cells: finder.locate(cells, [".", "train"]))


def old_draw(manifest: Manifest, section: Section, labels: Integers, grouped: bool) -> Mask:
    held, rows = np.zeros(len(labels), bool), np.flatnonzero(labels >= 0)
    if len(rows):
        groups = manifest.groups[rows] if grouped else None
        held[rows] = hold_out(labels[rows], groups, section["test_share"], [section["split_seed"], 2])
    return held
