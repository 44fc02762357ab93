"""The images of a stored run. Only its training images bind it, so the others may be repaired or removed."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from ltssl.data import Splits
from ltssl.errors import UserError
from ltssl.logs import log
from ltssl.runs.folder import RunFolder

Load = Callable[[Mapping[str, Any]], Splits]

# How release 1a990d0 read the layouts that are now read differently.
_AS_RELEASED = (
    {"class_level": 1},
    {"class_level": 1, "test_part": False},
    {"class_level": 1, "train_part": "."},
    {"test_part": False},
    {"train_part": "*", "test_part": False},
)


def images_of_run(
    section: Mapping[str, Any], stored: Mapping[str, Any] | None, folder: RunFolder, load: Load
) -> Splits:
    """The data of `section`, with a run's training images if they can still be found.

    `stored` is that run's checkpoint or record, of which `data` and `pool` are read.
    """
    if stored is None:
        return load(section)
    extras = {"pool": stored.get("pool"), "validation": stored["data"].get("validation")}
    prints = stored["data"]["fingerprints"] | {key: it["fingerprint"] for key, it in extras.items() if it}
    for changes, splits in _readings(section, folder, load):
        if (splits := splits.as_stored(prints)).train.fingerprint() == prints["train"]:
            if keys := " ".join(f"data.{key}={value}" for key, value in changes.items()):
                log.warning(f"A new run would read this folder differently. This one goes on as with {keys}")
            return splits
    return load(section)


def _readings(section: Mapping[str, Any], folder: RunFolder, load: Load) -> Iterator[tuple[Any, Splits]]:
    older = [keys for keys in _AS_RELEASED if all(section.get(key) is None for key in keys)]
    for changes in [{}, *older] if section["type"] == "folder" else [{}]:
        try:
            splits = load({**section, **changes})
        except UserError:
            continue
        yield changes, splits
        if splits.draw and (earlier := folder.read_held_out()):
            with suppress(UserError):
                yield changes, splits.draw.again(earlier)
