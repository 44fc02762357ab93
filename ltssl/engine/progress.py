"""The hook that tells the user how a run is going."""

import math
from typing import Any

from mmengine.hooks import Hook
from tqdm import tqdm

from ltssl.engine.runner import LoopRunner
from ltssl.logs import log, progress_bar

_LINES = 20  # on the console of a run without a terminal; the log file has every epoch
_LONG_EPOCH = 10  # seconds
_COLLAPSED = 0.1
_STARVED = 0.25


class ProgressHook(Hook):
    """A progress bar, a line for each epoch, the trackers' curves, and warnings."""

    priority = "BELOW_NORMAL"

    def before_train(self, runner: LoopRunner) -> None:
        self.bar = progress_bar(runner.max_iters, "Training", runner.iter)
        self.warned: set[str] = set()

    def after_train_iter(self, runner: LoopRunner, *_: Any, **__: Any) -> None:
        self.bar.total = runner.max_iters  # a component may have changed the epoch's length
        self.bar.update()

    def after_train_epoch(self, runner: LoopRunner) -> None:
        loop, row = runner.loop, runner.loop.history[-1]
        done, pace = row["epoch"], loop.seconds / row["epoch"]
        scalars = {key: value for key, value in row.items() if isinstance(value, float)}
        runner.message_hub.update_scalars({f"train/{key}": value for key, value in scalars.items()})
        runner.visualizer.epoch(scalars, done)
        shown = [key for key in scalars if key.endswith(("loss", "knn")) or key == "lr"]
        figures = "  ".join(f"{key} {row[key]:.4g}" for key in sorted(shown, key=lambda key: key != "loss"))
        left = tqdm.format_interval(pace * (loop.max_epochs - done))
        due = done in (1, loop.max_epochs) or done % math.ceil(loop.max_epochs / _LINES) == 0
        log.info(
            f"Epoch {done}/{loop.max_epochs}  {figures}  data wait {row['data_wait']:.0%}  {left} left",
            extra={"console": "knn" in row or (self.bar.disable and (due or pace > _LONG_EPOCH))},
        )
        self.bar.set_postfix_str(f"epoch {done}/{loop.max_epochs}, loss {row['loss']:.3f}", refresh=False)
        # Untrained features all point one way, and the first epoch starts the workers.
        if row["spread"] < _COLLAPSED and done >= min(max(loop.max_epochs // 10, 3), loop.max_epochs):
            self._warn(
                "collapse",
                f"The embedding has collapsed: its spread is {row['spread']:.3f}, where 1 is healthy. "
                "If it stays so, lower `optimizer.lr` or the plug-ins' weights.",
            )
        if row["data_wait"] > _STARVED and done > 1 and pace > 1:
            self._warn(
                "wait",
                f"{row['data_wait']:.0%} of this epoch went to waiting for images. Raise `runtime.workers` "
                f"(now {loop.learner.placement.workers}), give the job more cores, or use a faster disk.",
            )

    def after_train(self, runner: LoopRunner) -> None:
        self.bar.close()

    def _warn(self, topic: str, message: str) -> None:
        if topic not in self.warned:
            self.warned.add(topic)
            log.warning(message)
