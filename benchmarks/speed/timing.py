"""One way to time each side of a comparison. It does not import ltssl, whose libraries take memory."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from typing import Any

import torch


def clock(device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.time()


def fastest(
    sides: dict[Any, Callable[[], Any]], rounds: int, now: Callable[[], float] = time.perf_counter
) -> tuple[dict[Any, float], dict[Any, Any]]:
    """Let the sides take turns. Return the seconds of each one's fastest round, and its last result."""
    seconds, results = {name: list[float]() for name in sides}, {}
    for name, side in [*sides.items()] * rounds:
        started = now()
        results[name] = side()
        seconds[name].append(now() - started)
    return {name: min(each) for name, each in seconds.items()}, results


def timed(steps: Generator[None, None, None], case: dict[str, Any], device: torch.device) -> dict[str, Any]:
    """Seconds to start, for the first step and for a later one, and the peak memory of this process."""
    times, on_gpu = [case["started"]], device.type == "cuda"
    with closing(steps):
        for count in (1, 1, case["warm"], case["steps"]):
            for _ in range(count):
                next(steps)
            times.append(clock(device))
            if len(times) == 3 and on_gpu:  # autotuners take as much as is free
                torch.cuda.empty_cache()
                torch.cuda.reset_peak_memory_stats()
    # Not `ru_maxrss`, which starts at the peak of the parent process.
    in_ram = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return {
        "start": times[1] - times[0],
        "first": times[2] - times[1],
        "step": (times[4] - times[3]) / case["steps"],
        "bytes": torch.cuda.max_memory_reserved() if on_gpu else in_ram,
    }
