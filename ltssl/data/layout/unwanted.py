"""Image files that are no samples: masks, which a pattern leaves out, and ltssl's own plots."""

import posixpath
import re
import warnings
from collections import Counter, defaultdict
from fnmatch import filter as matching
from pathlib import Path

import numpy as np

from ltssl.data.decode import BrokenImage, Picture
from ltssl.data.layout.words import MASKS
from ltssl.files import is_foreign
from ltssl.formats.figures import is_figure

_MASK_WORD = re.compile(rf"(?i)(?<![a-z])(?:{MASKS})s?(?![a-z])")


def mask_question(root: Path, images: list[str], others: list[str]) -> list[str]:
    """Suggest a pattern for `data.exclude`, if one matches only images of a few shades."""
    words = sorted(set(_MASK_WORD.findall("\n".join(images))))
    patterns = [form.format(word) for word in words for form in ("*{}*", "*{}/*", "*{}.*")]
    stems = Counter(name.rpartition(".")[0] for name in images)
    if len(stems) < len(images):  # such as 1.png beside 1.jpg
        patterns += sorted(
            {f"*.{it.rpartition('.')[2]}" for it in images if stems[it.rpartition(".")[0]] > 1}
        )
    for pattern in patterns:
        found = matching(images, pattern)
        sample = [*found[:2], *found[:: len(found) // 5 + 1]]
        apart = 0 < len(found) < len(images) and not matching(others, pattern)
        if apart and all(_is_flat(root / name) for name in sample):
            return [
                f"{len(found):,} images look like masks, such as {found[0]}. To leave them out, set "
                f"`data.exclude={pattern}`, in quotes in a shell. To keep them, set `data.exclude=False`."
            ]
    return []


def _is_flat(file: Path) -> bool:
    """Say whether a few shades fill most of the image."""
    try:
        counts = np.sort(np.bincount(Picture(file.read_bytes()).pixels()[..., 1].ravel()))
    except (OSError, BrokenImage):
        return False
    return bool(counts[-8:].sum() > 0.9 * counts.sum())


def own_plots(root: Path, images: list[str]) -> set[str]:
    """Return the images of each folder that holds only plots. Any other folder costs one file's header."""
    folders = defaultdict(list)
    for name in images:
        folders[posixpath.dirname(name)].append(name)

    def is_plot(path: Path) -> bool:
        return path.is_file() and path.stat().st_size > 0 and not is_foreign(path, is_figure)

    with warnings.catch_warnings(action="ignore"):  # Pillow's, about damaged metadata
        own = [names for names in folders.values() if all(is_plot(root / name) for name in names)]
    return {name for names in own for name in names}
