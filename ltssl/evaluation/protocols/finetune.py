"""Fine-tuning on the run's own labels."""

from dataclasses import dataclass

from ltssl.arguments import Count, Fraction, NonNegative, Positive
from ltssl.evaluation.tuning import Tuning, TuningPlan
from ltssl.formats.metrics import Metric
from ltssl.registry import EVALUATORS
from ltssl.schedules import Schedule


@EVALUATORS.register_module("finetune")
@dataclass(frozen=True, kw_only=True)
class Finetune(Tuning):
    """Logit-adjusted fine-tuning of all layers on the long-tailed labels."""

    metrics = {"finetune": Metric("fine-tuning")}

    epochs: Count = 200
    batch_size: Count = 128
    lr: Positive = 0.1
    weight_decay: NonNegative = 2e-4
    warmup: Fraction = 0.025
    adjustment: NonNegative = 1.0

    def plan(self, images: int) -> TuningPlan:
        batch_size = min(self.batch_size, images)
        per_epoch, schedule = images // batch_size, Schedule(self.warmup, final_lr=0)

        def rates(step: int) -> tuple[float, float]:
            rate = schedule.rate(self.lr, step // per_epoch, self.epochs)
            return rate, rate

        optimizer = self.settings(self.lr, self.weight_decay)
        return TuningPlan(self.epochs * per_epoch, batch_size, optimizer, rates, self.adjustment)
