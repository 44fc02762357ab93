"""The software and hardware that a record names. Nothing here identifies a machine or a person."""

import os
import platform
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from ltssl.device.placement import Placement
from ltssl.ops import world_size

_LIBRARIES = ("ltssl", "torch", "torchvision", "timm", "mmengine", "numpy", "scikit-learn", "pillow")


def environment(placement: Placement) -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for name in (*_LIBRARIES, "faiss-cpu", "faiss-gpu"):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return {
        "commit": _commit() or os.environ.get("LTSSL_COMMIT") or None,
        "versions": versions,
        "hardware": hardware(placement.device),
        "precision": placement.precision,
    }


def continued(before: dict[str, Any], now: dict[str, Any], epochs: int, seconds: float) -> dict[str, Any]:
    """The environment of a run that goes on `now`, after `epochs` that took `seconds` under `before`."""
    stages = before.get("stages") or [before | {"after_epoch": 0, "after_seconds": 0.0}]
    if now.items() <= stages[-1].items():
        return before
    stages = [*stages, now | {"after_epoch": epochs, "after_seconds": seconds}]
    used = {key: dict.fromkeys(stage[key] for stage in stages) for key in ("hardware", "precision")}
    return now | {key: " + ".join(names) for key, names in used.items()} | {"stages": stages}


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{world_size()} x {torch.cuda.get_device_name(device)}"
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    threads = torch.get_num_threads() * world_size()
    return f"{names[0] if names else platform.machine()}, {threads} thread{'s' if threads > 1 else ''}"


@cache
def _commit() -> str | None:
    """The checkout's commit, with `-dirty` if tracked files differ. None for an installed wheel."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return None
    command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
