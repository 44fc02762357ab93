"""A user's own images."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from ltssl.arguments import Added
from ltssl.data.decode import FULL_DEPTH
from ltssl.data.image_set import Integers
from ltssl.data.longtail import Cut, Profile, Ratio, Seed, Share, Shots, draw, few_shot, groups_by_rank
from ltssl.data.readers.collection import Collection, Reading
from ltssl.data.readers.folder_reader import read_collection
from ltssl.data.roots import find_root, nothing_usable
from ltssl.data.splits import Draw, Findings, Names, Splits
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.errors import UserError
from ltssl.registry import DATASETS

_EXPECTED = "class folders (alone, or in train/ with val/ or test/), loose images, or parquet files"
# A flag such as data.train_part=2019 arrives as a number.
Text = Annotated[str, BeforeValidator(lambda x: str(x) if type(x) is int else x), Field(min_length=1)]


@DATASETS.register_module("folder")
class Folder:
    """Your own images: class folders, files of labels, an unlabelled folder, or Hugging Face's parquet."""

    def __init__(
        self,
        root: str | None = None,
        imbalance_ratio: Ratio | None = None,
        profile: Profile = "exp",
        subsample: Share = 1.0,
        split_seed: Seed = 0,
        probe_shots: Shots = "all",
        test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2,
        label_column: str | None = None,
        train_list: Added[str | None] = None,
        probe_list: Added[str | None] = None,
        test_list: Added[str | None] = None,
        path_column: Added[Text | None] = None,
        class_level: Added[int | None] = None,
        train_part: Added[Text | None] = None,
        test_part: Added[Literal[False] | Text | None] = None,
        bit_depth: Added[Annotated[int, Field(ge=8, le=FULL_DEPTH)]] = FULL_DEPTH,
        name: Added[Text | None] = None,
    ) -> None:
        if class_level == 0:
            raise UserError(
                "`data.class_level` cannot be 0. The outermost folder is 1, and the innermost -1."
            )
        self.root, self.name, self.bit_depth = root, name, bit_depth
        self.cut = Cut(imbalance_ratio, profile, subsample, split_seed)
        self.probe_shots, self.test_share = probe_shots, test_share
        given = {"train": train_list, "probe": probe_list, "test": test_list}
        lists = {role: Path(path).expanduser().absolute() for role, path in given.items() if path}
        self.reading = Reading(lists, label_column, path_column, class_level, train_part, test_part)

    def load(self) -> Splits:
        root, findings = find_root(self.root, "folder", _EXPECTED), Findings()
        found = read_collection(root, self.reading, findings)
        if found is None:
            raise nothing_usable(root, _EXPECTED)
        if found.train.labels is None and self.cut.ratio is not None:
            raise UserError(
                f"`data.imbalance_ratio` needs classes, and the images in {root} have no labels. "
                "Sort them into class folders, or leave the ratio out."
            )
        if found.train.labels is None and found.probe is not None and found.test is None:
            raise UserError("The probe's images have labels and no others do. Set `data.test_list` too.")
        if found.train.labels is not None and found.test is None:
            findings.origins["test"] = f"{self.test_share:.0%} of each class, held out"
        listed = f"/{path.name.partition('.')[0]}" if (path := self.reading.lists.get("train")) else ""
        return self._splits(f"folder:{self.name or root.resolve().name + listed}", found, findings, {})

    def _splits(self, name: str, found: Collection, findings: Findings, earlier: Names) -> Splits:
        """`earlier` names the images that an earlier draw gave the parts."""
        pool, probe, test, classes = found.train, found.probe, found.test, len(found.class_names)
        drawn: dict[str, Integers] = {}  # rows of `found.train`
        if test is None and pool.labels is not None:
            drawn["test"] = _rows_of(pool, earlier["test"]) if "test" in earlier else self._held(pool.labels)
            test, pool = pool.subset(drawn["test"]), pool.subset(np.setdiff1d(pool.rows, drawn["test"]))
            if probe is not None:
                probe = _without(probe, test)
        labels = np.zeros(len(pool), np.int64) if pool.labels is None else pool.labels
        rows, groups = self.cut.apply(labels, max(classes, 1))
        train, counts = pool.subset(rows), self.cut.long_tail(labels, classes)
        if "train" in earlier:
            train = found.train.subset(_rows_of(found.train, earlier["train"]))
        if "train" in earlier or len(train) < len(pool):
            drawn["train"] = train.rows
        probe = pool if probe is None else probe
        if probe.labels is None or test is None:
            splits = Splits(name, train.of_depth(self.bit_depth), None, None, [], {})
        else:
            if len(test) == 0 or len(probe) == 0:
                raise UserError(
                    "No image is left for the probe or the test. Restore some, or lower `test_share`."
                )
            if pool.labels is None:
                groups = groups_by_rank(counts := np.bincount(probe.labels, minlength=classes))
            probe = probe.subset(few_shot(probe.labels, self.probe_shots, self.cut.seed))
            train, probe, test = (part.of_depth(self.bit_depth) for part in (train, probe, test))
            splits = Splits(name, train, probe, test, found.class_names, groups, counts.tolist())
        again = Draw(partial(_names_at, found.train, drawn), partial(self._splits, name, found, findings))
        return replace(splits, findings=findings, draw=again if drawn else None)

    def _held(self, labels: Integers) -> Integers:
        """Each class gives its share to the test part: at least one image, but never its last."""
        counts = np.bincount(labels)
        wanted = np.maximum(1, np.round(counts * self.test_share).astype(np.int64))
        held = np.sort(draw(labels, np.minimum(wanted, counts - 1), [self.cut.seed, 2]))
        if len(held) == 0:
            raise UserError(
                "Every class has one image, so none can be held out for testing. Add images or a test "
                "part, or put all in one folder to train without labels."
            )
        return held


def _names(images: StreamedSet) -> list[str]:
    """Parquet rows are known by their content, so copies are numbered."""
    seen: Counter[str] = Counter()
    names = []
    for name in map(images.store.name, images.rows.tolist()):
        names.append(f"{name}#{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return names


def _names_at(images: StreamedSet, drawn: dict[str, Integers]) -> Names:
    names = _names(images)
    return {role: [names[row] for row in rows] for role, rows in drawn.items()}


def _rows_of(images: StreamedSet, names: list[str]) -> Integers:
    """In the order of `names`, without those that are gone."""
    rows = {name: row for row, name in enumerate(_names(images))}
    return np.array([rows[name] for name in names if name in rows], dtype=np.int64)


def _without(images: StreamedSet, others: StreamedSet) -> StreamedSet:
    taken = set(map(others.store.where, others.rows.tolist()))
    return images.subset(
        [place for place, row in enumerate(images.rows) if images.store.where(row) not in taken]
    )
