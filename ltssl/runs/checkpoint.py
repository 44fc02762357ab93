"""The checkpoint file: tensors and plain values only. See docs/reference/formats.md."""

from pathlib import Path
from typing import Any, cast

from ltssl.config.shared import shared
from ltssl.errors import UserError
from ltssl.formats import differences
from ltssl.formats.nested import UNSET
from ltssl.nets.tensor_files import read_tensors, write_tensors
from ltssl.runs.images import binding_keys
from ltssl.runs.run import Training, identity

FORMAT, VERSION = "ltssl-checkpoint", 2
BACKBONE = "method.backbone"  # where the evaluated network lies in `state_dict`, unless `evaluated` says

_COMPONENTS = ("method.", "plugins.", "backbone.", "data.")
_ADDED = (
    " If you gave your class a new argument whose default keeps the old results, annotate it like "
    "`margin: ltssl.Added[float] = 0.0`."
)

Checkpoint = dict[str, Any]


def write_checkpoint(content: Checkpoint, path: Path) -> None:
    """A failed write leaves the earlier file as it was."""
    # Version 2 only adds `evaluated`. A release that does not know it would score the wrong network.
    write_tensors({"format": FORMAT, "version": 2 if "evaluated" in content else 1, **content}, path)


def read_checkpoint(path: Path) -> Checkpoint:
    content = read_tensors(path)
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise UserError(
            f"{path} is not a checkpoint of ltssl. To evaluate it, name the file and pass --config."
        )
    if content["version"] > VERSION:
        raise UserError(
            f"{path} has format version {content['version']}, and this release reads up to {VERSION}. "
            "Upgrade ltssl."
        )
    return content


def training_of(checkpoint: Checkpoint) -> Training:
    tensors = ("state_dict", "optimizer")
    return cast(Training, {key: value for key, value in checkpoint.items() if key not in tensors})


def check_resumable(saved: Checkpoint, wanted: Checkpoint, path: Path) -> None:
    """Refuse to go on with another recipe, other training images or other code than the run began with."""
    if lines := differences(_binding(saved), _binding(wanted)):
        listing = "\n  ".join(lines)
        grown = any(line.startswith(_COMPONENTS) and f": {UNSET} != " in line for line in lines)
        raise UserError(
            f"Cannot resume {path}: the saved run and this one differ.\n  {listing}\n"
            "Repeat the first command's settings, or start again in another --work-dir." + _ADDED * grown
        )


def _binding(checkpoint: Checkpoint) -> dict[str, Any]:
    config = identity(shared(checkpoint["shared_config"]))
    images = {"train": checkpoint["data"]["fingerprints"]["train"], "pool": checkpoint.get("pool")}
    return config | {
        "data": binding_keys(config["data"]),
        "revisions": checkpoint["revisions"],
        "images": images,
    }
