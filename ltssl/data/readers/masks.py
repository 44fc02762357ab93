"""Telling outlines and segmentations from the images that they belong to."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from ltssl.data.decode import BrokenImage, Picture

_MASK = r"masks?|seg|segmentations?|gt|ground ?truths?|labels?|annotations?|trimaps?|outlines?|mattes?"
_HINT = re.compile(_MASK.replace(" ?", ".?"), re.IGNORECASE)
_MASK_WORD = re.compile(rf"\b(?:{_MASK})\b")
_NUMBERED = re.compile(rf"\b(?:{_MASK}) [0-9]+$")  # the second mask of an image
_ENDING = re.compile(r"[_. -][A-Za-z]+$")
_IMAGE_WORD = re.compile(r"\b(?:images?|imgs?|inputs?|photos?|raw|rgb|originals?)\b")


def masks_among(root: Path, images: list[str]) -> set[str]:
    return _by_words(root, images) | _by_pixels(root, images)


def _by_words(root: Path, images: list[str]) -> set[str]:
    """A mask's path is that of another image, but for a word such as `mask` and one such as `images`."""
    marked = {
        path: text for path in images if _HINT.search(path) and _MASK_WORD.search(text := _worded(path))
    }
    if not marked:
        return set()
    # The word may also be in a folder that holds both, such as seg_train.
    fewest: dict[str, int] = {}
    for path in images:
        text = marked.get(path) or _worded(path)
        count = len(_MASK_WORD.findall(text))
        fewest[_rest(text)] = min(count, fewest.get(_rest(text), count))
    by_folder = defaultdict(list)
    for path, text in marked.items():
        count = len(_MASK_WORD.findall(text))
        if any(fewest.get(_rest(form), count) < count for form in (text, _NUMBERED.sub("", text))):
            folder, _, name = path.rpartition("/")
            by_folder[None if _MASK_WORD.search(_worded(name)) else folder].append(path)
    # Only the pixels show whether face_mask/ is a class beside face/.
    kept = (paths for folder, paths in by_folder.items() if folder is None or _is_flat(root / paths[0]))
    return set().union(*kept)


def _by_pixels(root: Path, images: list[str]) -> set[str]:
    """Flat images that bear the name of one that is not flat: beside it, or in a folder such as `masks`."""
    stems = [path.rpartition(".")[0] or path for path in images]
    beside = dict(zip(reversed(stems), reversed(images), strict=True))
    apart = {stem: stem.rpartition("/") for stem in stems if _HINT.search(stem)}
    apart = {stem: it for stem, it in apart.items() if _MASK_WORD.search(_worded(it[0] + ".x"))}
    named = {stem.rpartition("/")[2]: beside[stem] for stem in stems if apart and stem not in apart}
    kinds = defaultdict(list)
    for path, stem in zip(images, stems, strict=True):
        short = _ENDING.sub("", stem)
        if (other := beside[stem]) != path:  # only the extensions differ
            kinds[path[len(stem) :]].append((path, other))
            kinds[other[len(stem) :]].append((other, path))
        elif short != stem and short in beside:
            kinds[path[len(short) :]].append((path, beside[short]))
        elif stem in apart and (image := named.get(apart[stem][2]) or named.get(short.rpartition("/")[2])):
            kinds[apart[stem][0]].append((path, image))
    found = set[str]()
    for pairs in kinds.values():
        if all(
            _is_flat(root / mask) and not _is_flat(root / image)
            for mask, image in pairs[:: len(pairs) // 4 + 1]
        ):
            found.update(mask for mask, _ in pairs)
    return found


def _worded(path: str) -> str:
    text = re.sub(r"\.\w+$", "", path)
    return " ".join(re.findall(r"[0-9]+|[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*", text)).lower()


def _rest(text: str) -> str:
    return " ".join(_IMAGE_WORD.sub("", _MASK_WORD.sub("", text)).split())


def _is_flat(file: Path) -> bool:
    """Whether a few shades fill most of the image."""
    try:
        counts = np.sort(np.bincount(Picture(file.read_bytes()).pixels()[..., 1].ravel()))
    except (OSError, BrokenImage):
        return False
    return bool(counts[-8:].sum() > 0.8 * counts.sum())
