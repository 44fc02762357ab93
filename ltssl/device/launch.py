"""Joining the ranks that torchrun started."""

import atexit
import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from ltssl.device.cards import choose_device
from ltssl.errors import UserError
from ltssl.ops import rank, world_size
from ltssl.ops.ranks import anywhere

Result = TypeVar("Result")
_PATIENCE = timedelta(minutes=15)  # for ranks that do the same work
_FOR_FIRST_RANK = timedelta(hours=6)  # it alone fits a probe, on up to 1.3 million images
_AFTER_FAILURE = timedelta(minutes=2)
_meetings = itertools.count()


def launched_ranks() -> int:
    """The number of processes in this job, which torchrun gives in the environment."""
    given = os.environ.get("WORLD_SIZE", "").strip() or "1"
    absent = [name for name in ("RANK", "MASTER_ADDR", "MASTER_PORT") if not os.environ.get(name)]
    if given != "1" and not dist.is_initialized() and (absent or not given.isdecimal()):
        but = f", but not {' or '.join(absent)}" if absent else ""
        raise UserError(
            f"The environment sets WORLD_SIZE={given}{but}. Start several processes with torchrun, or "
            "unset WORLD_SIZE to run one."
        )
    return int(given)


@contextmanager
def joined(device: str, cpu_fallback: bool = False) -> Iterator[None]:
    """Join the process group, if there are other ranks. The arguments are keys of `runtime`."""
    if launched_ranks() == 1:
        yield
        return
    if not dist.is_initialized():
        if (chosen := choose_device(device, cpu_fallback)).type == "cuda":
            torch.cuda.set_device(chosen)
        dist.init_process_group("cpu:gloo,cuda:nccl" if chosen.type == "cuda" else "gloo", timeout=_PATIENCE)
        atexit.register(_leave)  # a group cannot be formed twice, so it lasts as long as the process
    try:
        yield
    except BaseException as error:
        atexit.unregister(_leave)  # leaving in order would wait for ranks that are stuck in a collective
        if isinstance(error, RuntimeError) and "Timed out waiting" in str(error):
            raise UserError(
                f"Another rank has not answered for {_PATIENCE.total_seconds() / 60:.0f} minutes, so rank "
                f"{rank()} stops. Start the job again. A training run goes on with --resume."
            ) from None
        raise


def _leave() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()


@contextmanager
def failing_together() -> Iterator[None]:
    """Make a failure on one rank fail all of them, so that none waits for another for ever."""
    failure = None
    try:
        yield
    except Exception as error:
        failure = error
    if world_size() > 1 and anywhere(failure is not None):
        messages: list[Any] = [None] * world_size()
        dist.all_gather_object(messages, failure and (str(failure) or repr(failure)))
        failure = failure or UserError(next(filter(None, messages)))
    if failure is not None:
        raise failure


def _meet(awaited: range, patience: timedelta) -> None:
    """Wait for the ranks `awaited` through the store, where the time limit of collectives does not apply."""
    assert dist.group.WORLD is not None
    store, name = dist.group.WORLD.get_group_store(), f"ltssl/{next(_meetings)}"
    if rank() in awaited:
        store.set(f"{name}/{rank()}", "here")
    store.wait([f"{name}/{other}" for other in awaited], patience)


def await_first_rank() -> None:
    """Every rank calls this before a collective that may follow long work of the first rank alone."""
    if world_size() > 1:
        _meet(range(1), _FOR_FIRST_RANK)


def all_ranks_come(device: torch.device) -> bool:
    """Whether every rank has failed at the same point of a step as this one."""
    if world_size() == 1:
        return True
    if device.type == "cuda":
        torch.cuda.synchronize(device)  # a rank that got further than another stays here
    try:
        _meet(range(world_size()), _AFTER_FAILURE)
    except dist.DistError:
        return False
    return True


def on_first_rank(job: Callable[[], Result], brief: bool = False) -> Result:
    """Run `job` on the first rank. Every rank gets its result, or raises its `UserError`.

    If `brief`, a first rank that takes long has hung.
    """
    if world_size() == 1:
        return job()
    outcome: list[Any] = [None]
    if rank() == 0:
        try:
            outcome[0] = job()
        except UserError as error:
            outcome[0] = error
    if not brief:
        await_first_rank()
    dist.broadcast_object_list(outcome, device=torch.device("cpu"))
    if isinstance(outcome[0], UserError):
        raise outcome[0]
    return outcome[0]
