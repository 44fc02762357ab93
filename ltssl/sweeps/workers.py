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

from ltssl.device.cards import choose_device, release_memory
from ltssl.device.launch import launched_ranks
from ltssl.device.placement import usable_cores
from ltssl.errors import Interrupted, UserError
from ltssl.formats.metrics import declared
from ltssl.leaderboard.metrics import main_stat, metrics_of
from ltssl.leaderboard.notes import omitted_classes
from ltssl.leaderboard.protocols import own_table
from ltssl.leaderboard.selection import validation_score
from ltssl.logs import duration, log, quiet
from ltssl.sweeps.cell import Cell, Outcome, forget_data, run_cell

_DIED = "Its process died, most often for lack of memory. Run fewer jobs at once."


class _Clock:
    """Tells a sweep's time left from its pace so far. An evaluation counts as one epoch."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self.started = time.monotonic()
        self.work = {cell.path: cell.epochs_left + 1 for cell in cells if cell.state != "finished"}
        self.cells, self.total = [cell for cell in cells if cell.path in self.work], sum(self.work.values())

    def left_after(self, outcome: Outcome) -> float | None:
        """The seconds left, if `outcome` took work."""
        if outcome.error or outcome.skipped:
            self.total -= self.work.pop(outcome.cell.path, 0)
            return None
        self.work.pop(outcome.cell.path, None)
        # A shared start has trained some epochs of the cells that are left.
        left = sum(cell.epochs_left + 1 for cell in self.cells if cell.path in self.work)
        return (time.monotonic() - self.started) * left / max(self.total - left, 1)


def run_cells(cells: Sequence[Cell], gpus: Sequence[int] | None = None, jobs: int = 1) -> list[Outcome]:
    """An outcome for each cell, in order. `jobs` cells run at once on each GPU, or on the CPU."""
    if launched_ranks() > 1:
        raise UserError("A sweep gives each cell one GPU, and uses them all. Start it without torchrun.")
    slots = _slots(cells, gpus, jobs)
    outcomes: dict[str, Outcome] = {}
    # A cell that another sweep holds goes last, and then this one waits for it.
    queue, clock = deque((cell, False) for cell in cells), _Clock(cells)
    try:
        for outcome in _outcomes(queue, slots):
            if outcome.busy:
                queue.append((outcome.cell, True))
            else:
                outcomes[str(outcome.cell.path)] = outcome
                log.info(f"[{len(outcomes)}/{len(cells)}] {outcome.cell.label}: {_verdict(outcome)}")
                if seconds := clock.left_after(outcome):
                    log.info(f"The sweep has about {duration(seconds)} left.")
    except KeyboardInterrupt as stop:
        message = f"Stopped after {len(outcomes)} of {len(cells)} cells. Run the same command to go on."
        raise Interrupted(message, getattr(stop, "signal_number", signal.SIGINT)) from None
    finally:
        forget_data()
    return [outcomes[str(cell.path)] for cell in cells]


def _verdict(outcome: Outcome) -> str:
    if outcome.no_data and outcome.cell.column:
        return "skipped, since its images are missing"
    if outcome.error is not None:
        return f"FAILED. {outcome.error}"
    record, verdict = outcome.records[0], "already finished" if outcome.skipped else "finished"
    if outcome.cell.selecting and (score := validation_score(record)) is not None:
        return f"{verdict}, validation {score:.2f}"
    metric = next((one for one in metrics_of([record]) if one.of_test_images), None)
    if metric is None or own_table(record):
        return verdict
    stat, scores = main_stat(metric.shown([record])), metric.read(record) or {}
    said = f"{verdict}. {stat.title} by {declared(record, metric.key).title}: {scores[stat.key]:.2f}."
    return " ".join([said, *omitted_classes(metric, record)])


def _slots(cells: Sequence[Cell], gpus: Sequence[int] | None, jobs: int) -> list[int | None]:
    """The GPU of each worker, or None where there is no choice."""
    if jobs < 1:
        raise UserError(f"--jobs must be 1 or more, not {jobs}.")
    runtimes = [cell.config["runtime"] for cell in cells if cell.config["runtime"]["device"] != "cpu"]
    count = torch.cuda.device_count() if runtimes else 0
    for index in set(gpus or ()) - set(range(count)):
        raise UserError(
            f"There is no GPU {index}: this sweep can use {count}. Change --gpus, or leave it out."
        )
    # A GPU that cannot be used is refused here: a worker that it kills could not say why.
    usable = [
        index
        for index in gpus or range(count)
        if "cuda" in {choose_device(own["device"], own["cpu_fallback"], index).type for own in runtimes}
    ]
    devices: list[int | None] = [*usable] if usable and count > 1 else [None]
    return (devices * jobs)[: max(len(cells), 1)]


def _run(cell: Cell, patient: bool) -> Outcome:
    """Later cells may run in other processes, so a failed one must leave nothing on the GPU."""
    outcome = run_cell(cell, patient)
    if outcome.error is not None:
        forget_data()
        release_memory()
    return outcome


def _outcomes(queue: deque[tuple[Cell, bool]], slots: list[int | None]) -> Iterator[Outcome]:
    """Run the cells. A lone slot runs them in this process, until one crashes on its GPU."""
    while queue and slots == [None]:
        outcome = _run(*queue.popleft())
        yield outcome
        if outcome.crashed and torch.cuda.is_initialized():
            break
    yield from _in_workers(queue, slots)


def _in_workers(queue: deque[tuple[Cell, bool]], slots: list[int | None]) -> Iterator[Outcome]:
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
                    outcome = Outcome(cell, error=_DIED, crashed=True)
                if outcome.crashed:
                    pools[slot].shutdown()
                    pools[slot] = start(slot)
                yield outcome
    finally:
        for future, (slot, _) in running.items():
            if not future.done():
                for worker in pools[slot]._processes.values():
                    worker.terminate()  # SIGTERM: a cell that is training saves itself first
        for pool in pools:
            pool.shutdown()


def _prepare(device: int | None, workers: int) -> None:
    if device is not None:
        # Not CUDA_VISIBLE_DEVICES, which the driver has read by now: importing mmengine starts it.
        os.environ["LOCAL_RANK"] = str(device)
        torch.cuda.set_device(device)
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
        return _run(cell, patient)
