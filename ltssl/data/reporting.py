"""Telling the user what a loaded data set holds: for `check-data`, and in the log before the first step."""

from dataclasses import dataclass

import numpy as np

from ltssl.data.image_set import ImageSet
from ltssl.data.overlap import QUICK, overlap
from ltssl.data.splits import Splits
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.errors import some

_SAMPLE = 16  # images whose bit depth a run looks at
_NOTABLE = 0.01  # of the test images. Published sets such as CIFAR hold a few copies


@dataclass(frozen=True)
class Report:
    """`unreadable` has one line, `where: why`, for each image that cannot be decoded."""

    text: str
    unreadable: list[str]


def report(splits: Splits, workers: int = 0) -> Report:
    """Count the images and classes, and decode every image once."""
    parts = [part for part in _all_parts(splits).values() if part is not None and not part.resident]
    unreadable: list[str] = []
    peaks: list[int] = []
    for part in {part.fingerprint(): part for part in parts}.values():
        found = part.inspect(workers) if isinstance(part, StreamedSet) else (part.unreadable(workers), [])
        unreadable, peaks = list(dict.fromkeys([*unreadable, *found[0].values()])), peaks + found[1]
    lines, warnings = _told(splits, peaks, thorough=True)
    lines = [f"Data set: {splits.name}", *lines, *(f"Warning: {warning}" for warning in warnings)]
    lines += [f"Unreadable images: {len(unreadable):,}", *(f"  {line}" for line in unreadable)]
    return Report("\n".join(lines), unreadable)


def overview(splits: Splits) -> tuple[list[str], list[str]]:
    """The lines and the warnings of `report`, as far as they need only a few images to be read."""
    train, peaks = splits.train, []
    if isinstance(train, StreamedSet):
        sample = np.unique(np.linspace(0, len(train) - 1, _SAMPLE).astype(np.int64))
        peaks = train.subset(sample).inspect(workers=0)[1]
    return _told(splits, peaks, thorough=False)


def _all_parts(splits: Splits) -> dict[str, ImageSet | None]:
    return splits.parts | {"validation": splits.validation, "pool": splits.pool() if splits.pool else None}


def _told(splits: Splits, peaks: list[int], thorough: bool) -> tuple[list[str], list[str]]:
    parts, origins, warnings = _all_parts(splits), splits.findings.origins, list(splits.findings.warnings)
    lines = [
        f"{role.capitalize()}: {len(part):,} images" + (f" ({origins[role]})" if role in origins else "")
        for role, part in parts.items()
        if part is not None
    ]
    if splits.class_names:
        lines += _class_lines(splits)
    else:
        lines.append("The images have no labels: they serve to pre-train and export, with no probe or test.")
    lines += [f"Ignored: {what}" for what in splits.findings.ignored]
    reported: set[str] = set()
    for what, part in (
        ("training", splits.train),
        ("probe", splits.probe),
        ("pool", parts["pool"]),
    ):
        if splits.test is None or part is None or (what == "probe" and _same_rows(part, splits.train)):
            continue
        if copies := [copy for copy in overlap(splits.test, part, thorough) if copy not in reported]:
            reported.update(copies)
            text = f"{len(copies):,} of the {len(splits.test):,} test images are also {what} images"
            if not (thorough or splits.test.resident) and len(splits.test) > QUICK // 2:
                text = f"At least {text}"
            if splits.test.resident and len(copies) < _NOTABLE * len(splits.test):
                lines.append(f"Overlap: {text}")
            else:
                warnings.append(f"{text}, which can inflate the accuracy: {some(copies, 3)}")
    if peaks and (bits := max(8, max(peaks).bit_length())) < getattr(splits.train, "bit_depth", 16) - 1:
        warnings.append(
            f"The 16-bit images{'' if thorough else ' that were sampled'} hold values up to {max(peaks):,} "
            f"only, so they decode dark or nearly black. For a `folder`, set `data.bit_depth` to the depth "
            f"that they were taken with, which is at least {bits}."
        )
    return lines, warnings


def _same_rows(first: ImageSet, second: ImageSet) -> bool:
    if isinstance(first, StreamedSet) and isinstance(second, StreamedSet):
        return first.store is second.store and len(first) == len(second) == len(
            np.union1d(first.rows, second.rows)
        )
    return first is second


def _class_lines(splits: Splits) -> list[str]:
    what, labelled = (
        ("training", splits.train) if splits.train.labels is not None else ("probe", splits.probe)
    )
    counts = np.bincount(getattr(labelled, "labels", []), minlength=len(splits.class_names))
    most, least = counts.max(), counts[counts > 0].min()
    largest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    named = [f"{splits.class_names[c]} ({counts[c]:,})" for c in largest]
    lines = [
        f"Classes: {len(counts):,}, with {most:,} down to {least:,} {what} images",
        f"Class names: {', '.join(named if len(named) <= 8 else [*named[:4], '...', *named[-3:]])}",
        f"Imbalance ratio: {round(most / least, 1):,g}",
    ]
    for name, classes in splits.groups.items():
        size = f"{len(classes):,} {'class' if len(classes) == 1 else 'classes'}"
        lines.append(
            f"{name.capitalize()}: " + (f"{size}, {counts[classes].sum():,} images" if classes else "none")
        )
    for role, part in splits.parts.items():
        if part is not None and part.labels is not None:
            absent = [splits.class_names[c] for c in np.setdiff1d(np.arange(len(counts)), part.labels)]
            if absent:
                lines.append(f"Classes with no {role} image: {len(absent):,} ({some(absent, 10)})")
    return lines
