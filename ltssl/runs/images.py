"""The images of a stored run. Only its training images bind it, so the others may be repaired or removed."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from ltssl.data import Splits
from ltssl.data.decode import FULL_DEPTH
from ltssl.data.loading import load_splits
from ltssl.data.splits import Earlier
from ltssl.errors import UserError
from ltssl.formats import old_images
from ltssl.logs import log
from ltssl.runs.folder import RunFolder

Load = Callable[[Mapping[str, Any]], Splits]


def images_of_run(
    section: Mapping[str, Any], stored: Mapping[str, Any] | None, folder: RunFolder, load: Load
) -> Splits:
    """The data of `section`, with the images of a `stored` checkpoint or record if they are still there."""
    if stored is None:
        return load(section)
    extras = {"pool": stored.get("pool"), "validation": stored["data"].get("validation")}
    prints = stored["data"]["fingerprints"] | {key: it["fingerprint"] for key, it in extras.items() if it}
    if section["type"] != "folder":
        return load(section).as_stored(prints)
    section = {**section, "bit_depth": section.get("bit_depth") or bit_depth_of(stored["data"]) or FULL_DEPTH}
    found = []  # each reading that gives the training images
    for place, reading in enumerate(_readings(section, stored, folder, load)):
        with suppress(UserError):
            splits = reading().as_stored(prints)
            if trained_on(stored, splits.train.fingerprint()):
                same = (splits.test and splits.test.fingerprint()) == prints["test"]
                if same and splits.pool and "pool" in prints:
                    same = splits.pool().fingerprint() == prints["pool"]
                relabelled = splits.train.fingerprint() != prints["train"]
                found.append(((relabelled, not same), place, splits))
                if same and not relabelled:
                    break
    if not found:
        return load(section)
    _, place, splits = min(found, key=lambda it: it[:2])
    if place:
        log.warning(
            "A new run would read this folder differently. This one keeps the images that it began with."
        )
    return splits


def trained_on(stored: Mapping[str, Any], fingerprint: str) -> bool:
    """Whether these are the training images of a `stored` run. Their labels count only if it used them."""
    data = stored["data"]
    bare = None if stored.get("uses_labels", True) else data.get("reading", {}).get("train_images")
    return fingerprint in (data["fingerprints"]["train"], bare)


def bit_depth_of(data: Mapping[str, Any]) -> int | None:
    """How the 16-bit files of a described data set were read. None if it is not known to have any."""
    if found := re.search(r"(\d+)-bit values", data["decode"]):
        return int(found[1])
    return FULL_DEPTH if data.get("reading", {}).get("deep_images") else None


def _readings(
    section: Mapping[str, Any], stored: Mapping[str, Any], folder: RunFolder, load: Load
) -> Iterator[Callable[[], Splits]]:
    yield partial(load, section)
    names = folder.read_held_out()
    for older in old_images.readings(section, stored):
        yield partial(load_splits, older, Earlier(names, literal=True))
    for labelled in (False, True) if names else ():
        yield partial(load_splits, section, Earlier(names, labelled))
