"""The hook that saves a run, and stops it cleanly on a signal."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from mmengine.hooks import Hook

from ltssl.device import on_first_rank
from ltssl.device.launch import await_first_rank
from ltssl.engine.runner import LoopRunner
from ltssl.errors import Interrupted
from ltssl.logs import log
from ltssl.ops import world_size
from ltssl.ops.ranks import anywhere

_PATIENCE = 50  # train this many times as long as a save takes before the next
_POLL = 16  # steps between asking the other ranks for a signal


class SavingHook(Hook):
    """Calls `save` on the first rank, after some epochs and always after the last."""

    priority = "VERY_LOW"

    def __init__(self, save: Callable[[], None]) -> None:
        self.save, self.signal_number, self.due = save, 0, 0.0

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Let Ctrl-C or SIGTERM stop the run only where no finished epoch is lost."""
        caught = (
            (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        )
        before = {number: signal.signal(number, self._note) for number in caught}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _note(self, number: int, _: Any) -> None:
        if number == self.signal_number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal_number = number

    def before_train(self, runner: LoopRunner) -> None:
        self.saved, self.announced = runner.epoch, False

    def after_train_iter(self, runner: LoopRunner, batch_idx: int, *_: Any, **__: Any) -> None:
        if self.saved < runner.epoch:
            if self.signal_number and not self.announced:
                self.announced = True
                log.info("Finishing this epoch, to save it. Ctrl-C again stops at once.")
        elif (world_size() == 1 or batch_idx % _POLL == 0) and anywhere(bool(self.signal_number)):
            self._stop()

    def after_train_epoch(self, runner: LoopRunner) -> None:
        done, every = runner.epoch + 1, runner.loop.plan.runtime.checkpoint_every
        await_first_rank()  # its monitor and hooks may take long
        stopping = anywhere(bool(self.signal_number))
        due = anywhere(time.monotonic() >= self.due) if every == "auto" else done % every == 0
        if due or stopping or done in (runner.max_epochs, runner.loop.pause):
            started = time.monotonic()
            on_first_rank(self.save, brief=True)
            self.saved, self.due = done, time.monotonic() + _PATIENCE * (time.monotonic() - started)
        if stopping:
            self._stop()

    def _stop(self) -> None:
        kept = f"Epoch {self.saved} is saved" if self.saved else "No epoch had finished"
        message = f"Stopped. {kept}: run the same command with --resume to go on."
        raise Interrupted(message, self.signal_number or signal.SIGTERM)
