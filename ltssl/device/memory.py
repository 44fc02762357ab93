"""How much memory this process has used on a device, and how much it could."""

from contextlib import suppress
from pathlib import Path

import torch

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def reset_peak(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    else:
        with suppress(OSError):  # where /proc is read-only, the peak is that of the whole process
            Path("/proc/self/clear_refs").write_text("5")


def peak(device: torch.device) -> int:
    """The most bytes in use since `reset_peak`."""
    return torch.cuda.max_memory_reserved(device) if device.type == "cuda" else _read("self/status", "VmHWM")


def capacity(device: torch.device) -> int:
    """The bytes that this process holds, and those that it could still get."""
    if device.type == "cuda":
        return torch.cuda.memory_reserved(device) + torch.cuda.mem_get_info(device)[0]
    limits = [Path(path).read_text().strip() for path in _CONTAINER_LIMITS if Path(path).exists()]
    room = _read("self/status", "VmRSS") + _read("meminfo", "MemAvailable")
    return min([room, *(int(limit) for limit in limits if limit.isdecimal())])


def _read(file: str, field: str) -> int:
    return int(Path("/proc", file).read_text().partition(f"{field}:")[2].split()[0]) * 1024
