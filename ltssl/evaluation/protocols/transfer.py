"""Fine-tuning on another data set, which the subject holds in place of the run's own."""

from dataclasses import dataclass

from ltssl.arguments import Count, NonNegative, Positive
from ltssl.evaluation.tuning import Tuning, TuningPlan
from ltssl.formats.metrics import Metric
from ltssl.registry import EVALUATORS
from ltssl.schedules import Schedule


@EVALUATORS.register_module("transfer")
@dataclass(frozen=True, kw_only=True)
class Transfer(Tuning):
    """Fine-tuning of all layers on another data set. Both rates drop tenfold at each quarter."""

    metrics = {"transfer": Metric("transfer")}
    needs = "target"

    steps: Count = 40_000
    batch_size: Count = 48
    lr: Positive = 0.1
    backbone_lr: NonNegative = 0.01
    weight_decay: NonNegative = 5e-4

    def plan(self, images: int) -> TuningPlan:
        schedule = Schedule(milestones=(0.25, 0.5, 0.75))

        def rates(step: int) -> tuple[float, float]:
            factor = schedule.rate(1, step, self.steps)
            return self.backbone_lr * factor, self.lr * factor

        optimizer = self.settings(self.lr, self.weight_decay, nesterov=True)
        return TuningPlan(self.steps, min(self.batch_size, images), optimizer, rates, adjustment=0)
