"""A reader's table, checked: one class and one group for each image, and one stated test split."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ltssl.data.classes import classes_of
from ltssl.data.decode import depth_of
from ltssl.data.grouping import groups_of
from ltssl.data.image_set import Integers
from ltssl.data.readers.table import Reading, Table
from ltssl.data.readers.words import HELD_OUT, meaning
from ltssl.data.splits import Findings
from ltssl.data.splitting import joined_groups
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.errors import UserError, some


@dataclass(frozen=True)
class Samples:
    """Every image of a user's folder but its masks, before any draw. An image in two splits comes twice.

    `labels` is -1 for an image without one. `split` is `train`, `probe`, `test`, `other` for an image that is
    not to be used, or empty if the user states none. `images.groups` joins the user's own `groups`, where -1
    is none, with the `copies`, which number the images by their content.
    """

    images: StreamedSet
    labels: Integers
    class_names: list[str]
    split: NDArray[np.str_]
    origins: NDArray[np.object_]
    groups: Integers
    copies: Integers


def samples_of(table: Table, reading: Reading, bit_depth: int | None, findings: Findings) -> Samples:
    rows, store = table.rows, table.store
    split = _one_test_split(rows, reading)
    used = split != "other"
    labels, groups = np.full(len(rows), -1), np.full(len(rows), -1)
    labels[used], class_names = classes_of(table, rows[used], reading.literal, findings)
    _check_test_classes(rows, split, labels, class_names)
    if not reading.literal:
        groups = groups_of(rows, labels, store.name, reading.group_column, findings)
    images = rows["image"].to_numpy(np.int64, copy=True)
    copies = pd.factorize(np.array(list(store.digests(images)), object))[0].astype(np.int64)
    findings.counts["bit_depth"] = depth = _depth(store.peaks(images[used]), bit_depth, findings)
    joined = None if reading.literal else joined_groups(groups, copies)
    found = StreamedSet(store, None, images, groups=joined).of_depth(depth)
    _tell_of_contradictions(found, labels, copies, findings)
    if not used.all():
        folders = Counter(
            store.name(image).rpartition("/")[0].partition("/")[0] for image in images[~used].tolist()
        )
        counts = [f"{count:,} in {f'{it}/' if it else 'the root'}" for it, count in folders.most_common()]
        findings.ignored.insert(0, f"images in no split ({some(counts)})")
    return Samples(found, labels, class_names, split, rows["origin"].to_numpy(object), groups, copies)


def _tell_of_contradictions(
    images: StreamedSet, labels: Integers, copies: Integers, findings: Findings
) -> None:
    known = pd.DataFrame({"copy": copies, "label": labels})[labels >= 0].drop_duplicates()
    if len(torn := known[known["copy"].duplicated(keep=False)].sort_values("copy", kind="stable")):
        first, second = images.subset(torn.index[:2].to_numpy()).names()
        findings.notes.append(
            f"Copies with different labels: {len(torn):,} images, such as {first} and {second}"
        )


def _depth(peaks: Integers, given: int | None, findings: Findings) -> int:
    """A few stray values must not make all other images black."""
    needed, deep = depth_of(peaks), np.sort(peaks[peaks > 0])
    if not len(deep):
        return given or needed
    usual, depth = depth_of(deep[: int(np.ceil(0.9 * len(deep)))]), given or needed
    if depth < usual or (given is None and needed - usual > 2):
        raise UserError(
            f"Nine in ten of the 16-bit images have values of up to {usual} bits, and the brightest reaches "
            f"{deep[-1]:,}. Set `data.bit_depth={usual}`"
            + (
                f", which makes greater values white, or `data.bit_depth={needed}`."
                if needed > usual
                else "."
            )
        )
    white = f", which become white in {count:,} images" if (count := np.count_nonzero(deep >> depth)) else ""
    findings.counts["deep_images"] = len(deep)
    findings.notes.append(f"Bit depth: {depth}, for 16-bit files with values up to {deep[-1]:,}{white}")
    return depth


def _one_test_split(rows: pd.DataFrame, reading: Reading) -> NDArray[np.str_]:
    """The first held-out split that has labels is the test split, and the others are not used."""
    split = rows["split"].to_numpy("U7")
    labelled = (
        rows["label"].map({label: bool(meaning(label)) for label in rows["label"].unique()}).to_numpy(bool)
    )
    named = "test" in reading.lists
    wanted = ("test",) if named or reading.test_part else HELD_OUT if reading.test_part is None else ()
    test = next((name for name in wanted if labelled[split == name].any()), None)
    if (named or reading.test_part) and reading.label_column is not False:
        key, value = ("test_list", reading.lists["test"]) if named else ("test_part", reading.test_part)
        if test is None:
            raise UserError(
                f"No image of {value} has a label, so it cannot be the test split. Label some, or leave "
                f"`data.{key}` out."
            )
        if not labelled[np.isin(split, ["", "train", "probe"])].any():
            raise UserError(
                f"Only the images of {value} have labels, so none is left to learn the classes from. Name "
                f"others as `data.probe_list`, or leave `data.{key}` out."
            )
    return np.where(split == test, "test", np.where(np.isin(split, HELD_OUT), "other", split))


def _check_test_classes(
    rows: pd.DataFrame, split: NDArray[np.str_], labels: Integers, names: list[str]
) -> None:
    """Where one table labels both sides, a rare class may be on one only. Elsewhere that is a misspelling."""
    known, tested = (np.isin(split, it) & (labels >= 0) for it in (["", "train", "probe"], ["test"]))
    apart = tested & ~rows["source"].isin(rows["source"][known].unique()).to_numpy()
    apart &= ~rows["origin"].str.startswith("the ").to_numpy(bool)
    if known.any() and len(strangers := np.setdiff1d(labels[apart], labels[known])):
        raise UserError(
            f"{rows['source'][apart].iloc[0].rstrip('/')} has classes that the training images lack "
            f"({len(strangers):,} in all): {some([names[it] for it in strangers[:6]])}. Remove them, or name "
            f"them as for training: {some([names[it] for it in np.unique(labels[known])[:6]])}."
        )
