"""Running commands in order within a time limit, each in a process of its own."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ltssl.errors import UserError

GRACE = 15  # seconds for a stopped run to save itself
_PATIENCE = 4  # a stage that takes this many times its estimate has hung


@dataclass(frozen=True)
class Stage:
    """The functions are called when the stage's turn comes, so they may use earlier stages' results."""

    name: str
    command: Callable[[], list[str]]
    seconds: Callable[[], float]  # a cautious estimate
    held: Callable[[], str | None]  # the result in a few words, if there is one already
    keep: Callable[[str], None] = lambda output: None  # saves the result, given what the command printed


def run_stages(stages: Iterable[Stage], logs: Path, deadline: float) -> int:
    """Print a line for each stage, and return how many failed. `deadline` is by `time.monotonic`."""
    logs.mkdir(parents=True, exist_ok=True)
    failed = 0
    for stage in stages:
        try:
            state, detail = _attempt(stage, logs / f"{stage.name}.log", deadline - GRACE)
        except (UserError, OSError, ValueError) as error:
            state, detail = "FAILED", str(error)
        failed += state == "FAILED"
        print(f"{state:<8} {stage.name}: {detail}", flush=True)
    return failed


def _attempt(stage: Stage, log: Path, deadline: float) -> tuple[str, str]:
    if result := stage.held():
        return "held", result
    needed, started = stage.seconds(), time.monotonic()
    if needed > (left := max(deadline - started, 0)):
        return "no time", f"needs about {needed / 60:.1f} min, and {left / 60:.1f} are left"
    print(f"Starting {stage.name}, for about {needed / 60:.1f} min. Its log is {log}", file=sys.stderr)
    status = _status(stage.command(), log, min(left, _PATIENCE * needed))
    output, took = log.read_text(errors="replace"), time.monotonic() - started
    if status is None:
        return "FAILED", f"stopped unfinished after {took:.0f} s. See {log}"
    if status:
        return "FAILED", f"status {status}. {' '.join(output.strip().splitlines()[-2:])[-400:]} See {log}"
    stage.keep(output)
    return "done", f"{stage.held()} ({took:.0f} s)"


def _status(command: list[str], log: Path, seconds: float) -> int | None:
    """The command's exit status, or None if it had to be stopped. Nothing that it started outlives it."""
    with log.open("w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=subprocess.STDOUT, start_new_session=True)
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(GRACE)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
