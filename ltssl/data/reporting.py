"""Telling the user what a loaded data set holds: for `check-data`, and in the log before the first step."""

from dataclasses import dataclass

import numpy as np

from ltssl.data.image_set import ArraySet, ImageSet, Integers
from ltssl.data.splits import Splits
from ltssl.data.streaming.streamed_set import Size, StreamedSet
from ltssl.errors import some
from ltssl.ops.squares import Square

_NOTABLE = 0.01  # of the test images. Published sets such as CIFAR hold a few copies
_ELONGATED = 0.05  # the share of images that a crop may halve without a warning
_SAMPLE = 100  # images that tell this share


@dataclass(frozen=True)
class Report:
    """`unreadable` has one line, `where: why`, for each image that cannot be decoded."""

    text: str
    unreadable: list[str]


def report(splits: Splits, workers: int = 0, square: Square | None = None) -> Report:
    """Count the images and classes, and decode every image once. `square` is that of the config."""
    parts = {role: part for role, part in _all_parts(splits).items() if part is not None}
    distinct = {part.fingerprint(): part for part in parts.values()}
    found = {mark: _inspect(part, workers) for mark, part in distinct.items()}
    unreadable = list(dict.fromkeys(line for problems, _ in found.values() for line in problems.values()))
    lines, warnings = overview(splits, square, thorough=True)
    for role in ("train", "test"):
        if role in parts and (sizes := found[parts[role].fingerprint()][1]):
            lines += _size_lines(role, np.array(sizes))
    lines = [f"Data set: {splits.name}", *lines, *(f"Warning: {warning}" for warning in warnings)]
    lines += [f"Unreadable images: {len(unreadable):,}", *(f"  {line}" for line in unreadable)]
    return Report("\n".join(lines), unreadable)


def _inspect(images: ImageSet, workers: int) -> tuple[dict[int, str], list[Size]]:
    if isinstance(images, StreamedSet):
        return images.inspect(workers)
    if isinstance(images, ArraySet):
        return {}, [(images.images.shape[3], images.images.shape[2])]
    return images.unreadable(workers), []


def _size_lines(role: str, sizes: Integers) -> list[str]:
    """Describe the `sizes`, which have a row of width and height for each image."""
    width, height = np.median(sizes, 0).round().astype(int)
    if (sizes == sizes[0]).all():
        return [f"{role.capitalize()} sizes: all {width} x {height} px"]
    longer, aspect = sizes.max(1), sizes[:, 0] / sizes[:, 1]
    wide, tall = (aspect > 3 / 2).mean(), (aspect < 2 / 3).mean()
    return [
        f"{role.capitalize()} sizes: median {width} x {height} px; the longer side has {longer.min():,} to "
        f"{longer.max():,}",
        f"{role.capitalize()} shapes: {wide:.0%} wide and {tall:.0%} tall (beyond 3:2); the most elongated "
        f"is {(longer / sizes.min(1)).max():.1f}:1",
    ]


def _lost_to_the_crop(images: ImageSet) -> list[str]:
    sample = images.subset(np.linspace(0, len(images) - 1, min(len(images), _SAMPLE), dtype=np.int64))
    halved = sum(min(size) * 224 / 256 < max(size) / 2 for size in _inspect(sample, 0)[1])
    if halved <= _ELONGATED * len(sample):
        return []
    return [
        f"A centre crop cuts over half the length from about {halved / len(sample):.0%} of the images. To "
        "keep them whole, set augment.square=squash or augment.square=pad for a model or a new run."
    ]


def _all_parts(splits: Splits) -> dict[str, ImageSet | None]:
    return splits.parts | {"validation": splits.validation, "pool": splits.pool() if splits.pool else None}


def overview(
    splits: Splits, square: Square | None = None, thorough: bool = False
) -> tuple[list[str], list[str]]:
    """Return the lines and warnings of `report`. Unless `thorough`, listed files are compared by name."""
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
    lines += [*splits.findings.notes, *(f"Ignored: {what}" for what in splits.findings.ignored)]
    if square == "crop" and splits.manifest is not None:
        warnings += _lost_to_the_crop(splits.train)
    if splits.test is None:
        return lines, warnings
    names, keys, reported = splits.test.names(), _keys(splits.test, thorough), set[int]()
    for what, part in (("training", splits.train), ("probe", splits.probe), ("pool", parts["pool"])):
        known = set() if part is None else set(_keys(part, thorough))
        if copies := [row for row, key in enumerate(keys) if key in known and row not in reported]:
            reported.update(copies)
            text = f"{len(copies):,} of the {len(keys):,} test images are also {what} images"
            if splits.test.resident and len(copies) < _NOTABLE * len(keys):
                lines.append(f"Overlap: {text}")
            else:
                warnings.append(
                    f"{text}, which can inflate the accuracy: {some([names[r] for r in copies], 3)}"
                )
    return lines, warnings


def _keys(images: ImageSet, thorough: bool) -> list[bytes]:
    if isinstance(images, StreamedSet) and not thorough:
        return list(images.store.keys(images.rows))
    return images.digests()


def _class_lines(splits: Splits) -> list[str]:
    what = "training" if splits.train.labels is not None else "labelled"
    counts = np.array(splits.class_counts)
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
