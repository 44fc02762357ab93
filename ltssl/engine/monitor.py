"""The hook that measures a run as it trains. Labels are read here, and reach no component."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from mmengine.hooks import Hook

from ltssl.engine.loop import EpochLoop
from ltssl.engine.runner import LoopRunner
from ltssl.errors import UserError
from ltssl.evaluation import Subject
from ltssl.evaluation.clustering import nmi
from ltssl.evaluation.protocols.knn import quick_knn
from ltssl.logs import log
from ltssl.ops import rank

_REPORTS = 100  # points on the curves of components' reports
_KNN_POINTS = 10


def _pool_shares(loop: EpochLoop) -> dict[str, float]:
    """How much of the epoch's selection from the pool each class group has, where labels are known."""
    chosen = loop.feed.chosen.numpy() - len(loop.splits.train)
    if loop.pool is None or loop.pool.labels is None or chosen.max() < 0:
        return {}
    labels = loop.pool.labels[chosen[chosen >= 0]]
    return {
        f"pool/{name}": float(np.isin(labels, group).mean()) for name, group in loop.splits.groups.items()
    }


class MonitorHook(Hook):
    """Adds kNN accuracy and the components' reports to the epoch's row of the history."""

    priority = "VERY_HIGH"

    def __init__(self) -> None:
        self.warned: set[str] = set()

    @contextmanager
    def _only_warning(self, what: str) -> Iterator[None]:
        """Turn a failure of the block into a warning, so that training goes on."""
        try:
            yield
        except Exception as error:
            why = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
            if why not in self.warned:
                self.warned.add(why)
                log.warning(f"{what} failed, and training goes on without it. {why}")

    def after_train_epoch(self, runner: LoopRunner) -> None:
        loop, row = runner.loop, runner.loop.history[-1]
        done, plan, labels = row["epoch"], loop.plan, loop.splits.train.labels
        if rank() == 0 and (done % math.ceil(loop.max_epochs / _REPORTS) == 0 or done == loop.max_epochs):
            for name, component in loop.learner.components.items():
                name = plan.method.name if component is loop.learner.method else name
                with self._only_warning(f"The report of {name}"):
                    for key, value in component.report().items():
                        row[f"{name}/{key}"] = value.tolist() if hasattr(value, "tolist") else value
                    if labels is not None and (bins := component.assignments()) is not None:
                        row[f"{name}/nmi"] = float(nmi(labels, bins[: len(labels)].cpu().numpy()))
        row |= _pool_shares(loop)
        every = plan.runtime.knn_every
        if every == "auto":
            every = max(math.ceil(loop.max_epochs / _KNN_POINTS), 10)
        if every and done % every == 0 and done < loop.max_epochs and loop.splits.test is not None:
            subject = Subject(loop.learner.backbone, loop.splits, loop.embed, plan.evaluation, plan.seed)
            with self._only_warning("The kNN monitor"):
                if (accuracy := quick_knn(subject, plan.runtime.knn_bank)) is not None:
                    row["knn"] = float(accuracy)
