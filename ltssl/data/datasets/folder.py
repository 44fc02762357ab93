"""A user's own images."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from ltssl.arguments import Added
from ltssl.data.decode import FULL_DEPTH
from ltssl.data.image_set import Integers
from ltssl.data.layout import Layout
from ltssl.data.longtail import Cut, Profile, Ratio, Seed, Share, Shots, few_shot, groups_by_rank
from ltssl.data.manifest import USED, Manifest
from ltssl.data.readers.image_files import readable
from ltssl.data.readers.own_images import manifest_of
from ltssl.data.roots import find_root, nothing_usable
from ltssl.data.splits import Splits
from ltssl.data.splitter import Mask
from ltssl.errors import UserError, some
from ltssl.registry import DATASETS

_WITHOUT = "To train without labels, set `data.label_column=False`."
_EXPECTED = "class folders (alone, or in train/ with val/ or test/), loose images, or parquet files"
# A flag such as data.train_part=2019 arrives as a number.
Text = Annotated[str, BeforeValidator(lambda x: str(x) if type(x) is int else x), Field(min_length=1)]
Key = Text | Literal[False] | None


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
        label_column: Key | Annotated[list[Text], Field(min_length=2)] = None,
        train_list: Added[Key] = None,
        probe_list: Added[str | None] = None,
        test_list: Added[str | None] = None,
        path_column: Added[Text | None] = None,
        split_column: Added[Key] = None,
        group_column: Added[Key] = None,
        class_level: Added[int | None] = None,
        train_part: Added[Text | None] = None,
        test_part: Added[Key] = None,
        unlabelled: Added[bool] = True,  # False leaves images without a label out of pre-training
        bit_depth: Added[Annotated[int, Field(ge=8, le=FULL_DEPTH)] | None] = None,
        name: Added[Text | None] = None,  # what tables call the data
        exclude: Added[Key | list[Text]] = None,  # patterns of files to leave out, such as *_mask.png
        keep_labels: Added[bool | Text | list[Text]] = False,  # cells that are classes as written, or True
    ) -> None:
        if class_level == 0:
            raise UserError(
                "`data.class_level` cannot be 0. The outermost folder is 1, and the innermost -1."
            )
        self.root, self.name, self.bit_depth = root, name, bit_depth
        self.cut = Cut(imbalance_ratio, profile, subsample, split_seed)
        self.probe_shots, self.test_share, self.unlabelled = probe_shots, test_share, unlabelled
        given = {"train": train_list, "probe": probe_list, "test": test_list}
        lists = {role: Path(path).expanduser().absolute() for role, path in given.items() if path}
        columns = path_column, label_column, split_column, group_column
        parts = class_level, train_part, test_part
        patterns = [exclude] if isinstance(exclude, str) else [] if exclude is False else exclude
        kept = [keep_labels] if isinstance(keep_labels, str) else keep_labels
        self.layout = Layout(lists, train_list is not False, *columns, *parts, patterns, kept)

    def read(self, layout: Layout | None = None) -> Manifest:
        """Read every image's label, group and stated split. Nothing is drawn or asked yet."""
        root = find_root(self.root, "folder", _EXPECTED)
        if (manifest := manifest_of(root, layout or self.layout, self.bit_depth)) is None:
            raise nothing_usable(root, _EXPECTED)
        return manifest

    def load(self, manifest: Manifest | None = None) -> Splits:
        manifest = manifest or self.read()
        manifest.findings.ask()
        manifest = manifest.divided(self.test_share, self.cut.seed)
        rows, labelled = manifest.rows, manifest.labels >= 0
        pool, test = rows["split"].isin(["train", "validation"]).to_numpy(), rows["split"] == "test"
        if not (pool.any() or rows["trained"].any()):
            raise UserError("No image is left to train on. Add some, or name them with `data.train_part`.")
        unused, beside = rows["split"] == "unused", np.isin(manifest.groups, manifest.groups[test])
        left_out = {
            "images of a test image's group": unused & beside,
            "images in no split": unused & ~beside,
            "test images without a label": test & ~labelled,
        }
        for what, mask in left_out.items():
            manifest.findings.ignore(what, rows["path"][mask].tolist())
        probe = rows["split"].isin(USED).to_numpy() & labelled
        if "probe" in self.layout.lists:
            probe = probe & rows["probe"].to_numpy()
        test = test.to_numpy() & labelled
        if self._can_be_tested(manifest, probe, test):
            return self._labelled(manifest, pool, probe, test)
        manifest.findings.origins["train"] = _origins(manifest, pool)
        train = _trained(manifest) if rows["trained"].any() else self._subsampled(pool)
        unlabelled = manifest.subset(train, labelled=False)
        return Splits(self._name(), unlabelled, None, None, [], {}, None, manifest.findings, manifest.table())

    def _name(self) -> str:
        listed = f"/{path.name.partition('.')[0]}" if (path := self.layout.lists.get("train")) else ""
        root = find_root(self.root, "folder", _EXPECTED)
        return f"folder:{self.name or readable(root.resolve().name + listed)}"

    def _can_be_tested(self, manifest: Manifest, probe: Mask, test: Mask) -> bool:
        """Say whether the labels allow a score. Raise an error where the user surely expects one."""
        labels, findings = manifest.labels, manifest.findings
        if not probe.any():
            if self.layout.label_column is not False and (
                self.layout.lists.keys() - {"train"} or self.layout.test_part
            ):
                raise UserError(
                    "No image to learn the classes from has a label. List some as `data.probe_list`."
                )
            findings.ignore("test images, since no others have labels", manifest.rows["path"][test].tolist())
            return False
        if len(np.unique(labels[probe | test])) < 2:
            raise UserError(
                f"Every labelled image is of the class {manifest.class_names[labels[probe][0]]}. Label "
                f"another class, or list a label such as -1 under `data.keep_labels`. {_WITHOUT}"
            )
        if test.any():
            return True
        if manifest.closed:
            raise UserError("No image is left for the test. Restore some, or start a new run.")
        if np.bincount(labels[probe]).max() == 1:
            raise UserError(f"Every class has one image, so none can be tested. Label more. {_WITHOUT}")
        if column := findings.counts.get("group_column"):
            raise UserError(
                f"No group of {column} can be held out for testing without taking a whole class with it. "
                "Label images of more groups. If they need not stay together, set `data.group_column=False`."
            )
        findings.ignored.append("the labels, since copies or the manifest leave no class that can be tested")
        return False

    def _labelled(self, manifest: Manifest, pool: Mask, probe: Mask, test: Mask) -> Splits:
        labels, findings, own_probe = manifest.labels, manifest.findings, "probe" in self.layout.lists
        classes, bare = len(manifest.class_names), pool & (labels < 0)
        if not own_probe and (not self.unlabelled or self.cut.ratio is not None):
            why = "`data.imbalance_ratio`" if self.unlabelled else "`data.unlabelled`"
            findings.ignore(f"images without a label, because of {why}", manifest.rows["path"][bare].tolist())
            pool, bare = pool & ~bare, np.zeros_like(bare)
        if bare.any() and own_probe:
            train, counts = self._subsampled(pool), np.bincount(labels[probe], minlength=classes)
            groups = groups_by_rank(counts)
        else:
            rows = np.flatnonzero(pool & ~bare)
            kept, groups = self.cut.apply(labels[rows], classes)
            train, counts = rows[kept], self.cut.long_tail(labels[rows], classes)
            train = np.sort(np.append(train, self._subsampled(bare))) if bare.any() else train
        if manifest.rows["trained"].any():
            train = _trained(manifest)
        rows, known = np.flatnonzero(probe), train[probe[train]]
        shots, whole = (
            rows[few_shot(labels[rows], self.probe_shots, self.cut.seed)],
            bool((labels[train] >= 0).all()),
        )
        _count(manifest, train, probe, test)
        sides = {"train": pool, "test": test} | ({"probe": probe} if own_probe else {})
        findings.origins |= {role: _origins(manifest, side) for role, side in sides.items()}
        return Splits(
            self._name(),
            manifest.subset(train, whole),
            manifest.subset(shots),
            manifest.subset(np.flatnonzero(test)),
            manifest.class_names,
            groups,
            counts.tolist(),
            findings,
            manifest.table(),
            labelled_train=None if whole or own_probe or not len(known) else manifest.subset(known),
        )

    def _subsampled(self, side: Mask) -> Integers:
        if self.cut.ratio is not None:
            raise UserError(
                "`data.imbalance_ratio` needs classes, and the training images have no labels. Leave it out."
            )
        rows = np.flatnonzero(side)
        return rows[self.cut.apply(np.zeros(len(rows), np.int64), 1)[0]]


def _trained(manifest: Manifest) -> Integers:
    """Return the images that a stored run trains on, in its order."""
    places = manifest.rows["trained"]
    return places[places > 0].sort_values().index.to_numpy(np.int64)


def _origins(manifest: Manifest, side: Mask) -> str:
    return some(manifest.rows["origin"][side].unique().tolist(), 2)


def _count(manifest: Manifest, train: Integers, probe: Mask, test: Mask) -> None:
    """Note what a record keeps of the reading, and what the user should know of it."""
    labels, names, findings = manifest.labels, manifest.class_names, manifest.findings
    chosen, fair = (
        probe & manifest.rows["chosen"].to_numpy(),
        (probe | test) & ~manifest.rows["chosen"].to_numpy(),
    )
    counts = {
        "unlabelled": int((labels[train] < 0).sum()),
        "pretraining_saw": int((test & np.isin(manifest.groups, manifest.groups[train])).sum()),
        "untested": [names[label] for label in np.setdiff1d(np.arange(len(names)), labels[test])],
        "test_of_unseen_classes": int((test & ~np.isin(labels, labels[probe])).sum()),
        "chosen": int(chosen.sum()),
        "chance_counts": np.bincount(labels[fair], minlength=len(names)).tolist() if chosen.any() else None,
    }
    findings.counts |= {key: value for key, value in counts.items() if value}
    if counts["unlabelled"]:
        findings.notes.append(f"Unlabelled, for pre-training only: {counts['unlabelled']:,} images")
    else:  # by this, a run knows its images after a label has been corrected
        findings.counts["train_images"] = manifest.subset(train, labelled=False).fingerprint()
    if saw := counts["pretraining_saw"]:
        findings.notes.append(f"Seen in pre-training, or of a group that was: {saw:,} test images")
    known = pd.DataFrame({"digest": manifest.rows["digest"], "label": labels})[labels >= 0].drop_duplicates()
    if len(torn := known[known["digest"].duplicated(keep=False)].sort_values("digest", kind="stable")):
        first, second = manifest.rows["path"][torn.index[:2]]
        findings.notes.append(
            f"Copies with different labels: {len(torn):,} images, such as {first} and {second}"
        )
