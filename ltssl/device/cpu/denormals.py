"""Treating denormal numbers as zero, because some processors multiply them many times more slowly."""

import operator
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch


@contextmanager
def without_denormals(device: torch.device) -> Iterator[Callable[..., Any]]:
    """Yields `run(function, *arguments)`, which flushes denormals if `device` is the CPU.

    The setting belongs to a thread, and OpenMP's workers copy it only when they start. A new thread gets
    new workers, so all of them flush, and the caller's arithmetic stays as it was.
    """
    if device.type != "cpu":
        yield operator.call
        return
    with ThreadPoolExecutor(1, initializer=torch.set_flush_denormal, initargs=(True,)) as thread:
        yield lambda function, *arguments: thread.submit(function, *arguments).result()
