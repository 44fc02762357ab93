"""The images of a run or an evaluation: a user's folder joined with the manifest that the run stores."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ltssl.config.shared import without_added
from ltssl.data import Splits
from ltssl.data.decode import FULL_DEPTH
from ltssl.data.image_set import Integers
from ltssl.data.layout import Layout
from ltssl.data.loading import dataset_of, load_splits
from ltssl.data.manifest import Manifest
from ltssl.data.readers.image_files import walk
from ltssl.data.readers.paths import Finder
from ltssl.data.readers.tables import FORMATS, as_text, opened_text, read_table, suffix_of
from ltssl.data.roots import find_root
from ltssl.data.splitter import Mask, hold_out
from ltssl.errors import UserError
from ltssl.formats import old_images, old_tables
from ltssl.formats.manifest import key_of, read_manifest, write_manifest
from ltssl.formats.nested import digest
from ltssl.runs.learned import Learned, count_learned, has_learned
from ltssl.runs.run_folder import RunFolder

Section = Mapping[str, Any]
Load = Callable[[Section], Splits]
TRAINING = "run"  # the key of the manifest that a run trained with
_MOST_TABLES = 100  # a folder with more has a caption for each image
_BESIDE_THE_SPLITS = ("name", "probe_shots", "group_by", "bit_depth", "pool", "pool_root")


def images_of_run(
    section: Section,
    stored: Section | None,
    folder: RunFolder,
    load: Load,
    learned: Learned = "",
    reopening: bool = False,
) -> Splits:
    """Load the data of `section`, as the manifest in `folder` splits it.

    `stored` is the run's checkpoint or record, if it has one. No image whose label the weights have
    `learned` is drawn for testing. The user's files only add new images and corrections to a stored run,
    or to an evaluation that we are `reopening`, so no fault or doubt in them stops it.
    """
    if section["type"] != "folder":
        return _as_begun(load(section), stored)
    key = manifest_key(section, stored)
    if stored is None and learned == "" and not manifest_file(folder, key).exists():
        return load(section)
    section = _with_depth(section, stored)
    dataset = dataset_of(section)[0]
    # Keys that the run did not have ask for a new reading.
    reopening = key == TRAINING if _has_trained(stored) else reopening or stored is not None

    def as_known(manifest: Manifest) -> Splits:
        manifest = as_run_knows(manifest, section, stored, folder, learned, reopening)
        return _as_begun(load_splits(section, manifest), stored)

    try:
        splits = as_known(dataset.read())
    except UserError as error:
        if not reopening:
            raise
        try:
            splits = as_known(dataset.read(_images_alone(dataset.layout)))
        except UserError:
            raise error from None
        if not (trained_on(stored, splits.train.fingerprint()) if stored else splits.test):
            raise
        splits.findings.warnings.append(
            f"The stored labels and splits are used, and no new ones until this is settled: {error}"
        )
    if splits.test is None and stored is None and count_learned(learned, splits.train):
        raise UserError(
            "These weights were trained on the labels of these images, and none is left to test them on. "
            "Add labelled images that they never saw."
        )
    return splits


def _images_alone(layout: Layout) -> Layout:
    """Return a layout that interprets no table or folder. A manifest does not say which images probe."""
    lists = {role: path for role, path in layout.lists.items() if role == "probe"}
    return Layout(
        lists,
        find_lists=False,
        path_column=layout.path_column,
        label_column=False,
        split_column=False,
        group_column=False,
        train_part=".",
        exclude=layout.exclude or [],
    )


def as_run_knows(
    manifest: Manifest,
    section: Section,
    stored: Section | None,
    folder: RunFolder,
    learned: Learned,
    reopening: bool = False,
) -> Manifest:
    """Join a folder's `manifest` with what the run in `folder` has stored."""
    keys = [manifest_key(section, stored), *([TRAINING] if _has_trained(stored) else [])]
    if files := [path for key in keys if (path := manifest_file(folder, key)).exists()]:
        rows = read_manifest(files[0])
        if reopening:
            _check_same_folders(manifest.rows, rows)
        manifest = _joined(manifest, rows, section, stored)
    elif stored:
        manifest = _of_old_run(manifest, section, stored, folder)
    if learned is None:  # an old export, which knew the labels of all but the old draw
        barred = ~_old_draw(manifest, section, manifest.labels, True)
    else:
        barred = has_learned(learned, manifest.rows["digest"])
    return replace(manifest, rows=manifest.rows.assign(pinned=manifest.rows["pinned"] | barred))


def _check_same_folders(rows: pd.DataFrame, stored: pd.DataFrame) -> None:
    """Refuse another class from the folders for a file that has not moved. That is no correction."""
    rows = rows[(rows["source"] == "") & (rows["label"] != "")]
    then = rows["path"].map(stored.drop_duplicates("path").set_index("path")["read_label"]).fillna("")
    if (other := (then != "") & (then != rows["label"])).any():
        row = other.idxmax()
        raise UserError(
            f"The folders now make {rows['path'][row]} of the class {rows['label'][row]}, not {then[row]}. "
            "Restore the table or the folders. If that class is right, set `data.class_level`."
        )


def _has_trained(stored: Section | None) -> bool:
    return bool(stored and stored.get("config", {}).get("epochs"))


def _joined(manifest: Manifest, rows: pd.DataFrame, section: Section, stored: Section | None) -> Manifest:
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


def _of_old_run(manifest: Manifest, section: Section, stored: Section, folder: RunFolder) -> Manifest:
    """Return the candidate of `formats.old_images` that fits the run's fingerprints best."""
    data, fits = stored["data"], []
    if (
        column := data.get("reading", {}).get("group_column")
    ) and "group_column" not in manifest.findings.counts:
        with suppress(UserError):
            manifest = dataset_of({**section, "group_column": column})[0].read()
    # The first two releases left unlabelled images out, and drew with no regard to groups.
    recent = "reading" in data
    section = section if recent else {**section, "unlabelled": False}

    def draw(labels: Integers) -> Mask:
        return _old_draw(manifest, section, labels, recent)

    names = folder.read_held_out() if _has_trained(stored) else {}
    tables = cache(partial(_old_columns, section, manifest.rows["path"]))
    for rows in old_images.manifests(manifest.rows, data, names, draw, tables):
        with suppress(UserError):
            splits = _as_begun(load_splits(section, _joined(manifest, rows, section, stored)), stored)
            prints = splits.describe()["fingerprints"]
            if trained_on(stored, prints["train"]):
                fit = [prints[role] == data["fingerprints"][role] for role in ("train", "test", "probe")]
                fits.append((fit, _with_training(splits) if data["sizes"]["test"] else rows))
                if all(fit):
                    break
    if not fits:
        return manifest
    fit, rows = max(fits, key=lambda it: it[0])
    if not any(fit):  # the labels are not the run's, so it answers no question about them
        manifest.findings.ask()
    return _joined(manifest, rows, section, stored)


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


def _old_draw(manifest: Manifest, section: Section, labels: Integers, grouped: bool) -> Mask:
    held, rows = np.zeros(len(labels), bool), np.flatnonzero(labels >= 0)
    if len(rows):
        groups = manifest.groups[rows] if grouped else None
        held[rows] = hold_out(labels[rows], groups, section["test_share"], [section["split_seed"], 2])
    return held


def _with_depth(section: Section, stored: Section | None) -> Section:
    if stored is None or section.get("bit_depth"):
        return section
    return {**section, "bit_depth": bit_depth_of(stored["data"]) or FULL_DEPTH}


def _as_begun(splits: Splits, stored: Section | None) -> Splits:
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


def manifest_key(section: Section, stored: Section | None = None, at_home: bool = True) -> str:
    """Return what tells apart the manifests in one folder: a digest of the keys that decide the splits."""

    def deciding(data: Section) -> dict[str, Any]:
        kept = without_added({"data": dict(data)})["data"]
        return {
            key: value for key, value in kept.items() if key not in _BESIDE_THE_SPLITS and value is not None
        }

    if not (stored and _has_trained(stored)):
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
    rows = _with_training(splits) if key == TRAINING else splits.manifest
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


def _with_training(splits: Splits) -> pd.DataFrame:
    """Return the manifest with each image's place in the training set."""
    assert splits.manifest is not None
    places = np.zeros(len(splits.manifest), int)
    places[splits.manifest_rows(splits.train)] = np.arange(len(splits.train)) + 1
    return splits.manifest.assign(trained=places)
