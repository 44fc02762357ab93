"""Worker processes that outlive an epoch and leave Ctrl-C and SIGTERM to the main process."""

import ctypes
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.util import Finalize
from typing import Any, Generic, TypeVar

import torch
from torch.utils.data import DataLoader, Dataset

from ltssl.errors import UserError

Task = TypeVar("Task")
Result = TypeVar("Result")

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}


class Workers(Generic[Task, Result]):
    """Runs `job` on tasks in `count` processes, or in this one when `count` is 0."""

    def __init__(self, job: Callable[[Task], Result], count: int, pin_memory: bool = False) -> None:
        self._tasks: list[Task] = []
        self._results: Iterator[Result | UserError] = iter(())
        self._turn = 0
        closing = multiprocessing.RawValue(ctypes.c_bool, False)
        # Unlike an atexit handler, this is sure to run before multiprocessing terminates and joins.
        self._allow_exit = Finalize(self, setattr, (closing, "value", True), exitpriority=0)
        self._loader: Iterable[Result | UserError] | None = DataLoader(
            _Job(job),
            batch_size=None,
            sampler=self._tasks,
            num_workers=count,
            collate_fn=_unchanged,
            # A sweep's worker would otherwise spawn them, each with its own copy of the file names.
            multiprocessing_context="fork" if count and sys.platform == "linux" else None,
            pin_memory=pin_memory,
            worker_init_fn=partial(_shield, closing),
            generator=torch.Generator(),  # Or each pass would draw a seed from the global generator.
            persistent_workers=count > 0,
        )

    def map(self, tasks: Iterable[Task]) -> Iterator[Result]:
        """Yield the results, in order. Starting another pass ends this one."""
        if self._loader is None:
            raise RuntimeError("This source is closed.")
        self._tasks[:] = tasks
        turn = self._turn = self._turn + 1
        # Workers inherit the mask, so that no signal reaches one before `_shield` has run.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        try:
            self._results = iter(self._loader)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for _ in range(len(self._tasks)):
            if turn != self._turn:
                raise RuntimeError("This source was closed or began another pass. It serves one at a time.")
            result = next(self._results)
            if isinstance(result, UserError):
                raise result
            yield result

    def close(self) -> None:
        """Stop the processes: a DataLoader does so when the last reference to it goes."""
        self._allow_exit()
        self._turn += 1
        self._loader, self._results = None, iter(())


@contextmanager
def explaining_workers() -> Iterator[None]:
    """Report a worker's death in plain words. torch raises it from a signal handler, so in any line."""
    try:
        yield
    except RuntimeError as error:
        if not str(error).startswith("DataLoader worker (pid"):
            raise
        raise UserError(
            "A process that loads images was killed, most often for lack of memory. Lower `runtime.workers`, "
            "or give the job more memory. A training run goes on from its last checkpoint with --resume."
        ) from None


class _Job(Dataset[Any]):
    def __init__(self, job: Callable[[Any], Any]) -> None:
        self.job = job

    def __getitem__(self, task: Any) -> Any:
        try:
            return self.job(task)
        except UserError as error:  # Returned, since DataLoader would add the worker's traceback.
            return error.with_traceback(None)


def _unchanged(result: Any) -> Any:
    return result


def _shield(closing: ctypes.c_bool, worker: int) -> None:
    def on_terminate(*_: object) -> None:
        if closing.value:
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, on_terminate)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
