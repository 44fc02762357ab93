"""Reading a user's folder into a manifest, whatever its format, and checking what it states."""

from dataclasses import replace
from fnmatch import filter as matching
from pathlib import Path

import numpy as np
import pandas as pd

from ltssl.data.classes import classes_of
from ltssl.data.decode import depth_of
from ltssl.data.image_set import Integers
from ltssl.data.layout import Layout
from ltssl.data.layout.groups import exported_sources, group_key
from ltssl.data.layout.unwanted import mask_question, own_plots
from ltssl.data.layout.words import HELD_OUT, NAMED, split_of
from ltssl.data.manifest import Manifest, united
from ltssl.data.readers import file_rows, parquet_rows
from ltssl.data.readers.image_files import FoundFiles, is_image, readable, require_files, walk
from ltssl.data.readers.label_files import read_label_files
from ltssl.data.readers.parquet import LoadedShards, Shards, UnpackedShards, holds_images
from ltssl.data.readers.paths import Finder
from ltssl.data.readers.tables import WORKBOOKS
from ltssl.data.splits import Findings
from ltssl.data.splitter import joined_groups, numbered
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.errors import UserError, some


def read_images(
    root: Path, layout: Layout, store_kind: type[LoadedShards] = UnpackedShards
) -> tuple[Manifest, dict[str, pd.DataFrame]] | None:
    """Read what the files under `root` state, and the manifests among them. None: it has no image."""
    findings, skipped = Findings(), list[str]()
    names = list(walk(root, skipped))
    findings.ignore("hidden folders and those of programs", skipped)
    if excluded := {name for pattern in layout.exclude or () for name in matching(names, pattern)}:
        findings.ignore("files that `data.exclude` matches", sorted(excluded))
    images, others = list[str](), list[str]()
    for name in names:
        if name not in excluded:
            (images if is_image(root, name) else others).append(name)
    findings.ignore("ltssl's own plots", sorted(plots := own_plots(root, images)))
    images = [name for name in images if name not in plots]
    # A download from the Hub may have a picture for its README, and a folder of images a table about them.
    tables = [name for name in others if name.endswith(".parquet") and Path(name).stem != "metadata"]
    shards = [name for name in tables if _is_shard(root, name)] or ([] if images else tables)
    store: FoundFiles | LoadedShards
    manifests: dict[str, pd.DataFrame] = {}
    if shards and not (images and layout.lists):
        splits = parquet_rows.split_of_shards(root, shards, layout)
        store, used = store_kind(Shards([root / name for name in splits])), set(splits)
        paths = list(map(store.name, range(len(store))))
        rows, classes = parquet_rows.rows_of(root, splits, paths, layout, findings)
        others += images
    elif images:
        store, paths = FoundFiles(root, images), list(map(readable, images))
        require_files(store, np.arange(len(store)), f"in {root}", "Mend or remove these broken links.")
        if layout.exclude is None:
            findings.questions += mask_question(root, images, others)
        files, manifests = read_label_files(root, Finder(paths), others, layout, findings)
        rows, classes = file_rows.rows_of(root, paths, files, layout, findings)
        used = {*manifests, *(file.name for file in files)}
    else:
        return None
    findings.ignore("other files", unused := [name for name in others if readable(name) not in used])
    books = [name for name in unused if name.lower().endswith(WORKBOOKS)]
    if books and not (classes or used or layout.label_column is False):
        findings.questions.append(
            f"ltssl cannot read {books[0]}. If it holds the labels, save its table as CSV in UTF-8. If not, "
            "set `data.label_column=False`."
        )
    stated = _choose_test_split(rows, layout, findings)
    rows = rows.assign(read_label=rows["label"], pinned=False, trained=0)
    manifest = Manifest(StreamedSet(store, None), rows, classes, findings, stated)
    return (manifest, manifests) if len(rows) else None


def _is_shard(root: Path, name: str) -> bool:
    try:
        return holds_images(root / name)
    except UserError:  # a damaged shard must not vanish in silence, and a damaged table must not block
        return bool(split_of(Path(name).name)) or "-of-" in name


def _choose_test_split(rows: pd.DataFrame, layout: Layout, findings: Findings) -> bool:
    """Make the first held-out split that has labels the test split, and say whether there is one."""
    split, labelled = rows["split"], rows["label"] != ""
    given = layout.lists.get("test") or layout.test_part
    wanted = (NAMED,) if given else () if layout.test_part is False else HELD_OUT
    test = next((name for name in wanted if labelled[split == name].any()), None)
    if given and test is None and layout.label_column is not False:
        key = "test_list" if "test" in layout.lists else "test_part"
        raise UserError(
            f"No image of {given} has a label, so it cannot be the test split. Label some, or leave "
            f"`data.{key}` out."
        )
    tested, held = split == test, split.isin([NAMED, *HELD_OUT])
    folders = sorted(
        rows["origin"][tested & labelled & ~rows["by_table"] & (rows["source"] != "parquet")].unique()
    )
    if len(folders) > 1:
        findings.questions.append(
            f"There are several test splits: {some(folders)}. Choose with `data.test_part`."
        )
    # Where one table labels both sides, a rare class may be on one only. Elsewhere that is a misspelling.
    known = rows[labelled & ~held & (split != "unused")]
    apart = rows["label"][tested & labelled & ~rows["source"].isin(set(known["source"].unique()) - {""})]
    if len(known) and (strangers := sorted(set(apart.unique()) - set(known["label"].unique()))):
        findings.questions.append(
            f"The test images have classes that the training images lack ({len(strangers):,} in all): "
            f"{some(strangers)}. Remove them, or name them as for training: {some(known['label'].unique())}."
        )
    rows["split"] = split.replace("", "train").mask(held, "unused").mask(tested, "test")
    rows.loc[rows["in_round"] & ~rows["chosen"], "split"] = "test"
    return test is not None


def manifest_of(root: Path, layout: Layout, bit_depth: int | None) -> Manifest | None:
    """Read a user's folder whole: with each image's digest, and with the user's own manifest applied."""
    if (found := read_images(root, layout)) is None:
        return None
    manifest, manifests = found
    rows, findings, store = manifest.rows, manifest.findings, manifest.images.store
    assert isinstance(store, FoundFiles | LoadedShards)
    rows["digest"] = pd.array([digest.hex() for digest in store.digests(manifest.images.rows)], dtype=str)
    sources = exported_sources(rows["path"])
    if manifest.stated:
        _check_stated_split(rows, joined_groups(numbered(rows["digest"]), numbered(sources)), findings)
    rows["group"] = united(rows["group"], sources)
    peaks = store.peaks(np.flatnonzero(rows["split"] != "unused"))
    findings.counts["bit_depth"] = depth = _depth(peaks, bit_depth, findings)
    manifest = replace(manifest, images=manifest.images.of_depth(depth))
    if len(manifests) > 1:
        raise UserError(
            f"{root} holds several manifests: {some(list(manifests))}. Name one as `data.train_list`."
        )
    for name, stored in manifests.items():
        written = set(stored["read_label"].unique()) - {""}
        stored["label"] = classes_of(stored["label"], written, layout.keep_labels, findings)
        stored["group"] = "" if layout.group_column is False else stored["group"]
        manifest = manifest.joined(stored, True, "test" not in layout.lists and not layout.test_part)
        if len(manifest.absent) == len(stored):
            raise UserError(f"The manifest {name} lists none of the images in {root}. Check --data-root.")
        manifest.findings.notes.append(f"Labels, splits and groups: the manifest {name}")
        manifest.findings.ignore(f"rows of {name} whose image is missing", manifest.absent["path"].tolist())
    return manifest


def _check_stated_split(rows: pd.DataFrame, copies: Integers, findings: Findings) -> None:
    """Leave out the test images that have a copy in training, and ask if a group is on both sides."""
    training, test = rows["split"].isin(["train", "probe"]), rows["split"] == "test"
    key = "split_column" if rows["by_table"][test].all() else "test_part"
    redraw = f"To have ltssl draw the split, set `data.{key}=False`"
    if (copied := test & np.isin(copies, copies[training])).any():
        if copied.sum() == test.sum():
            raise UserError(f"All {test.sum():,} test images are copies of training images. {redraw}.")
        rows.loc[copied, "split"] = "unused"
        findings.counts["test_copies"] = count = int(copied.sum())
        examples = some(rows["path"][copied][:4].tolist(), 3)
        findings.notes.append(f"Not scored, because training has a copy: {count:,} test images ({examples})")
    groups, training = numbered(rows["group"], group_key), training & (rows["label"] != "")
    if (cut := test & ~copied & (groups >= 0) & np.isin(groups, groups[training])).any():
        first, paths = cut.idxmax(), rows["path"]
        findings.questions.append(
            f"The stated split cuts through {len(np.unique(groups[cut])):,} groups of "
            f"{findings.counts['group_column']}, which inflates the accuracy: {paths[first]} is tested "
            f"and {paths[training & (groups == groups[first])].iloc[0]} trained on. {redraw}. To keep "
            "yours all the same, set `data.group_column=False`."
        )


def _depth(peaks: Integers, given: int | None, findings: Findings) -> int:
    """Choose one bit depth. A few stray values must not make all other images black."""
    needed, deep = depth_of(peaks), np.sort(peaks[peaks > 0])
    if not len(deep):
        return given or needed
    usual, depth = depth_of(deep[: int(np.ceil(0.9 * len(deep)))]), given or needed
    if depth < usual or (given is None and needed - usual > 2):
        other = f", which makes greater values white, or `data.bit_depth={needed}`" if needed > usual else ""
        raise UserError(
            f"Nine in ten of the 16-bit images have values of up to {usual} bits, and the brightest reaches "
            f"{deep[-1]:,}. Set `data.bit_depth={usual}`{other}."
        )
    white = f", which become white in {count:,} images" if (count := np.count_nonzero(deep >> depth)) else ""
    findings.counts["deep_images"] = len(deep)
    findings.notes.append(f"Bit depth: {depth}, for 16-bit files with values up to {deep[-1]:,}{white}")
    return depth
