"""Dividing a user's images into splits that share no group and no copy."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ltssl.data.image_set import Integers
from ltssl.data.longtail import Cut, few_shot, groups_by_rank
from ltssl.data.samples import Samples
from ltssl.data.splits import Earlier, Findings, Splits
from ltssl.data.splitting import hold_out
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.errors import UserError, some
from ltssl.formats.old_images import names_from_root

Mask = NDArray[np.bool_]
_WITHOUT = "To train without labels, set `data.label_column=False`."


@dataclass
class Division:
    """`redraw` says how to have ltssl draw the test split in place of a stated one."""

    samples: Samples
    findings: Findings
    cut: Cut
    test_share: float
    probe_shots: int | str
    unlabelled: bool
    redraw: str
    earlier: Earlier = field(default_factory=Earlier)

    def splits(self, name: str) -> Splits:
        samples, names = self.samples, self.earlier.names
        labelled, split = samples.labels >= 0, samples.split
        pool, probe, held = np.isin(split, ["", "train"]), split == "probe", split == "test"
        if not pool.any():
            raise UserError(f"Every image is a test image. Add training images, or {self.redraw}.")
        own_probe = bool(probe.any())
        if own_probe and not labelled[probe].any():
            raise UserError("No image of `data.probe_list` has a label. Label some, or leave that key out.")
        probe = (probe if own_probe else pool) & labelled
        if not probe.any():
            return self._without_labels(name, pool, held)
        if len(np.unique(samples.labels[probe | (held & labelled)])) < 2:
            only = samples.class_names[samples.labels[probe][0]]
            raise UserError(f"Every labelled image is of the class {only}. Label another class. {_WITHOUT}")
        # A finished run cannot forget images. If it saw no labels, it may still be tested on them.
        seen = self._named(names["train"], pool | held) if "train" in names else None
        if drawn := not held.any():
            held = self._drawn(pool & labelled if labelled[pool].all() else probe)
            if not held.any() and "test" not in names:
                self.findings.ignored.append("the labels, since copies leave no class that can be tested")
                return self._without_labels(name, pool, held)
            pool, probe = (side & ~self._with(held) for side in (pool, probe))
        elif samples.images.groups is not None:
            pool &= labelled | (split == "train") | ~self._with(held)
            self._check_groups(pool | probe, held)
        if self.earlier.labelled and seen is not None and not self.earlier.literal:
            pool[seen] = True
        test = held & labelled
        if samples.images.groups is not None:
            test = self._without_copies(test, pool | probe)
        if not (test.any() and probe.any()):
            raise UserError("No image is left for the probe or the test. Restore some, or start a new run.")
        self._tell(pool, test, drawn, own_probe)
        return self._labelled(name, pool, probe, test, seen, own_probe, drawn)

    def _labelled(
        self,
        name: str,
        pool: Mask,
        probe: Mask,
        test: Mask,
        seen: Integers | None,
        own_probe: bool,
        drawn: bool,
    ) -> Splits:
        labels, classes = self.samples.labels, len(self.samples.class_names)
        bare = pool & (labels < 0)
        if bare.any() and not own_probe and (not self.unlabelled or self.cut.ratio is not None):
            why = "`data.imbalance_ratio`" if self.unlabelled else "`data.unlabelled`"
            self.findings.ignored.append(f"images without a label, because of {why} ({bare.sum():,})")
            pool, bare = pool & ~bare, bare & False
        if bare.any() and own_probe:
            train = self._subsampled(pool)
            groups = groups_by_rank(counts := np.bincount(labels[probe], minlength=classes))
        else:
            rows = np.flatnonzero(pool & ~bare)
            chosen, groups = self.cut.apply(labels[rows], classes)
            train, counts = rows[chosen], self.cut.long_tail(labels[rows], classes)
            train = np.sort(np.append(train, self._subsampled(bare))) if bare.any() else train
        train = train if seen is None else seen
        rows = np.flatnonzero(probe)
        shots, known = (
            rows[few_shot(labels[rows], self.probe_shots, self.cut.seed)],
            train[labels[train] >= 0],
        )
        whole = len(known) == len(train) and self.earlier.labelled
        if whole:  # by this, a run knows its images after a label has been corrected
            self.findings.counts["train_images"] = self._set(train, False).fingerprint()
        if len(known) < len(train):
            self.findings.counts["unlabelled"] = len(train) - len(known)
            self.findings.notes.append(
                f"Unlabelled, for pre-training only: {len(train) - len(known):,} images"
            )
        if saw := np.count_nonzero(test & self._with(train)):
            self.findings.counts["pretraining_saw"] = int(saw)
            self.findings.notes.append(f"Seen in pre-training, or of a group that was: {saw:,} test images")
        return Splits(
            name,
            self._set(train, whole),
            self._set(shots),
            self._set(np.flatnonzero(test)),
            self.samples.class_names,
            groups,
            counts.tolist(),
            self.findings,
            ("test", "train") if drawn else ("train",),
            labelled_train=None
            if whole or own_probe or not probe[known].any()
            else self._set(known[probe[known]]),
        )

    def _without_labels(self, name: str, pool: Mask, held: Mask) -> Splits:
        if held.any():
            self.findings.ignored.append(f"the test images ({held.sum():,}), because no others have labels")
        names = self.earlier.names
        train = self._named(names["train"], pool) if "train" in names else self._subsampled(pool)
        self.findings.origins["train"] = self._origins(pool)
        return Splits(name, self._set(train, False), None, None, [], {}, None, self.findings, ("train",))

    def _subsampled(self, side: Mask) -> Integers:
        if self.cut.ratio is not None:
            raise UserError(
                "`data.imbalance_ratio` needs classes, and the training images have no labels. Leave it out."
            )
        rows = np.flatnonzero(side)
        return rows[self.cut.apply(np.zeros(len(rows), np.int64), 1)[0]]

    def _drawn(self, choice: Mask) -> Mask:
        held, rows = np.zeros(len(choice), bool), np.flatnonzero(choice)
        if "test" in self.earlier.names:
            held[self._named(self.earlier.names["test"], choice)] = True
            return held
        labels, groups = self.samples.labels[rows], self.samples.images.subset(rows).groups
        held[rows] = hold_out(labels, groups, self.test_share, [self.cut.seed, 2])
        if held.any():
            return held
        if np.bincount(labels).max() == 1:
            raise UserError(f"Every class has one image, so none can be tested. Label more. {_WITHOUT}")
        if column := self.findings.counts.get("group_column"):
            raise UserError(
                f"No group of {column} can be held out for testing without taking a whole class with it. "
                "Label images of more groups. If they need not stay together, set `data.group_column=False`."
            )
        return held

    def _with(self, held: Mask | Integers) -> Mask:
        """The `held` images, and all others of their groups."""
        groups = self.samples.images.rows if (own := self.samples.images.groups) is None else own
        return np.isin(groups, groups[held])

    def _check_groups(self, side: Mask, held: Mask) -> None:
        groups = self.samples.groups
        if (cut := held & (groups >= 0) & np.isin(groups, groups[side])).any():
            first = np.flatnonzero(cut)[:1]
            pair = self.samples.images.subset(
                np.append(first, np.argmax(side & (groups == groups[first])))
            ).names()
            raise UserError(
                f"The stated split cuts through {len(np.unique(groups[cut])):,} groups of "
                f"{self.findings.counts['group_column']}, which inflates the accuracy: {pair[0]} is tested "
                f"and {pair[1]} trained on. To have ltssl draw the split, "
                f"{self.redraw}. To keep yours all the same, set `data.group_column=False`."
            )

    def _without_copies(self, test: Mask, side: Mask) -> Mask:
        copies = test & np.isin(self.samples.copies, self.samples.copies[side])
        if test.any() and (copies == test).all():
            raise UserError(
                f"All {test.sum():,} test images are copies of training images, so none can be scored. To "
                f"have ltssl draw the split, {self.redraw}."
            )
        if copies.any():
            self.findings.counts["test_copies"] = int(copies.sum())
            examples = some(self.samples.images.subset(np.flatnonzero(copies)[:4]).names(), 3)
            self.findings.notes.append(
                f"Not scored, because training has a copy: {copies.sum():,} test images ({examples})"
            )
        return test & ~copies

    def _tell(self, pool: Mask, test: Mask, drawn: bool, own_probe: bool) -> None:
        samples, findings = self.samples, self.findings
        held = f"{self.test_share:.0%} of each class, held out"
        findings.origins |= {"train": self._origins(pool), "test": held if drawn else self._origins(test)}
        findings.origins |= {"probe": self._origins(samples.split == "probe")} if own_probe else {}
        if count := np.count_nonzero(
            np.isin(samples.split, ["", "train", "test"]) & ~pool & (samples.labels < 0)
        ):
            findings.ignored.append(
                f"unlabelled images that are held out, or in a test image's group ({count:,})"
            )
        if len(absent := np.setdiff1d(np.arange(len(samples.class_names)), samples.labels[test])):
            findings.counts["untested"] = [samples.class_names[label] for label in absent]

    def _origins(self, side: Mask) -> str:
        return some(list(dict.fromkeys(self.samples.origins[side].tolist())), 2)

    def _named(self, names: list[str], among: Mask) -> Integers:
        """In the order of `names`, without those that are gone."""
        rows = np.flatnonzero(among)
        places = dict(zip(self.samples.images.subset(rows).names(), rows.tolist(), strict=True))
        names = names_from_root(names, list(places)) if self.earlier.literal else names
        return np.array([places[name] for name in names if name in places], dtype=np.int64)

    def _set(self, rows: Integers, labelled: bool = True) -> StreamedSet:
        images = self.samples.images.subset(rows)
        images.labels = self.samples.labels[rows] if labelled else None
        return images
