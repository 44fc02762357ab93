"""A user's images with a label, a split and a group each, and how a stored manifest joins them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ltssl.data.classes import in_order
from ltssl.data.image_set import Integers
from ltssl.data.layout.groups import group_key
from ltssl.data.splits import Findings
from ltssl.data.splitter import Mask, hold_out, joined_groups, numbered, ranks_by_hash
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.formats.manifest import COLUMNS

USED = ("train", "validation", "probe")  # the splits whose labels may be learned from


@dataclass(frozen=True)
class Manifest:
    """`rows` has the columns of a manifest's file for each of the `images`, and these:

    - `written`: the label as its table spells it. `source` names that table, and is empty for a folder.
    - `origin`: the file or folder that gives the split, and `by_table` whether that is a table.
    - `pinned`: whether the split is one that no draw may change.
    - `probe`: whether `data.probe_list` has the image. `in_round`: whether a sheet of `ltssl select` has it.

    If `stated`, the user's files say which images are tested. If `closed`, a trained run has its own.
    `absent` has the stored rows whose images are gone.
    """

    images: StreamedSet
    rows: pd.DataFrame
    class_names: list[str]
    findings: Findings
    stated: bool = False
    closed: bool = False
    absent: pd.DataFrame = field(default_factory=pd.DataFrame)

    @cached_property
    def labels(self) -> Integers:
        """The number of each image's class, or -1."""
        return pd.Index(self.class_names, dtype=str).get_indexer(self.rows["label"]).astype(np.int64)

    @cached_property
    def named_groups(self) -> Integers:
        """The number of each image's patient or the like, or -1."""
        return numbered(self.rows["group"], group_key)

    @cached_property
    def groups(self) -> Integers:
        """Images with one number share a group, or are copies, and so must share a split."""
        return joined_groups(self.named_groups, numbered(self.rows["digest"]))

    def subset(self, rows: Integers, labelled: bool = True) -> StreamedSet:
        images = self.images.subset(rows)
        images.labels, images.groups = self.labels[rows] if labelled else None, self.groups[rows]
        return images

    def table(self) -> pd.DataFrame:
        """Return what a file keeps: a row for each image, and then those of the images that are gone."""
        return pd.concat([self.rows[COLUMNS], self.absent], ignore_index=True)

    def divided(self, share: float, seed: int) -> "Manifest":
        """Draw test images if nothing has settled them, and take their groups out of training."""
        rows, groups, findings = self.rows, self.groups, self.findings.copy()
        test, used = (rows["split"] == "test").to_numpy(), rows["split"].isin(USED).to_numpy()
        origin = rows["origin"]
        if not (self.stated or self.closed):
            drawn = self._drawn(test, used, share, seed, findings)
            test, used = test | drawn, used & ~drawn
            origin = origin.mask(test & ~rows["in_round"], f"drawn, about {share:.0%} of each class")
        beside = used & np.isin(groups, groups[test])
        if self.closed:  # early releases let copies lie on both sides, and their runs keep their images
            named = self.named_groups
            beside &= ~rows["pinned"].to_numpy() | ((named >= 0) & np.isin(named, named[test]))
        rows = rows.assign(split=rows["split"].mask(test, "test").mask(beside, "unused"), origin=origin)
        return replace(self, rows=rows, findings=findings)

    def _drawn(self, test: Mask, used: Mask, share: float, seed: int, findings: Findings) -> Mask:
        """Return the further test images. Those that a rule of `select` chose are no fair sample."""
        rows, groups, labelled = self.rows, self.groups, self.labels >= 0
        pinned, chosen = rows["pinned"].to_numpy(), rows["chosen"].to_numpy()
        fair = labelled & (used | test) & ~chosen & ~rows["in_round"].to_numpy()
        if not (fair.any() or (test & labelled & ~chosen).any()) and (fair := labelled & (used | test)).any():
            chosen = np.zeros_like(chosen)
            findings.warnings.append(
                "A rule chose every labelled image, so the score is biased. Label the rows that are marked "
                "test, or draw some with `ltssl select --test-share`."
            )
        drawn = np.zeros(len(rows), bool)
        if fair.any():
            keys = rows["group"][fair].map(group_key).where(rows["group"][fair] != "", rows["digest"][fair])
            begun, barred = (
                np.isin(groups, groups[it])[fair] for it in (test, used & labelled & (pinned | chosen))
            )
            ranks = ranks_by_hash(keys, groups[fair], seed)
            drawn[fair] = hold_out(self.labels[fair], groups[fair], share, seed, ranks, begun, barred)
        return drawn & used & ~pinned

    def joined(self, stored: pd.DataFrame, by_user: bool = False, keeps_splits: bool = True) -> "Manifest":
        """Give each image what the `stored` manifest says of it. New images stay as they were read.

        A label that has changed in the folder since is a correction. A manifest `by_user` overrules the
        folder, so there only a file that has moved or had no label takes one.
        """
        rows, places = self.rows.copy(), _places(self.rows, stored)
        then, known = stored.reindex(places).set_axis(rows.index), places >= 0
        read = rows["label"] if (rows["label"] != "").any() else then["read_label"].fillna("")
        changed = known & (read != then["read_label"])
        if by_user:
            fills = (then["label"] == "") & (then["read_label"] == "")
            fills &= rows["in_round"] | (not self.findings.questions)
            changed &= (rows["label"] != "") & (fills | (rows["path"] != then["path"]))
        # A manifest answers the questions about its own images.
        findings = self.findings.copy()
        moved = (rows["split"] == "test") != (then["split"] == "test")
        if not (changed | ~known).any() and (keeps_splits or not moved.any()):
            findings.questions.clear()
        rows["label"] = rows["label"].where(changed | ~known, then["label"])
        if count := ((rows["label"] != self.rows["label"]) & (self.rows["label"] != "")).sum():
            findings.notes.append(f"Labels that the manifest gives otherwise than the folder: {count:,}")
        rows["read_label"] = rows["label"] if by_user else read
        if by_user:
            rows["source"] = rows["source"].mask(known, "manifest")

        # An image that had no label may become a test image.
        settled = (then["label"] != "") | then["split"].isin(["test", "unused"])
        pinned = known & settled & (then["split"] != "") & ~(rows["in_round"] & (rows["split"] == "test"))
        pinned &= keeps_splits
        rows["split"], rows["pinned"] = rows["split"].mask(pinned, then["split"]), rows["pinned"] | pinned
        rows["origin"] = rows["origin"].mask(rows["split"] != self.rows["split"], "the manifest")
        rows["chosen"] |= then["chosen"].fillna(False).astype(bool) & (rows["split"] != "test")
        rows["trained"] = 0 if by_user else then["trained"].fillna(0).astype(int)
        rows["group"] = united(rows["group"], then["group"].fillna(""))
        declared = set(self.class_names) - set(self.rows["label"].unique())  # by parquet, with no image
        present = {*rows["label"].unique(), *declared} - {""}
        order = list(dict.fromkeys([*(it for it in self.class_names if it in present), *in_order(present)]))
        absent = stored.drop(places[known])
        return replace(self, rows=rows, class_names=order, findings=findings, absent=absent)


def _places(rows: pd.DataFrame, stored: pd.DataFrame) -> Integers:
    """Return each image's row in `stored`, or -1. A moved file keeps its digest, a mended one its path."""
    places = np.full(len(rows), -1)
    for keys in (["digest", "path"], ["digest"], ["path"]):
        if keys == ["path"] and (places < 0).all() and (stored["digest"] != "").any():
            break  # another folder, whose files may have the same names
        sides = rows.loc[places < 0, keys], stored[keys].drop(places[places >= 0])
        now, then = (it.assign(copy=it.groupby(keys).cumcount(), row=it.index) for it in sides)
        pairs = now.merge(then, on=[*keys, "copy"])
        places[pairs["row_x"]] = pairs["row_y"]
    return places


def united(first: pd.Series, second: pd.Series) -> pd.Series:
    """Return groups that keep together whatever either of two namings does."""
    if (first == second).all() or (second == "").all():
        return first
    names = first.where(first != "", second)
    together = names.mask(names == "").groupby(joined_groups(numbered(first), numbered(second)))
    return together.transform("first").fillna("")
