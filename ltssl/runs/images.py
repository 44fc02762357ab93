"""The images of a run or an evaluation: a user's folder joined with the manifest that the run stores."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from ltssl.data import Splits
from ltssl.data.decode import FULL_DEPTH
from ltssl.data.layout import Layout
from ltssl.data.loading import dataset_of, load_splits
from ltssl.data.manifest import Manifest
from ltssl.errors import UserError
from ltssl.formats.manifest import read_manifest
from ltssl.runs.learned import Learned, count_learned, has_learned
from ltssl.runs.manifest_files import TRAINING, manifest_file, manifest_key
from ltssl.runs.old_manifests import manifest_of_old_run, old_draw
from ltssl.runs.run_folder import RunFolder
from ltssl.runs.stored_images import (
    Section,
    as_begun,
    bit_depth_of,
    has_trained,
    trained_on,
    with_stored_rows,
)

Load = Callable[[Section], Splits]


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
        return as_begun(load(section), stored)
    key = manifest_key(section, stored)
    if stored is None and learned == "" and not manifest_file(folder, key).exists():
        return load(section)
    section = _with_depth(section, stored)
    dataset = dataset_of(section)[0]
    # Keys that the run did not have ask for a new reading.
    reopening = key == TRAINING if has_trained(stored) else reopening or stored is not None

    def as_known(manifest: Manifest) -> Splits:
        manifest = as_run_knows(manifest, section, stored, folder, learned, reopening)
        return as_begun(load_splits(section, manifest), stored)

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
    keys = [manifest_key(section, stored), *([TRAINING] if has_trained(stored) else [])]
    if files := [path for key in keys if (path := manifest_file(folder, key)).exists()]:
        rows = read_manifest(files[0])
        if reopening:
            _check_same_folders(manifest.rows, rows)
        manifest = with_stored_rows(manifest, rows, section, stored)
    elif stored:
        manifest = manifest_of_old_run(manifest, section, stored, folder)
    if learned is None:  # an old export, which knew the labels of all but the old draw
        barred = ~old_draw(manifest, section, manifest.labels, True)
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


def _with_depth(section: Section, stored: Section | None) -> Section:
    if stored is None or section.get("bit_depth"):
        return section
    return {**section, "bit_depth": bit_depth_of(stored["data"]) or FULL_DEPTH}
