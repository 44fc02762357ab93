"""The metrics that a table can show, and how each is read from a record."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ltssl.errors import unknown
from ltssl.formats.accuracy import class_mean, is_unbalanced
from ltssl.formats.record import Record


@dataclass(frozen=True)
class Stat:
    """One number of a metric. `better` is +1 if higher wins, -1 if lower wins, 0 if neither."""

    key: str
    title: str
    better: int = 1
    digits: int = 2


@dataclass(frozen=True)
class Metric:
    """`path` leads from a record to a number, or to a dict of `stats`."""

    name: str
    title: str
    path: tuple[str, ...]
    stats: tuple[Stat, ...]

    def read(self, record: Record) -> dict[str, float | None] | None:
        """The value of each stat, or None if the record lacks this metric."""
        # Every evaluation of a run repeats its training time: count the one that ends training.
        if self.name == "time" and record["evaluator"]["name"] not in ("probe", "none"):
            return None
        value: Any = record
        for key in self.path:
            if (value := value.get(key)) is None:
                return None
        if self.path[:2] == _OWN and isinstance(value, dict) != (self.stats == ACCURACY):
            return None  # another protocol's metric of the same name
        if CLASS_MEAN in self.stats:
            value = value | {CLASS_MEAN.key: class_mean(value)}
        return {stat.key: value[stat.key] if isinstance(value, dict) else value for stat in self.stats}

    def shown(self, records: Sequence[Record]) -> tuple[Stat, ...]:
        """The stats to show. The class mean leads if a test set is unbalanced, and elsewhere equals Avg."""
        others = tuple(stat for stat in self.stats if stat != CLASS_MEAN)
        return (CLASS_MEAN, *others) if others != self.stats and any(map(is_unbalanced, records)) else others


def main_stat(stats: Sequence[Stat]) -> Stat:
    return CLASS_MEAN if CLASS_MEAN in stats else stats[-1]


CLASS_MEAN = Stat("class_mean", "Class mean")
ACCURACY = (
    Stat("many", "Many"),
    Stat("medium", "Medium"),
    Stat("few", "Few"),
    Stat("group_std", "Std", better=-1),
    Stat("avg", "Avg"),
    CLASS_MEAN,
)
GAP = (
    Stat("balanced", "Balanced", better=0),
    Stat("imbalanced", "Long-tailed", better=0),
    Stat("absolute", "Gap", better=-1),
    Stat("relative", "Gap %", better=-1),
)
_OWN = ("metrics", "own")
NMI = (Stat("nmi", "NMI", digits=3),)
_ACCURACIES = {
    "linear": "linear probe",
    "linear_balanced": "class-balanced linear probe",
    "knn": "kNN",
    "linear_standardized": "standardised linear probe",
    "finetune": "fine-tuning",
    "transfer": "transfer",
    "linear_sgd": "SGD linear probe",
    "knn1": "kNN@1",
    "knn10": "kNN@10",
    "svm_few_shot": "few-shot SVM",
    "svm": "long-tailed SVM",
}

METRICS = {
    metric.name: metric
    for metric in (
        *(
            Metric(name, f"{what} accuracy (%)", ("metrics", name), ACCURACY)
            for name, what in _ACCURACIES.items()
        ),
        Metric("nmi", "NMI of k-means clusters", ("metrics", "nmi"), NMI),
        Metric("geometric_nmi", "NMI of geometric labels", ("metrics", "geometric_nmi"), NMI),
        *(
            Metric(
                f"gap.{name}".removesuffix(".linear"),
                f"robustness gap, {what}",
                ("metrics", "gap", name),
                GAP,
            )
            for name, what in _ACCURACIES.items()
        ),
        Metric("time", "training time", ("time", "train_seconds"), (Stat("seconds", "Seconds", -1, 1),)),
    )
}


DEFAULT = ("linear", "linear_balanced")  # only records of unbalanced data have the second


def own_metrics(records: Iterable[Record]) -> list[Metric]:
    """Those of users' protocols. Whether a higher number is better is known only for an accuracy."""
    found = {
        (name, isinstance(value, dict))
        for record in records
        for name, value in (record["metrics"].get("own") or {}).items()
    }
    return [
        Metric(f"own.{name}", f"{name} accuracy (%)", (*_OWN, name), ACCURACY)
        if accuracy
        else Metric(f"own.{name}", name, (*_OWN, name), (Stat("value", name, better=0, digits=3),))
        for name, accuracy in sorted(found)
    ]


def metrics_named(names: Iterable[str], records: Iterable[Record] = ()) -> list[Metric]:
    """The metrics called `names`, among the built-in ones and those of `records`. `all` is every one."""
    names, known = list(dict.fromkeys(names)), [*METRICS.values(), *own_metrics(records)]
    found = {name: [metric for metric in known if metric.name in (name, f"own.{name}")] for name in names}
    for name in names:
        if not found[name] and name != "all":
            raise unknown("metric", name, [*(metric.name.removeprefix("own.") for metric in known), "all"])
    return known if "all" in names else list(dict.fromkeys(sum(found.values(), [])))
