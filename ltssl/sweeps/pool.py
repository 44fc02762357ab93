"""Running cells: in this process, or in one worker for each GPU or job."""

import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool

import torch

from ltssl.device.launch import launched_ranks
from ltssl.device.placement import usable_cores
from ltssl.errors import Interrupted, UserError
from ltssl.logs import log, quiet
from ltssl.sweeps.cell import Cell, Outcome, forget_data, run_cell

_DIED = "Its process died, most often for lack of memory. Run fewer jobs at once."


def run_cells(cells: Sequence[Cell], gpus: Sequence[int] | None = None, jobs: int = 1) -> list[Outcome]:
    """An outcome for each cell, in order. `jobs` cells run at once on each GPU, or on the CPU."""
    if launched_ranks() > 1:
        raise UserError("A sweep gives each cell one GPU, and uses them all. Start it without torchrun.")
    slots = _slots(cells, gpus, jobs)
    outcomes: dict[str, Outcome] = {}
    # A cell that another sweep holds goes last, and then this one waits for it.
    queue = deque((cell, False) for cell in cells)
    try:
        for outcome in _here(queue) if slots == [None] else _in_workers(queue, slots):
            if outcome.busy:
                queue.append((outcome.cell, True))
            else:
                outcomes[str(outcome.cell.path)] = outcome
                log.info(f"[{len(outcomes)}/{len(cells)}] {outcome.cell.label}: {_verdict(outcome)}")
    except KeyboardInterrupt as stop:
        message = f"Stopped after {len(outcomes)} of {len(cells)} cells. Run the same command to go on."
        raise Interrupted(message, getattr(stop, "signal_number", signal.SIGINT)) from None
    finally:
        forget_data()
    return [outcomes[str(cell.path)] for cell in cells]


def _verdict(outcome: Outcome) -> str:
    if outcome.error is not None:
        return f"FAILED. {outcome.error}"
    linear = outcome.records[0]["metrics"].get("linear")
    return ("already finished" if outcome.skipped else "finished") + (
        f", probe {linear['avg']:.2f}" if linear else ""
    )


def _slots(cells: Sequence[Cell], gpus: Sequence[int] | None, jobs: int) -> list[str | None]:
    """The CUDA_VISIBLE_DEVICES of each worker, or None to leave it."""
    if jobs < 1:
        raise UserError(f"--jobs must be 1 or more, not {jobs}.")
    on_cpu = all(cell.config["runtime"]["device"] == "cpu" for cell in cells)
    count = 0 if on_cpu else torch.cuda.device_count()
    for index in set(gpus or ()) - set(range(count)):
        raise UserError(
            f"There is no GPU {index}: this sweep can use {count}. Change --gpus, or leave it out."
        )
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else [str(index) for index in range(count)]
    devices: list[str | None] = [None] if count < 2 else [names[index] for index in gpus or range(count)]
    return (devices * jobs)[: max(len(cells), 1)]


def _here(queue: deque[tuple[Cell, bool]]) -> Iterator[Outcome]:
    while queue:
        yield run_cell(*queue.popleft())


def _in_workers(queue: deque[tuple[Cell, bool]], slots: list[str | None]) -> Iterator[Outcome]:
    def start(slot: int) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), _prepare, (slots[slot], len(slots))
        )

    # A pool for each slot, so that a worker that dies takes only its own cell along.
    pools = [start(slot) for slot in range(len(slots))]
    idle = deque(range(len(slots)))
    running: dict[Future[Outcome], tuple[int, Cell]] = {}
    try:
        while queue or running:
            while queue and idle:
                slot, (cell, patient) = idle.popleft(), queue.popleft()
                running[pools[slot].submit(_work, cell, patient)] = slot, cell
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, cell = running.pop(future)
                idle.append(slot)
                try:
                    outcome = future.result()
                except BrokenProcessPool:
                    pools[slot], outcome = start(slot), Outcome(cell, error=_DIED)
                yield outcome
    finally:
        for future, (slot, _) in running.items():
            if not future.done():
                for worker in pools[slot]._processes.values():
                    worker.terminate()  # SIGTERM: a cell that is training saves itself first
        for pool in pools:
            pool.shutdown()


def _prepare(device: str | None, workers: int) -> None:
    if device is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = device
    os.environ["LOCAL_WORLD_SIZE"] = str(workers)  # image workers share the cores as ranks do
    torch.set_num_threads(max(usable_cores() // workers, 1))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the sweep decides
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    while True:  # a cell that is training takes the first signals, and saves itself
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(1)


def _work(cell: Cell, patient: bool) -> Outcome:
    with quiet():
        return run_cell(cell, patient)
