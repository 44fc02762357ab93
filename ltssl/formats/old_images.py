"""How releases 1a990d0, 5e2394c and 66a2dc6 knew a user's images. They stored no manifest.

A run of theirs has its class names, a fingerprint of each split and, mostly, the names in held_out.json.
From those and today's reading of the folder, `manifests` makes candidates for the fingerprints to judge.
"""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ltssl.formats.manifest import COLUMNS
from ltssl.formats.old_tables import loosely, named

Draw = Callable[[np.ndarray], np.ndarray]  # which images the old draw tests, from class numbers or -1
Tables = Callable[[], dict[str, pd.Series]]  # reads each image's cell in each column of the tables
_NO_LABEL = re.compile(r"[-?.–— ]*|n[./]?a\.?|<na>|nan|null|-1|un(?:sorted|annotated|supervised)|#.*[!?a]")
_MASK = r"(?i)mask|seg|gt|truth|label|annotation|trimap|outline|matte"


def manifests(
    rows: pd.DataFrame, data: Mapping[str, Any], names: Mapping[str, list[str]], draw: Draw, tables: Tables
) -> Iterator[pd.DataFrame]:
    """Yield the manifests that a run may have had, the likeliest first.

    `rows` are today's, `data` is the run's description of its data, and `names` is its held_out.json.
    """
    places = {role: _places(own, rows["path"]) for role, own in names.items()}
    trained, masks = places.get("train", pd.Series(0, rows.index)), pd.Series(False, rows.index)
    reading = data.get("reading", {})
    if "masks" in reading:
        twins = rows["path"].str.rpartition(".")[0].duplicated(keep=False) & rows["path"].str.endswith(".png")
        masks = (rows["path"].str.contains(_MASK) | twins) & (sum(places.values()) == 0)
    if (column := reading.get("group_column")) and (rows["group"] == "").all():
        rows = rows.assign(group=named(tables(), [column]).get(column, ""))
    for labels in _labellings(rows, data, tables):
        labels = labels.mask(masks, "").mask(rows["in_round"], rows["label"])
        for split in _splits(rows, labels, data, places, draw):
            split = split.mask(masks, "unused").mask((trained > 0) & (split == "unused"), "train")
            yield rows.assign(label=labels, split=split, trained=trained)[COLUMNS]


def _places(stored: Sequence[str], paths: pd.Series) -> pd.Series:
    """Return each path's place among the `stored` names, from 1, or 0. A name may lack its first folders."""
    places = pd.Series(range(1, len(stored) + 1), pd.Index(stored, dtype=object).str.normalize("NFC"))
    places = places[~places.index.duplicated()]
    tops = paths.str.extract(r"^((?:[^/]*/){0,3})")[0].unique()
    starts = {"", *(top[:end] for top in tops[:100] for end in _name_starts([top]))}
    forms = (paths.map(places.set_axis(start + places.index)) for start in sorted(starts, key=len))
    return max(forms, key=pd.Series.count).fillna(0).astype(int)


def _labellings(rows: pd.DataFrame, data: Mapping[str, Any], tables: Tables) -> Iterator[pd.Series]:
    """Yield today's labels, the same under the run's class names, and those of the folders and `tables`."""
    exact = set(data["class_names"])
    classes = {loosely(name): name for name in data["class_names"]}

    def as_then(label: str) -> str:
        if label in exact or (key := loosely(label)) in classes:
            return label if label in exact else classes[key]
        pieces = {classes.get(loosely(piece)) for piece in re.split(r"[|;,+&/]", key)}
        if len(pieces) == 1 and (only := pieces.pop()):  # several rows with one label
            return only
        several = any(loosely(piece) in classes for piece in re.split(r"[|;,+&/ ]", key))
        return "" if several or _NO_LABEL.fullmatch(key) else label

    def renamed(cells: pd.Series) -> pd.Series:
        return cells.map({cell: as_then(cell) for cell in cells.unique()}).astype(str)

    def by_folder(path: str) -> str:
        return next((name for name in map(as_then, path.split("/")[:-1]) if name in exact), "")

    yield rows["label"]
    if exact:
        yield renamed(rows["written"])
    if exact or "reading" not in data:
        yield rows["path"].map(by_folder).astype(str)
    for cells in map(renamed, tables().values() if exact else ()):
        if exact <= set(cells):
            yield cells.where(cells.isin(exact), "")
    if exact and len(one_hot := named(tables(), exact)) == len(exact):
        marks = pd.DataFrame(one_hot).map(loosely).isin(["1", "true", "yes"])
        yield marks.idxmax(axis=1).where(marks.sum(axis=1) == 1, "").astype(str)


def _splits(
    rows: pd.DataFrame, labels: pd.Series, data: Mapping[str, Any], places: dict[str, pd.Series], draw: Draw
) -> Iterator[pd.Series]:
    """Yield the splits that the names give, or else today's and those that the old draw gives."""
    if not data["sizes"]["test"]:
        yield pd.Series("", rows.index)
        return
    pooled = rows["split"].replace("test", "train")
    if "test" not in places:
        yield rows["split"]
    for base in (pooled, pd.Series("train", rows.index)):
        usable = (base != "unused") & (labels != "")
        if "test" in places:
            yield base.mask(places["test"] > 0, "test")
        elif "train" in places:
            yield base.mask(usable & (places["train"] == 0), "test")
        if "test" not in places:
            numbers = pd.Index(data["class_names"], dtype=str).get_indexer(labels)
            yield base.mask(draw(np.where(usable, numbers, -1)), "test")


def bit_depth(data: Mapping[str, Any]) -> int | None:
    """Return the depth of 16-bit files, which the first two releases stated only within `decode`."""
    return int(found[1]) if (found := re.search(r"(\d+)-bit values", str(data["decode"]))) else None


def fingerprint_entries(names: Sequence[str], sizes: Sequence[int]) -> Iterator[list[bytes]]:
    """Yield each way in which files may have entered a fingerprint: by name and size, not by content."""
    for start in _name_starts(names):
        yield [
            b"%b %d" % (name[start:].encode("utf-8", "surrogateescape"), size)
            for name, size in zip(names, sizes, strict=True)
        ]


def _name_starts(names: Sequence[str]) -> list[int]:
    """Return where a stored name may start: at the root, or within any folder that holds all the `names`."""
    common = posixpath.commonprefix(list(names))
    return [0, *(place + 1 for place, letter in enumerate(common) if letter == "/")]
