"""The hook that measures a run as it trains. Labels are read here, and reach no component."""

import math

from mmengine.hooks import Hook

from ltssl.engine.runner import LoopRunner
from ltssl.evaluation import Subject, quick_knn
from ltssl.evaluation.neighbours import nmi
from ltssl.ops import rank

_REPORTS = 100  # points on the curves of components' reports
_KNN_POINTS = 10


class MonitorHook(Hook):
    """Adds kNN accuracy and the components' reports to the epoch's row of the history."""

    priority = "VERY_HIGH"

    def after_train_epoch(self, runner: LoopRunner) -> None:
        loop, row = runner.loop, runner.loop.history[-1]
        done, config, labels = row["epoch"], loop.config, loop.splits.train.labels
        if rank() == 0 and (done % math.ceil(loop.max_epochs / _REPORTS) == 0 or done == loop.max_epochs):
            for name, component in loop.learner.components.items():
                name = config["method"]["type"] if component is loop.learner.method else name
                for key, value in component.report().items():
                    row[f"{name}/{key}"] = value.tolist() if hasattr(value, "tolist") else value
                if labels is not None and (bins := component.assignments()) is not None:
                    row[f"{name}/nmi"] = float(nmi(labels, bins.cpu().numpy()))
        every = config["runtime"]["knn_every"]
        if every == "auto":
            every = max(math.ceil(loop.max_epochs / _KNN_POINTS), 10)
        if every and done % every == 0 and done < loop.max_epochs and loop.splits.test is not None:
            subject = Subject(
                loop.learner.backbone, loop.splits, loop.embed, config["evaluation"], config["seed"]
            )
            if (accuracy := quick_knn(subject, config["runtime"]["knn_bank"])) is not None:
                row["knn"] = float(accuracy)
