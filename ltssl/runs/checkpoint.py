"""The checkpoint file: tensors and plain values only. See docs/reference/formats.md."""

from pathlib import Path
from typing import Any, cast

from ltssl.config.shared import shared
from ltssl.errors import UserError
from ltssl.formats import differences
from ltssl.formats.checkpoint import Checkpoint
from ltssl.formats.nested import UNSET
from ltssl.runs.images import binding_keys
from ltssl.runs.run import Training, identity

_COMPONENTS = ("method.", "plugins.", "backbone.", "data.")
_ADDED = (
    " If you gave your class a new argument whose default keeps the old results, annotate it like "
    "`margin: ltssl.Added[float] = 0.0`."
)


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
